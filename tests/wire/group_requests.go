package wire

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The kinds of coordinator.
const (
	GroupCoordinator int8 = iota
	TransactionCoordinator
)

// longSessionMillis outlasts any test, so that a member need not send heartbeats.
const longSessionMillis = 600_000

// FindCoordinator returns a request for the coordinator of a group or a transactional id.
func FindCoordinator(kind int8, key string) *kmsg.FindCoordinatorRequest {
	return Latest(&kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: key, CoordinatorKeys: []string{key}})
}

// AwaitGroupCoordinator waits until the broker coordinates the group and has loaded it.
func (c *Conn) AwaitGroupCoordinator(group string) {
	c.t.Helper()
	Await(c.t, "the coordinator of "+group, func() bool {
		return Do(c, FindCoordinator(GroupCoordinator, group)).Coordinators[0].ErrorCode == 0 &&
			Do(c, OffsetFetch(group)).Groups[0].ErrorCode == 0
	})
}

// A Member is the identity that a consumer speaks to its group under.
type Member struct {
	Group, ID string
	Instance  *string
	// Generation is the member epoch under the broker-assigned protocol.
	Generation int32
}

// Outsider returns the identity of one who has not joined the group.
func Outsider(group string) Member { return Member{Group: group, Generation: -1} }

// In returns the member as of another generation.
func (m Member) In(generation int32) Member {
	m.Generation = generation
	return m
}

// Named returns the member under another id.
func (m Member) Named(id string) Member {
	m.ID = id
	return m
}

// Static returns the member with an instance id.
func (m Member) Static(instance string) Member {
	m.Instance = &instance
	return m
}

// Join returns a consumer's request that offers the range assignor for the topics.
func (m Member) Join(topics ...string) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: topics}
	return Latest(&kmsg.JoinGroupRequest{
		Group: m.Group, MemberID: m.ID, InstanceID: m.Instance,
		SessionTimeoutMillis: longSessionMillis, RebalanceTimeoutMillis: longSessionMillis,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	})
}

// Sync returns a request that, from a leader, hands out shares by member id.
func (m Member) Sync(shares map[string][]byte) *kmsg.SyncGroupRequest {
	req := Latest(&kmsg.SyncGroupRequest{
		Group: m.Group, MemberID: m.ID, InstanceID: m.Instance, Generation: m.Generation,
		ProtocolType: new("consumer"), Protocol: new("range"),
	})
	for _, id := range slices.Sorted(maps.Keys(shares)) {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: shares[id]})
	}
	return req
}

// Share encodes the assignment of some of a topic's partitions.
func Share(topic Topic, partitions ...int32) []byte {
	share := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: topic.Name, Partitions: partitions}}}
	return share.AppendTo(nil)
}

// Heartbeat returns the classic protocol's heartbeat.
func (m Member) Heartbeat() *kmsg.HeartbeatRequest {
	return Latest(&kmsg.HeartbeatRequest{Group: m.Group, MemberID: m.ID, InstanceID: m.Instance, Generation: m.Generation})
}

// Leave returns a request to leave, at any version.
func (m Member) Leave() *kmsg.LeaveGroupRequest {
	return Latest(&kmsg.LeaveGroupRequest{
		Group: m.Group, MemberID: m.ID, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.ID, InstanceID: m.Instance}},
	})
}

// Report returns the broker-assigned protocol's heartbeat, with every field: the
// member subscribes to the topic and owns these of its partitions.
func (m Member) Report(topic Topic, owned ...int32) *kmsg.ConsumerGroupHeartbeatRequest {
	req := Latest(&kmsg.ConsumerGroupHeartbeatRequest{
		Group: m.Group, MemberID: m.ID, InstanceID: m.Instance, MemberEpoch: m.Generation,
		RebalanceTimeoutMillis: longSessionMillis, SubscribedTopicNames: []string{topic.Name}, ServerAssignor: new("range"),
		Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	})
	if len(owned) > 0 {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.ID, Partitions: owned})
	}
	return req
}

// Commit returns a request to commit offsets.
func (m Member) Commit(offsets ...Position) *kmsg.OffsetCommitRequest {
	return Latest(&kmsg.OffsetCommitRequest{
		Group: m.Group, MemberID: m.ID, InstanceID: m.Instance, Generation: m.Generation, RetentionTimeMillis: -1,
		Topics: byTopic(offsets,
			func(offset Position) kmsg.OffsetCommitRequestTopicPartition {
				return kmsg.OffsetCommitRequestTopicPartition{Partition: offset.Index, Offset: offset.Value, LeaderEpoch: -1}
			},
			func(t Topic, partitions []kmsg.OffsetCommitRequestTopicPartition) kmsg.OffsetCommitRequestTopic {
				return kmsg.OffsetCommitRequestTopic{Topic: t.Name, TopicID: t.ID, Partitions: partitions}
			}),
	})
}

func (p Partition) index() int32 { return p.Index }

// OffsetFetch returns a request, at any version, for a group's stable offsets in
// the partitions, or for all of them if none is given.
func OffsetFetch(group string, partitions ...Partition) *kmsg.OffsetFetchRequest {
	return Latest(&kmsg.OffsetFetchRequest{
		Group: group, RequireStable: true,
		Topics: byTopic(partitions, Partition.index, func(t Topic, indexes []int32) kmsg.OffsetFetchRequestTopic {
			return kmsg.OffsetFetchRequestTopic{Topic: t.Name, Partitions: indexes}
		}),
		Groups: []kmsg.OffsetFetchRequestGroup{{
			Group: group, MemberEpoch: -1,
			Topics: byTopic(partitions, Partition.index, func(t Topic, indexes []int32) kmsg.OffsetFetchRequestGroupTopic {
				return kmsg.OffsetFetchRequestGroupTopic{Topic: t.Name, TopicID: t.ID, Partitions: indexes}
			}),
		}},
	})
}

// OffsetDelete returns a request to delete a group's offsets in the partitions.
func OffsetDelete(group string, partitions ...Partition) *kmsg.OffsetDeleteRequest {
	return Latest(&kmsg.OffsetDeleteRequest{Group: group, Topics: byTopic(partitions,
		func(p Partition) kmsg.OffsetDeleteRequestTopicPartition {
			return kmsg.OffsetDeleteRequestTopicPartition{Partition: p.Index}
		},
		func(t Topic, partitions []kmsg.OffsetDeleteRequestTopicPartition) kmsg.OffsetDeleteRequestTopic {
			return kmsg.OffsetDeleteRequestTopic{Topic: t.Name, Partitions: partitions}
		})})
}

// DescribeGroups returns a request to describe classic groups.
func DescribeGroups(groups ...string) *kmsg.DescribeGroupsRequest {
	return Latest(&kmsg.DescribeGroupsRequest{Groups: groups})
}

// ConsumerGroupDescribe returns a request to describe broker-assigned groups.
func ConsumerGroupDescribe(groups ...string) *kmsg.ConsumerGroupDescribeRequest {
	return Latest(&kmsg.ConsumerGroupDescribeRequest{Groups: groups})
}

// DeleteGroups returns a request to delete groups.
func DeleteGroups(groups ...string) *kmsg.DeleteGroupsRequest {
	return Latest(&kmsg.DeleteGroupsRequest{Groups: groups})
}

// JoinAlone makes m the one member of a stable classic group that reads the topic.
func (c *Conn) JoinAlone(m Member, topic Topic, partitions ...int32) Member {
	c.t.Helper()
	joined := Do(c, m.Join(topic.Name))
	if joined.ErrorCode == kerr.MemberIDRequired.Code {
		joined = Do(c, m.Named(joined.MemberID).Join(topic.Name))
	}
	ExpectCode(c.t, joined.ErrorCode, nil)
	m = m.Named(joined.MemberID).In(joined.Generation)
	ExpectCode(c.t, Do(c, m.Sync(map[string][]byte{m.ID: Share(topic, partitions...)})).ErrorCode, nil)
	return m
}

// Commit commits an offset, which must be accepted.
func (c *Conn) Commit(m Member, offset Position) {
	c.t.Helper()
	ExpectCode(c.t, Do(c, m.Commit(offset)).Topics[0].Partitions[0].ErrorCode, nil)
}

// Committed returns a group's offset in p, or -1, once no transaction holds one.
func (c *Conn) Committed(group string, p Partition) int64 {
	c.t.Helper()
	var fetched kmsg.OffsetFetchResponseGroupTopicPartition
	Await(c.t, "a stable offset", func() bool {
		reply := Do(c, OffsetFetch(group, p)).Groups[0]
		ExpectCode(c.t, reply.ErrorCode, nil)
		fetched = reply.Topics[0].Partitions[0]
		return fetched.ErrorCode != kerr.UnstableOffsetCommit.Code
	})
	ExpectCode(c.t, fetched.ErrorCode, nil)
	return fetched.Offset
}

// SetGroupConfig returns a request to change one setting of a group.
func SetGroupConfig(group, name, value string) *kmsg.IncrementalAlterConfigsRequest {
	return Latest(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}})
}
