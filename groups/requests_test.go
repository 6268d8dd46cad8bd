package groups

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// identity is who a request says it is from.
type identity struct {
	id         string
	instance   *string
	generation int32
}

func outsider() identity { return identity{generation: -1} }

func (m identity) in(generation int32) identity { return identity{m.id, m.instance, generation} }

// subscription is consumer metadata for topic "t".
func subscription(owned ...int32) []byte {
	metadata := kmsg.ConsumerMemberMetadata{Version: 1, Topics: []string{"t"}}
	metadata.OwnedPartitions = []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: owned}}
	return metadata.AppendTo(nil)
}

// share is a consumer assignment in topic "t".
func share(partitions ...int32) []byte {
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: partitions}}}
	return assignment.AppendTo(nil)
}

func joinRequest(m identity, owned ...int32) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 9, Group: testGroup, MemberID: m.id, InstanceID: m.instance, ProtocolType: consumerProtocolType,
		SessionTimeoutMillis: int32(sessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription(owned...)}},
	}
}

func syncRequest(m identity, shares map[string][]byte) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{Version: 4, Group: testGroup, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
	for id, assignment := range inOrder(shares) {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: assignment})
	}
	return req
}

func classicHeartbeat(m identity) *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Version: 4, Group: testGroup, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
}

func leaveRequest(m identity) *kmsg.LeaveGroupRequest {
	return &kmsg.LeaveGroupRequest{Version: 5, Group: testGroup, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}}
}

// commitRequest commits one offset to partitions of topic "t".
func commitRequest(m identity, offset int64, partitions ...int32) *kmsg.OffsetCommitRequest {
	topic := kmsg.OffsetCommitRequestTopic{Topic: "t"}
	for _, p := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, Offset: offset, LeaderEpoch: -1})
	}
	return &kmsg.OffsetCommitRequest{
		Version: 9, Group: testGroup, MemberID: m.id, InstanceID: m.instance, Generation: m.generation,
		RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{topic},
	}
}

func txnCommitRequest(m identity, producerID, offset int64, partition int32) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: 5, Group: testGroup, ProducerID: producerID, MemberID: m.id, InstanceID: m.instance, Generation: m.generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset}},
		}},
	}
}

// fullHeartbeat is a heartbeat with every field, from a subscriber of topic "t".
func (h *harness) fullHeartbeat(m identity, owned ...int32) *heartbeatRequest {
	req := &heartbeatRequest{
		Version: 1, Group: testGroup, MemberID: m.id, InstanceID: m.instance, MemberEpoch: m.generation,
		RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()), SubscribedTopicNames: []string{"t"},
		Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	if len(owned) > 0 {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: h.topics["t"].ID, Partitions: owned})
	}
	return req
}

// bareHeartbeat is a heartbeat that says nothing has changed.
func bareHeartbeat(m identity) *heartbeatRequest {
	return &heartbeatRequest{Version: 1, Group: testGroup, MemberID: m.id, MemberEpoch: m.generation, RebalanceTimeoutMillis: -1}
}

// newID is a member that has been promised an id.
func (h *harness) newID() identity {
	h.Helper()
	resp := ask[*kmsg.JoinGroupResponse](h, joinRequest(identity{}))
	h.wantCode(resp.ErrorCode, kerr.MemberIDRequired)
	return identity{id: resp.MemberID}
}

// joined takes in the successful reply to a member's join.
func (h *harness) joined(m *identity, ticket uint64) *kmsg.JoinGroupResponse {
	h.Helper()
	resp := replyTo[*kmsg.JoinGroupResponse](h, ticket)
	h.wantCode(resp.ErrorCode, nil)
	m.id, m.generation = resp.MemberID, resp.Generation
	return resp
}

func (h *harness) join(m *identity, owned ...int32) *kmsg.JoinGroupResponse {
	h.Helper()
	return h.joined(m, h.send(joinRequest(*m, owned...)))
}

func (h *harness) sync(m identity, shares map[string][]byte) []byte {
	h.Helper()
	resp := ask[*kmsg.SyncGroupResponse](h, syncRequest(m, shares))
	h.wantCode(resp.ErrorCode, nil)
	return resp.MemberAssignment
}

// formPair makes a stable classic group: a leads with partitions 0 and 1, and
// b has 2 and 3. If static, they are instances "a" and "b".
func (h *harness) formPair(static bool) (a, b identity) {
	h.Helper()
	a, b = identity{instance: new("a")}, identity{instance: new("b")}
	if !static {
		a, b = h.newID(), h.newID()
	}
	h.join(&a)
	ticket := h.send(joinRequest(b))
	h.join(&a)
	h.joined(&b, ticket)
	h.sync(a, map[string][]byte{a.id: share(0, 1), b.id: share(2, 3)})
	h.sync(b, nil)
	return a, b
}

func (h *harness) wantHeartbeat(m identity, want *kerr.Error) {
	h.Helper()
	h.wantCode(ask[*kmsg.HeartbeatResponse](h, classicHeartbeat(m)).ErrorCode, want)
}

func (h *harness) wantJoin(req *kmsg.JoinGroupRequest, want *kerr.Error) {
	h.Helper()
	h.wantCode(ask[*kmsg.JoinGroupResponse](h, req).ErrorCode, want)
}

func (h *harness) leave(m identity) {
	h.Helper()
	h.wantCode(ask[*kmsg.LeaveGroupResponse](h, leaveRequest(m)).Members[0].ErrorCode, nil)
}

func (h *harness) wantCommit(req *kmsg.OffsetCommitRequest, want *kerr.Error) {
	h.Helper()
	h.wantCode(ask[*kmsg.OffsetCommitResponse](h, req).Topics[0].Partitions[0].ErrorCode, want)
}

func (h *harness) wantTxnCommit(req *kmsg.TxnOffsetCommitRequest, want *kerr.Error) {
	h.Helper()
	h.wantCode(ask[*kmsg.TxnOffsetCommitResponse](h, req).Topics[0].Partitions[0].ErrorCode, want)
}

func (h *harness) fetch(topic string, partition int32, requireStable bool) kmsg.OffsetFetchResponseTopicPartition {
	h.Helper()
	return ask[*kmsg.OffsetFetchResponse](h, &kmsg.OffsetFetchRequest{
		Version: 7, Group: testGroup, RequireStable: requireStable,
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{partition}}},
	}).Topics[0].Partitions[0]
}

// wantOffset checks partition 0 of a topic.
func (h *harness) wantOffset(topic string, want int64) {
	h.Helper()
	got := h.fetch(topic, 0, false)
	h.wantCode(got.ErrorCode, nil)
	h.equal(got.Offset, want)
}

// beat sends a heartbeat that must succeed, and returns the partitions that
// its reply assigns, by topic.
func (h *harness) beat(m *identity, req *heartbeatRequest) map[string][]int32 {
	h.Helper()
	resp := ask[*heartbeatResponse](h, req)
	h.wantCode(resp.ErrorCode, nil)
	m.id, m.generation = *resp.MemberID, resp.MemberEpoch
	return h.assigned(resp)
}

func (h *harness) assigned(resp *heartbeatResponse) map[string][]int32 {
	byName := make(map[string][]int32)
	for _, assigned := range orZero(resp.Assignment).Topics {
		topic, _ := h.topics.ByID(assigned.TopicID)
		byName[topic.Name] = assigned.Partitions
	}
	return byName
}

// report is beat for a full heartbeat, and topic "t" only.
func (h *harness) report(m *identity, owned ...int32) []int32 {
	h.Helper()
	return h.beat(m, h.fullHeartbeat(*m, owned...))["t"]
}

func (h *harness) wantRejected(req *heartbeatRequest, want *kerr.Error) {
	h.Helper()
	before := len(h.log)
	h.wantCode(ask[*heartbeatResponse](h, req).ErrorCode, want)
	h.equal(len(h.log), before)
}

// status is the group's type and state, or "" if it is not listed.
func (h *harness) status() string {
	h.Helper()
	for _, g := range ask[*kmsg.ListGroupsResponse](h, &kmsg.ListGroupsRequest{Version: 5}).Groups {
		if g.Group == testGroup {
			return g.GroupType + " " + g.GroupState
		}
	}
	return ""
}

func (h *harness) wantDelete(want *kerr.Error) {
	h.Helper()
	resp := ask[*kmsg.DeleteGroupsResponse](h, &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{testGroup}})
	h.wantCode(resp.Groups[0].ErrorCode, want)
}
