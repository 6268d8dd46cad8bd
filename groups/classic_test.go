package groups

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestEveryJoinVersionFormsAGroup(t *testing.T) {
	for version := range int16(10) {
		h, m := newHarness(t), identity{}
		if version >= 4 {
			m = h.newID()
		}
		req := joinRequest(m)
		req.Version = version
		resp := h.joined(&m, h.send(req))
		h.equal([]any{resp.Generation, resp.LeaderID, *resp.Protocol}, []any{int32(1), m.id, "range"})
		h.equal(resp.Members, []kmsg.JoinGroupResponseMember{{MemberID: m.id, ProtocolMetadata: subscription()}})
	}
}

func TestJoinRefusals(t *testing.T) {
	type request = *kmsg.JoinGroupRequest
	for name, tc := range map[string]struct {
		spoil func(request)
		want  *kerr.Error
	}{
		"no group id":        {func(r request) { r.Group = "" }, kerr.InvalidGroupID},
		"huge group id":      {func(r request) { r.Group = strings.Repeat("g", 1<<15) }, kerr.InvalidGroupID},
		"huge instance id":   {func(r request) { r.InstanceID = new(strings.Repeat("i", 1<<15)) }, kerr.InvalidRequest},
		"huge protocol name": {func(r request) { r.Protocols[0].Name = strings.Repeat("p", 1<<15) }, kerr.InvalidRequest},
		"short session":      {func(r request) { r.SessionTimeoutMillis = 5999 }, kerr.InvalidSessionTimeout},
		"long session":       {func(r request) { r.SessionTimeoutMillis = 1_800_001 }, kerr.InvalidSessionTimeout},
		"unknown member":     {func(r request) { r.MemberID = "ghost" }, kerr.UnknownMemberID},
		"unknown group":      {func(r request) { r.Group, r.MemberID = "other", "ghost" }, kerr.UnknownMemberID},
		"other type":         {func(r request) { r.ProtocolType = "connect" }, kerr.InconsistentGroupProtocol},
		"other protocol":     {func(r request) { r.Protocols[0].Name = "sticky" }, kerr.InconsistentGroupProtocol},
		"no protocol":        {func(r request) { r.Group, r.Protocols = "other", nil }, kerr.InconsistentGroupProtocol},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.formPair(false)
			req := joinRequest(identity{})
			tc.spoil(req)
			h.wantJoin(req, tc.want)
			h.equal(h.status(), "classic Stable")
			h.equal(len(h.machine.groups), 1)
		})
	}
}

func TestInitialDelayGathersMembersUpToTheRebalanceTimeout(t *testing.T) {
	h := newHarness(t, func(c *Config) { c.InitialRebalanceDelay = nil })
	first := h.newID()
	ticket := h.send(joinRequest(first))
	for range 14 {
		h.advance(2 * time.Second)
		h.send(joinRequest(h.newID()))
	}
	h.wantParked(ticket)
	h.advance(2 * time.Second)
	h.equal(h.joined(&first, ticket).Generation, int32(1))
	h.equal(len(h.machine.groups[testGroup].classic.members), 15)
}

func TestRebalanceDropsAMemberThatNeverRejoins(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(false)
	c := h.newID()
	ticketC, ticketA := h.send(joinRequest(c)), h.send(joinRequest(a))
	for range 5 { // Parked members outlive their sessions.
		h.advance(rebalanceTimeout / 6)
		h.wantHeartbeat(b, kerr.RebalanceInProgress)
	}
	h.wantParked(ticketA)
	h.advance(rebalanceTimeout / 6)
	h.equal(len(h.joined(&a, ticketA).Members), 2)
	h.equal(len(h.joined(&c, ticketC).Members), 0)
	h.wantHeartbeat(b, kerr.UnknownMemberID)
}

func TestAnUnusedIDHoldsUpARebalanceForOneSession(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(false)
	h.newID()
	h.leave(b)
	ticket := h.send(joinRequest(a))
	h.wantParked(ticket)
	h.advance(sessionTimeout)
	h.equal(len(h.joined(&a, ticket).Members), 1)
}

func TestMembersVoteAmongCommonProtocols(t *testing.T) {
	h := newHarness(t, func(c *Config) { c.InitialRebalanceDelay = nil })
	var ticket uint64
	for _, offers := range []string{"x y z", "w z z y", "x z y"} {
		req := joinRequest(identity{instance: &offers})
		req.Protocols = nil
		for name := range strings.FieldsSeq(offers) {
			req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name})
		}
		ticket = h.send(req)
	}
	h.advance(3 * time.Second)
	h.equal(*h.joined(&identity{}, ticket).Protocol, "z")
}

// rejoinPair brings a stable pair to the point where the leader must assign.
func (h *harness) rejoinPair(a, b *identity) {
	h.Helper()
	ticket := h.send(joinRequest(*a))
	h.join(b)
	h.joined(a, ticket)
}

func TestSyncWaitsForTheLeaderAndPassesItsBytes(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(false)
	h.rejoinPair(&a, &b)
	overtaken, ticket := h.send(syncRequest(b, nil)), h.send(syncRequest(b, nil))
	h.wantCode(replyTo[*kmsg.SyncGroupResponse](h, overtaken).ErrorCode, kerr.RebalanceInProgress)
	h.wantParked(ticket)

	h.equal(h.sync(a, map[string][]byte{b.id: {0xff, 0, 1}, "ghost": {2}}), []byte{})
	h.equal(replyTo[*kmsg.SyncGroupResponse](h, ticket).MemberAssignment, []byte{0xff, 0, 1})

	wrong := syncRequest(b, nil)
	wrong.Version, wrong.ProtocolType = 5, new(consumerProtocolType)
	h.wantCode(ask[*kmsg.SyncGroupResponse](h, wrong).ErrorCode, kerr.InconsistentGroupProtocol)
	wrong.Protocol = new("sticky")
	h.wantCode(ask[*kmsg.SyncGroupResponse](h, wrong).ErrorCode, kerr.InconsistentGroupProtocol)
}

func TestLeaderDiesBeforeSyncing(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(false)
	h.rejoinPair(&a, &b)
	ticket := h.send(syncRequest(b, nil))
	h.advance(sessionTimeout)
	h.wantCode(replyTo[*kmsg.SyncGroupResponse](h, ticket).ErrorCode, kerr.RebalanceInProgress)
	h.equal(h.join(&b).LeaderID, b.id)
}

func TestAMemberThatNeverSyncsIsEvicted(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(false)
	h.rejoinPair(&a, &b)
	h.sync(a, nil)
	for range 6 {
		h.wantHeartbeat(a, nil)
		h.wantHeartbeat(b, nil)
		h.advance(rebalanceTimeout / 6)
	}
	h.wantHeartbeat(a, kerr.RebalanceInProgress)
	h.wantHeartbeat(b, kerr.UnknownMemberID)
}

func TestWhichRejoinsRebalanceAStableGroup(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(false)
	h.equal(h.join(&b).Generation, a.generation)
	h.equal(h.status(), "classic Stable")

	// A cooperative member that has revoked starts a second round at once.
	ticket := h.send(joinRequest(b, 2))
	h.wantHeartbeat(a, kerr.RebalanceInProgress)
	h.join(&a)
	h.joined(&b, ticket)
	h.sync(a, nil)

	h.wantParked(h.send(joinRequest(a))) // As a leader does when partitions are added.
	h.wantHeartbeat(b, kerr.RebalanceInProgress)
}

func TestAnswersByState(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(false)
	check := func(heartbeat, commit *kerr.Error) {
		t.Helper()
		h.wantHeartbeat(b, heartbeat)
		h.wantCommit(commitRequest(b, 1, 0), commit)
		h.wantTxnCommit(txnCommitRequest(b, 1, 1, 0), nil)
		h.wantCommit(commitRequest(outsider(), 1, 0), kerr.UnknownMemberID)
		h.wantTxnCommit(txnCommitRequest(outsider(), 1, 1, 0), nil)
		for m, want := range map[identity]*kerr.Error{
			b.in(b.generation - 1):       kerr.IllegalGeneration,
			{id: "ghost", generation: 9}: kerr.UnknownMemberID,
		} {
			h.wantHeartbeat(m, want)
			h.wantCommit(commitRequest(m, 1, 0), want)
			h.wantTxnCommit(txnCommitRequest(m, 1, 1, 0), want)
			h.wantCode(ask[*kmsg.SyncGroupResponse](h, syncRequest(m, nil)).ErrorCode, want)
		}
	}
	check(nil, nil)
	h.send(joinRequest(a))
	check(kerr.RebalanceInProgress, nil)
	h.join(&b)
	check(nil, kerr.RebalanceInProgress)
}

func TestCommitsKeepASessionAlive(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(false)
	h.advance(sessionTimeout - time.Second)
	h.wantCommit(commitRequest(a, 1, 0), nil)
	h.advance(time.Second)
	h.wantHeartbeat(a, kerr.RebalanceInProgress)
	h.wantHeartbeat(b, kerr.UnknownMemberID)
}

func TestStaticMemberRestartsWithoutARebalance(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(true)
	twin := identity{instance: b.instance}
	h.equal(h.join(&twin).Generation, b.generation)
	h.equal(h.sync(twin, nil), share(2, 3))

	h.compactAndReload()
	h.wantHeartbeat(a, nil)
	h.wantHeartbeat(twin, nil)
	h.wantHeartbeat(b, kerr.FencedInstanceID)
	h.wantJoin(joinRequest(b), kerr.FencedInstanceID)
	h.wantCommit(commitRequest(b, 1, 2), kerr.FencedInstanceID)
}

func TestReturningStaticLeaderDoesNotAssign(t *testing.T) {
	h := newHarness(t)
	a, _ := h.formPair(true)
	second := identity{instance: a.instance}
	resp := h.join(&second)
	h.equal([]any{resp.SkipAssignment, resp.LeaderID, len(resp.Members)}, []any{true, second.id, 2})

	old := joinRequest(identity{instance: a.instance})
	old.Version = 8
	resp = h.joined(&identity{}, h.send(old))
	h.equal([]any{resp.LeaderID, len(resp.Members)}, []any{second.id, 0})
}

func TestStaticMemberRebalancesIfTheProtocolChanges(t *testing.T) {
	h, m := newHarness(t), identity{instance: new("a")}
	h.join(&m)
	h.sync(m, nil)
	req := joinRequest(identity{instance: m.instance})
	req.Protocols = append([]kmsg.JoinGroupRequestProtocol{{Name: "sticky"}}, req.Protocols...)
	resp := h.joined(&m, h.send(req))
	h.equal([]any{resp.Generation, *resp.Protocol}, []any{int32(2), "sticky"})
}

func TestStaticMemberSurvivesAMissedRebalanceButNotItsSession(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(true)
	ticket := h.send(joinRequest(a))
	for range 6 {
		h.wantHeartbeat(b, kerr.RebalanceInProgress)
		h.advance(rebalanceTimeout / 6)
	}
	h.equal(len(h.joined(&a, ticket).Members), 2)
	h.sync(a, nil)
	h.advance(sessionTimeout / 2)
	h.equal(len(h.join(&a).Members), 1)
}

func TestStaticMemberReplacedInARebalanceIsNotFencedByAReload(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(true)
	h.send(joinRequest(a))
	twin := identity{instance: b.instance}
	h.join(&twin)
	h.compactAndReload()
	h.wantHeartbeat(twin, kerr.IllegalGeneration)
	h.wantHeartbeat(b, kerr.FencedInstanceID)
}

func TestLeave(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(true)
	resp := ask[*kmsg.LeaveGroupResponse](h, &kmsg.LeaveGroupRequest{Version: 3, Group: testGroup, Members: []kmsg.LeaveGroupRequestMember{
		{MemberID: "ghost"}, {MemberID: "ghost", InstanceID: a.instance}, {InstanceID: b.instance},
	}})
	for i, want := range []*kerr.Error{kerr.UnknownMemberID, kerr.FencedInstanceID, nil} {
		h.wantCode(resp.Members[i].ErrorCode, want)
	}
	h.wantHeartbeat(a, kerr.RebalanceInProgress)

	for _, want := range []*kerr.Error{nil, kerr.UnknownMemberID} {
		h.wantCode(ask[*kmsg.LeaveGroupResponse](h, &kmsg.LeaveGroupRequest{Group: testGroup, MemberID: a.id}).ErrorCode, want)
	}
	h.compactAndReload()
	h.equal(h.status(), "classic Empty")
}

func TestClassicGroupCarriesOnAfterAReload(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(false)
	h.advance(sessionTimeout - time.Second)
	h.compactAndReload()
	h.advance(sessionTimeout - time.Second)
	h.wantHeartbeat(a, nil)
	h.equal(h.sync(a, nil), share(0, 1))
	h.advance(time.Second)
	h.wantHeartbeat(b, kerr.UnknownMemberID)
}

func TestClassicGroupShrinksToItsMaxSize(t *testing.T) {
	h := newHarness(t, func(c *Config) { c.MaxSize = 2 })
	a, b := h.formPair(false)
	h.wantJoin(joinRequest(identity{}), kerr.GroupMaxSizeReached)

	h.config.MaxSize = 1
	h.reload()
	ticket := h.send(joinRequest(a))
	h.wantJoin(joinRequest(b), kerr.GroupMaxSizeReached)
	h.equal(len(h.joined(&a, ticket).Members), 1)
}

func TestOtherProtocolTypesAreOpaque(t *testing.T) {
	h, m := newHarness(t), identity{instance: new("worker")}
	req := joinRequest(m)
	req.ProtocolType, req.Protocols[0].Metadata = "connect", []byte{0xff}
	h.equal(h.joined(&m, h.send(req)).Members[0].ProtocolMetadata, []byte{0xff})
	h.equal(h.sync(m, map[string][]byte{m.id: {0xfe}}), []byte{0xfe})
	h.wantRejected(h.fullHeartbeat(identity{id: "new"}), kerr.GroupIDNotFound)
	h.wantCode(h.deleteOffset("t").ErrorCode, kerr.NonEmptyGroup)
}
