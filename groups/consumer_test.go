package groups

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// contendedPair leaves a with all four partitions, unaware that b wants 2 and 3.
func (h *harness) contendedPair() (a, b identity) {
	h.Helper()
	a, b = identity{id: "a", instance: new("first")}, identity{id: "b"}
	h.equal(h.report(&a), []int32{0, 1, 2, 3})
	h.equal(h.report(&b), []int32{})
	return a, b
}

// settledPair leaves a with partitions 0 and 1, and b with 2 and 3.
func (h *harness) settledPair() (a, b identity) {
	h.Helper()
	a, b = h.contendedPair()
	h.report(&a, 0, 1)
	h.equal(h.report(&b), []int32{2, 3})
	return a, b
}

func TestHeartbeatRefusals(t *testing.T) {
	type request = *heartbeatRequest
	for name, tc := range map[string]struct {
		spoil func(request)
		want  *kerr.Error
	}{
		"no member id":         {func(r request) { r.MemberID = "" }, kerr.InvalidRequest},
		"no group id":          {func(r request) { r.Group = " " }, kerr.InvalidRequest},
		"huge member id":       {func(r request) { r.MemberID = strings.Repeat("m", 1<<15) }, kerr.InvalidRequest},
		"empty rack":           {func(r request) { r.RackID = new("") }, kerr.InvalidRequest},
		"no timeout":           {func(r request) { r.RebalanceTimeoutMillis = -1 }, kerr.InvalidRequest},
		"no partition list":    {func(r request) { r.Topics = nil }, kerr.InvalidRequest},
		"no subscription":      {func(r request) { r.SubscribedTopicNames = nil }, kerr.InvalidRequest},
		"meaningless epoch":    {func(r request) { r.MemberEpoch = -3 }, kerr.InvalidRequest},
		"dynamic pause":        {func(r request) { r.MemberEpoch = pauseEpoch }, kerr.InvalidRequest},
		"unknown assignor":     {func(r request) { r.ServerAssignor = new("magic") }, kerr.UnsupportedAssignor},
		"bad regex":            {func(r request) { r.SubscribedTopicRegex = new("a)(b") }, kerr.InvalidRegularExpression},
		"unknown group":        {func(r request) { r.Group, r.MemberEpoch = "other", 1 }, kerr.GroupIDNotFound},
		"unknown member":       {func(r request) { r.MemberEpoch = 1 }, kerr.UnknownMemberID},
		"epoch of the future":  {func(r request) { r.MemberID, r.MemberEpoch = "b", 9 }, kerr.FencedMemberEpoch},
		"instance in use":      {func(r request) { r.InstanceID = new("first") }, kerr.UnreleasedInstanceID},
		"somebody's instance":  {func(r request) { r.MemberID, r.InstanceID = "b", new("first") }, kerr.FencedInstanceID},
		"one member too many":  {func(request) {}, kerr.GroupMaxSizeReached},
		"leaving when unknown": {func(r request) { r.MemberEpoch = leaveEpoch }, kerr.UnknownMemberID},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, func(c *Config) { c.ConsumerMaxSize = 2 })
			h.settledPair()
			req := h.fullHeartbeat(identity{id: "c"})
			tc.spoil(req)
			h.wantRejected(req, tc.want)
		})
	}
}

func TestVersionZeroIsGivenAMemberID(t *testing.T) {
	h, m := newHarness(t), identity{}
	req := h.fullHeartbeat(m)
	req.Version = 0
	h.beat(&m, req)
	h.equal(h.report(&m), []int32{0, 1, 2, 3})
}

func TestAPartitionMovesOnlyOnceItIsRevoked(t *testing.T) {
	h := newHarness(t)
	a, b := h.contendedPair()
	h.equal(h.beat(&a, bareHeartbeat(a))["t"], []int32{0, 1})
	h.compactAndReload()
	h.report(&a, 0, 1, 2)
	h.equal(a.generation, b.generation-1)
	h.equal(h.report(&b), []int32{})
	h.equal(h.status(), "consumer Reconciling")

	h.report(&a, 0, 1)
	h.equal(a.generation, b.generation)
	h.equal(h.beat(&b, bareHeartbeat(b))["t"], []int32{2, 3})
	h.equal(h.status(), "consumer Stable")
}

func TestAMemberThatWithholdsARevocationIsFenced(t *testing.T) {
	h := newHarness(t)
	a, b := h.contendedPair()
	for range 6 {
		h.report(&a, 0, 1, 2, 3)
		h.equal(h.report(&b), []int32{})
		h.advance(rebalanceTimeout / 6)
	}
	h.equal(h.report(&b), []int32{0, 1, 2, 3})
	h.wantRejected(bareHeartbeat(a), kerr.UnknownMemberID)
}

func TestLostRepliesAreForgiven(t *testing.T) {
	h := newHarness(t)
	a, b := h.contendedPair()
	h.send(h.fullHeartbeat(a, 0, 1))
	h.wantRejected(h.fullHeartbeat(a, 0, 1, 2), kerr.FencedMemberEpoch)
	h.wantRejected(bareHeartbeat(a), kerr.FencedMemberEpoch)
	h.report(&b)
	h.beat(&b, bareHeartbeat(b.in(leaveEpoch)))
	h.send(h.fullHeartbeat(a, 0, 1))
	h.equal(h.report(&a, 0, 1), []int32{0, 1, 2, 3})
	h.equal(a.generation, int32(4))
}

func TestAQuietGroupWritesNothingEvenAfterAReload(t *testing.T) {
	h := newHarness(t)
	a, b := h.settledPair()
	h.advance(sessionTimeout - time.Second)
	h.compactAndReload()
	h.advance(sessionTimeout - time.Second)
	written := len(h.log)
	// The old coordinator's last reply may have been lost, so the assignment is told once more.
	h.equal(ask[*heartbeatResponse](h, bareHeartbeat(a)).Assignment != nil, true)
	resp := ask[*heartbeatResponse](h, bareHeartbeat(a))
	h.equal(resp, &heartbeatResponse{Version: 1, MemberID: &a.id, MemberEpoch: a.generation, HeartbeatIntervalMillis: 5000})
	h.equal(len(h.log), written)

	h.advance(time.Second)
	h.wantRejected(bareHeartbeat(b), kerr.UnknownMemberID)
	h.equal(h.status(), "consumer Assigning")
}

func TestNewTimingAppliesFromTheNextHeartbeat(t *testing.T) {
	timings := map[string]Timing{testGroup: {15 * time.Second, time.Hour}}
	h := newHarness(t, func(c *Config) { c.ConsumerTiming = func(group string) Timing { return timings[group] } })
	a, b := h.settledPair()
	h.advance(time.Minute)
	h.equal(ask[*heartbeatResponse](h, bareHeartbeat(a)).HeartbeatIntervalMillis, int32(15_000))

	timings[testGroup] = Timing{15 * time.Second, 8 * time.Second}
	h.equal(ask[*heartbeatResponse](h, bareHeartbeat(a)).HeartbeatIntervalMillis, int32(4000))
	h.advance(8 * time.Second)
	h.wantRejected(bareHeartbeat(a), kerr.UnknownMemberID)
	h.wantCode(ask[*heartbeatResponse](h, bareHeartbeat(b)).ErrorCode, nil)
}

func TestCommitsAndFetchesCheckTheMemberEpoch(t *testing.T) {
	h := newHarness(t)
	a, b := h.settledPair()
	earlier := a.generation - 1
	h.wantCommit(commitRequest(a, 1, 3), nil)
	h.wantCommit(commitRequest(a.in(earlier), 1, 0, 1), nil)
	h.wantCommit(commitRequest(a.in(earlier), 1, 0, 2), kerr.StaleMemberEpoch)
	h.wantCommit(commitRequest(b.in(earlier), 1, 2), kerr.StaleMemberEpoch)
	h.wantCommit(commitRequest(a.in(a.generation+1), 1, 0), kerr.StaleMemberEpoch)
	h.wantCommit(commitRequest(outsider(), 1, 0), kerr.UnknownMemberID)
	h.wantTxnCommit(txnCommitRequest(a.in(earlier), 1, 1, 0), nil)
	h.wantTxnCommit(txnCommitRequest(a.in(earlier), 1, 1, 2), kerr.IllegalGeneration)
	old := commitRequest(a, 1, 0)
	old.Version = 8
	h.wantCommit(old, kerr.UnsupportedVersion)

	for m, want := range map[identity]*kerr.Error{a: nil, outsider(): nil, a.in(earlier): kerr.StaleMemberEpoch, {id: "c"}: kerr.UnknownMemberID} {
		req := fetchRequest(9, h.topics["t"])
		req.Groups[0].MemberID, req.Groups[0].MemberEpoch = &m.id, m.generation
		h.wantCode(ask[*kmsg.OffsetFetchResponse](h, req).Groups[0].ErrorCode, want)
	}
}

func TestAPausedStaticMemberKeepsItsPartitions(t *testing.T) {
	h := newHarness(t)
	a, b := h.settledPair()
	h.beat(&identity{}, h.fullHeartbeat(a.in(pauseEpoch)))
	h.compactAndReload()
	h.equal(h.report(&b, 2, 3), []int32{2, 3})

	successor := identity{id: "z", instance: a.instance}
	h.equal(h.report(&successor), []int32{0, 1})
	h.equal(successor.generation, a.generation)
	h.wantRejected(h.fullHeartbeat(a), kerr.FencedInstanceID)

	h.beat(&identity{}, h.fullHeartbeat(successor.in(pauseEpoch)))
	h.advance(sessionTimeout / 2)
	h.report(&b, 2, 3)
	h.advance(sessionTimeout / 2)
	h.equal(h.report(&b, 2, 3), []int32{0, 1, 2, 3})
}

func TestTopicChangesRebalance(t *testing.T) {
	h, m := newHarness(t), identity{id: "a"}
	h.report(&m)
	h.changeTopic("u", 3)
	h.equal(h.status(), "consumer Stable")
	h.changeTopic("t", 5)
	h.equal(h.report(&m), sequence(5))
	h.putTopic("t", 0)
	h.putTopic("t", 2)
	h.reload()
	h.equal(h.report(&m), sequence(2))
	h.changeTopic("t", 0)
	h.equal(h.report(&m), []int32{})
}

func TestRegularExpressionsMatchWholeNames(t *testing.T) {
	h, m := newHarness(t), identity{id: "a"}
	h.changeTopic("log", 1)
	h.changeTopic("logs", 1)
	h.changeTopic("blog", 1)
	req := h.fullHeartbeat(m)
	req.SubscribedTopicNames, req.SubscribedTopicRegex = []string{"u", "log"}, new(`log|logs|log-\d+?`)
	h.equal(h.beat(&m, req), map[string][]int32{"u": {0, 1}, "log": {0}, "logs": {0}})

	h.compactAndReload()
	h.changeTopic("log-12", 1)
	h.equal(len(h.beat(&m, bareHeartbeat(m))), 4)
	h.wantCode(h.deleteOffset("log-12").Topics[0].Partitions[0].ErrorCode, kerr.GroupSubscribedToTopic)

	req = bareHeartbeat(m)
	req.SubscribedTopicRegex = new("")
	h.equal(h.beat(&m, req), map[string][]int32{"u": {0, 1}, "log": {0}})
}

func TestRangeAssignorAlignsTopics(t *testing.T) {
	h := newHarness(t)
	h.changeTopic("u", 4)
	members := []identity{{id: "a", instance: new("2")}, {id: "b", instance: new("1")}}
	var last map[string][]int32
	for i := range 4 {
		req := h.fullHeartbeat(members[i%2])
		req.SubscribedTopicNames, req.ServerAssignor = []string{"t", "u"}, new("range")
		last = h.beat(&members[i%2], req)
	}
	h.equal(last, map[string][]int32{"t": {0, 1}, "u": {0, 1}})
}

// Members arrive a millisecond apart, and heartbeat only when they are told to.
func TestAHundredMembersSettleWithinAFewShortRounds(t *testing.T) {
	h := newHarness(t)
	h.changeTopic("t", 1000)
	start := h.now
	members, owned, due := make([]identity, 100), make([][]int32, 100), make([]time.Time, 100)
	for i := range members {
		members[i].id, due[i] = fmt.Sprint("m", i), start.Add(time.Duration(i)*time.Millisecond)
	}
	for range 300 {
		for i := range members {
			if !due[i].After(h.now) {
				resp := ask[*heartbeatResponse](h, h.fullHeartbeat(members[i], owned[i]...))
				members[i].generation, owned[i] = resp.MemberEpoch, h.assigned(resp)["t"]
				due[i] = h.now.Add(millis(resp.HeartbeatIntervalMillis))
			}
		}
		h.advance(time.Millisecond)
	}
	h.equal(h.status(), "consumer Stable")
	for _, partitions := range owned {
		h.equal(len(partitions), 10)
	}
}
