package groups

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

func TestListGroupsFilters(t *testing.T) {
	h := newHarness(t)
	h.settledPair()
	standalone := commitRequest(outsider(), 1, 0)
	standalone.Group = "a"
	h.wantCommit(standalone, nil)
	all := []kmsg.ListGroupsResponseGroup{
		{Group: "a", GroupState: "Empty", GroupType: "classic"},
		{Group: testGroup, ProtocolType: "consumer", GroupState: "Stable", GroupType: "consumer"},
	}
	list := func(states, types []string) []kmsg.ListGroupsResponseGroup {
		return ask[*kmsg.ListGroupsResponse](h, &kmsg.ListGroupsRequest{Version: 5, StatesFilter: states, TypesFilter: types}).Groups
	}
	h.equal(list(nil, nil), all)
	h.equal(list([]string{" STABLE", "Dead"}, nil), all[1:])
	h.equal(list(nil, []string{"Classic"}), all[:1])
	h.equal(list([]string{"Stable"}, []string{"share"}), all[:0])
}

func TestDescribeGroups(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(true)
	req := &kmsg.DescribeGroupsRequest{Version: 6, Groups: []string{testGroup, "missing"}, IncludeAuthorizedOperations: true}
	member := func(m identity, assignment []byte) kmsg.DescribeGroupsResponseGroupMember {
		return kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.id, InstanceID: m.instance, ClientID: "client", ClientHost: "/127.0.0.1",
			ProtocolMetadata: subscription(), MemberAssignment: assignment,
		}
	}
	h.equal(ask[*kmsg.DescribeGroupsResponse](h, req).Groups, []kmsg.DescribeGroupsResponseGroup{{
		Group: testGroup, State: "Stable", ProtocolType: "consumer", Protocol: "range", AuthorizedOperations: 3400,
		Members: []kmsg.DescribeGroupsResponseGroupMember{member(a, share(0, 1)), member(b, share(2, 3))},
	}, {
		Group: "missing", State: "Dead", AuthorizedOperations: math.MinInt32,
		ErrorCode: kerr.GroupIDNotFound.Code, ErrorMessage: new("Group missing not found."),
	}})

	h.leave(b)
	req.Version, req.IncludeAuthorizedOperations = 5, false
	groups := ask[*kmsg.DescribeGroupsResponse](h, req).Groups
	h.equal([]any{groups[0].Protocol, groups[0].Members[0].ProtocolMetadata}, []any{"", []byte{}})
	h.equal(groups[0].Members[0].MemberAssignment, share(0, 1)) // It still holds them.
	h.equal(groups[1], kmsg.DescribeGroupsResponseGroup{Group: "missing", State: "Dead", AuthorizedOperations: math.MinInt32})
}

func TestConsumerGroupDescribe(t *testing.T) {
	h := newHarness(t)
	a, _ := h.contendedPair()
	req := &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{testGroup, "missing", ""}, IncludeAuthorizedOperations: true}
	groups := ask[*kmsg.ConsumerGroupDescribeResponse](h, req).Groups
	h.wantCode(groups[1].ErrorCode, kerr.GroupIDNotFound)
	h.wantCode(groups[2].ErrorCode, kerr.InvalidGroupID)

	partitions := func(n int32) kmsg.Assignment {
		return kmsg.Assignment{TopicPartitions: []kmsg.AssignmentTopicPartition{{TopicID: h.topics["t"].ID, Topic: "t", Partitions: sequence(n)}}}
	}
	groups[0].Members = groups[0].Members[:1]
	h.equal(groups[0], kmsg.ConsumerGroupDescribeResponseGroup{
		Group: testGroup, State: "Reconciling", Epoch: 3, AssignmentEpoch: 3, AssignorName: "uniform", AuthorizedOperations: 3400,
		Members: []kmsg.ConsumerGroupDescribeResponseGroupMember{{
			MemberID: a.id, InstanceID: a.instance, MemberEpoch: 2, ClientID: "client", ClientHost: "/127.0.0.1", MemberType: 1,
			SubscribedTopics: []string{"t"}, SubscribedTopicRegex: new(""), Assignment: partitions(4), TargetAssignment: partitions(2),
		}},
	})
}

func TestADeletedGroupStaysDeleted(t *testing.T) {
	for _, form := range []func(*harness) (a, b identity){
		func(h *harness) (a, b identity) { return h.formPair(false) }, (*harness).settledPair,
	} {
		h := newHarness(t)
		a, b := form(h)
		h.commitTo("t", a, 1)
		h.wantDelete(kerr.NonEmptyGroup)
		h.leave(a)
		h.leave(b)
		h.wantDelete(nil)
		h.equal(h.machine.Deadline(), time.Time{})

		h.reload()
		h.equal(h.status(), "")
		h.wantOffset("t", -1)
		h.wantDelete(kerr.GroupIDNotFound)
		h.compactAndReload()
		h.equal(len(h.log), 0)
	}
}

// sampleRequests has one request of each kind, valid for a group with member m.
func (h *harness) sampleRequests(m identity) []kmsg.Request {
	groups := []string{testGroup}
	return []kmsg.Request{
		joinRequest(m), syncRequest(m, nil), classicHeartbeat(m), leaveRequest(m), h.fullHeartbeat(identity{id: "new"}),
		commitRequest(m, 1, 0), txnCommitRequest(m, 1, 1, 0), fetchRequest(10, h.topics["t"]),
		&kmsg.OffsetDeleteRequest{Group: testGroup}, &kmsg.ListGroupsRequest{}, &kmsg.DeleteGroupsRequest{Groups: groups},
		&kmsg.DescribeGroupsRequest{Groups: groups}, &kmsg.ConsumerGroupDescribeRequest{Groups: groups},
	}
}

func TestRefuseReachesTheWireAtEveryVersion(t *testing.T) {
	const code = 0x5a5b // Bytes that nothing else in a response has.
	for _, req := range newHarness(t).sampleRequests(identity{id: "a"}) {
		for version := range req.MaxVersion() + 1 {
			req.SetVersion(version)
			resp := Refuse(req, code)
			if resp.Key() != req.Key() || resp.GetVersion() != version || !bytes.Contains(resp.AppendTo(nil), []byte{0x5a, 0x5b}) {
				t.Errorf("%s v%d was refused with %+v", kmsg.NameForKey(req.Key()), version, resp)
			}
		}
	}
}

func TestRefuseHidesLoadingFromClientsThatWouldDieOfIt(t *testing.T) {
	h, loading := newHarness(t), kerr.CoordinatorLoadInProgress
	h.wantCode(refuse(&kmsg.HeartbeatRequest{}, loading).(*kmsg.HeartbeatResponse).ErrorCode, nil)
	h.wantCode(refuse(&kmsg.SyncGroupRequest{}, loading).(*kmsg.SyncGroupResponse).ErrorCode, kerr.RebalanceInProgress)
	h.wantCode(refuse(&kmsg.JoinGroupRequest{}, loading).(*kmsg.JoinGroupResponse).ErrorCode, loading)
}

func TestReplaySkipsForeignRecordsAndReportsBrokenOnes(t *testing.T) {
	c := New(Config{})
	if err := c.Replay(coordinator.Record{Key: []byte{0, 99, 1}, Value: []byte{1}}); err != nil {
		t.Errorf("a record of an unknown kind: %v", err)
	}
	for kind := range byte(4) {
		if c.Replay(coordinator.Record{Key: []byte{0, kind, 0, 1, 'g'}, Value: []byte{0}}) == nil {
			t.Errorf("a truncated record of kind %d was accepted", kind)
		}
	}
}

// FuzzHandle sends a request twice to a group of each kind. Whatever it is,
// both must be answered and the log must reload to the live state.
func FuzzHandle(f *testing.F) {
	seed := newHarness(f)
	member, _ := seed.formPair(true)
	requests := seed.sampleRequests(member)
	for i, req := range requests {
		for state := range uint8(3) {
			f.Add(state, uint8(i), uint8(req.GetVersion()), req.AppendTo(nil))
		}
	}
	f.Fuzz(func(t *testing.T, state, kind, version uint8, body []byte) {
		req := kmsg.RequestForKey(requests[int(kind)%len(requests)].Key())
		req.SetVersion(int16(version) % (req.MaxVersion() + 1))
		if req.ReadFrom(body) != nil {
			return
		}
		h := newHarness(t)
		if state%3 > 0 {
			h.formPair(true)
		}
		if state%3 > 1 {
			h.report(&identity{id: "c"})
		}
		first, second := h.send(req), h.send(req)
		h.advance(retention)
		replyTo[kmsg.Response](h, first)
		replyTo[kmsg.Response](h, second)
		h.compactAndReload()
	})
}
