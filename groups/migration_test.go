package groups

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// rejoin takes a guest through a join and a sync.
func (h *harness) rejoin(m *identity, owned ...int32) []byte {
	h.Helper()
	h.equal(h.join(m, owned...).LeaderID, "")
	return h.sync(*m, nil)
}

func TestALiveGroupMigratesThereAndBack(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(true)
	h.commitTo("t", a, 5)

	c := identity{id: "c"}
	h.equal(h.report(&c), []int32{})
	h.compactAndReload()
	h.equal(h.status(), "consumer Reconciling")
	h.wantHeartbeat(a, kerr.RebalanceInProgress)
	h.wantCommit(commitRequest(b, 6, 3), nil)
	h.equal(h.rejoin(&a, 0, 1), share(0, 1))
	h.equal(h.rejoin(&b, 2, 3), share(2))
	h.equal(h.report(&c), []int32{})
	h.wantHeartbeat(b, kerr.RebalanceInProgress)
	h.equal(h.rejoin(&b, 2), share(2))
	h.equal(h.report(&c), []int32{3})
	h.wantHeartbeat(b, nil)
	h.equal(h.status(), "consumer Stable")

	h.beat(&c, bareHeartbeat(c.in(leaveEpoch)))
	h.equal(h.status(), "classic PreparingRebalance")
	h.compactAndReload()
	h.wantHeartbeat(b, kerr.RebalanceInProgress)
	h.rejoinPair(&a, &b)
	h.equal(h.sync(a, map[string][]byte{a.id: share(0, 3)}), share(0, 3))
	h.equal(h.status(), "classic Stable")
	h.wantOffset("t", 5)
}

func TestUpgradeSendsParkedMembersBack(t *testing.T) {
	h := newHarness(t)
	a, _ := h.formPair(false)
	ticket := h.send(joinRequest(a, 0, 1))
	h.report(&identity{id: "c"})
	h.wantCode(replyTo[*kmsg.JoinGroupResponse](h, ticket).ErrorCode, kerr.RebalanceInProgress)
}

func TestUpgradeWaitsForARevocationInProgress(t *testing.T) {
	h := newHarness(t)
	a := h.newID()
	h.join(&a, 0, 1, 2, 3)
	h.sync(a, map[string][]byte{a.id: share(0, 1)})
	c := identity{id: "c"}
	h.equal(h.report(&c), []int32{})
	h.rejoin(&a, 0, 1)
	h.equal(h.report(&c), []int32{2, 3})
}

func TestACustomAssignorBlocksTheUpgrade(t *testing.T) {
	h := newHarness(t)
	a := h.newID()
	h.join(&a)
	h.sync(a, map[string][]byte{a.id: (&kmsg.ConsumerMemberAssignment{UserData: []byte{1}}).AppendTo(nil)})
	h.wantRejected(h.fullHeartbeat(identity{id: "c"}), kerr.GroupIDNotFound)
	h.wantHeartbeat(a, nil)
}

func TestAGuestRejoinsOnceItsPartitionsAreFree(t *testing.T) {
	h, a := newHarness(t), identity{id: "a"}
	h.report(&a)
	guest := h.newID()
	h.rejoin(&guest)
	h.wantHeartbeat(guest, nil)
	h.report(&a, 0, 1)
	h.wantHeartbeat(guest, kerr.RebalanceInProgress)
	h.equal(h.rejoin(&guest), share(2, 3))

	h.wantHeartbeat(guest.in(1), kerr.IllegalGeneration)
	h.wantHeartbeat(a, kerr.UnknownMemberID)
	h.wantRejected(bareHeartbeat(guest), kerr.UnknownMemberID)
}

func TestAGuestThatIgnoresARebalanceIsFenced(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(false)
	h.leave(b)
	c := identity{id: "c"}
	for range 6 {
		h.report(&c)
		h.wantHeartbeat(a, kerr.RebalanceInProgress)
		h.advance(rebalanceTimeout / 6)
	}
	h.wantHeartbeat(a, kerr.UnknownMemberID)
}

func TestAGuestMustSpeakTheConsumerProtocol(t *testing.T) {
	h := newHarness(t)
	h.settledPair()
	connect, garbled := joinRequest(identity{}), joinRequest(identity{})
	connect.ProtocolType, garbled.Protocols[0].Metadata = "connect", []byte{0, 1, 0x7f}
	h.wantJoin(connect, kerr.InconsistentGroupProtocol)
	h.wantJoin(garbled, kerr.InconsistentGroupProtocol)
}

func TestAStaticMemberChangesProtocolAcrossRestarts(t *testing.T) {
	h := newHarness(t)
	a, b := h.formPair(true)
	modern := identity{id: "m", instance: b.instance}
	h.equal(h.report(&modern), []int32{2, 3})
	h.wantHeartbeat(b, kerr.FencedInstanceID)

	h.join(&identity{instance: b.instance})
	h.equal(h.status(), "classic PreparingRebalance")
	h.wantCommit(commitRequest(a, 1, 0), kerr.IllegalGeneration)
}

func TestAnEmptyGroupTakesEitherProtocol(t *testing.T) {
	h, m := newHarness(t), identity{id: "a"}
	h.commitTo("t", outsider(), 5)
	h.report(&m)
	h.leave(m)
	h.equal(h.status(), "consumer Empty")
	h.formPair(false)
	h.compactAndReload()
	h.equal(h.status(), "classic Stable")
	h.wantOffset("t", 5)
}
