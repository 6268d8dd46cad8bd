package partitions_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/partitions"
)

func fromClient(p *partitions.Produce)     { p.TransactionalID = "writer" }
func secondProtocol(p *partitions.Produce) { p.EpochPerTxn = true }

func (h *hand) answerCheck(err error) {
	h.rig.t.Helper()
	checks := take(&h.out.Checks)
	if len(checks) != 1 {
		h.rig.t.Fatalf("%d checks were asked for, not one", len(checks))
	}
	h.Checked(h.rig.now, checks[0], err, &h.out)
}

func TestAMarkerFromAReplacedCoordinatorIsRefused(t *testing.T) {
	r := newRig(t)
	r.n1.commit(inTransaction(7, 0, 0), marker(7, 0, batch.Marker{CoordinatorEpoch: 5}), inTransaction(7, 0, 1))
	r.elect(r.n2)
	r.n2.produce(marker(7, 0, batch.Marker{CoordinatorEpoch: 4})).wantError(kerr.TransactionCoordinatorFenced)
}

func TestUnderTheSecondProtocolAMarkerMustRaiseTheEpoch(t *testing.T) {
	r := newRig(t)
	commit := marker(7, 1, batch.Marker{Commit: true})
	r.n1.commit(inTransaction(7, 0, 0), commit)
	repeat := r.n1.produce(commit, secondProtocol)
	r.n1.commit(inTransaction(7, 1, 0))
	repeat.wantOffset(2)
	r.n1.produce(commit, secondProtocol).wantError(kerr.InvalidProducerEpoch)
}

func TestTheStableOffsetWaitsForTheMarkerToCommit(t *testing.T) {
	r := newRig(t)
	r.n1.commit(plainBatch(2), inTransaction(7, 0, 0), plainBatch(2))
	r.n1.produce(marker(7, 0, batch.Marker{Commit: true}))
	r.settle(r.n1, r.n2)
	r.n1.wantMarks(2, 5, 6)
	r.wait(time.Second)
	r.n1.wantMarks(6, 6, 6)
	r.n3.wantMarks(6, 6, 6)
}

func TestATruncatedMarkerReopensItsTransaction(t *testing.T) {
	r := newRig(t)
	r.n1.commit(inTransaction(7, 0, 0))
	r.n1.produce(marker(7, 0, batch.Marker{}))
	r.settle(r.n1)
	r.elect(r.n2)
	r.wait(time.Second)
	r.n1.wantMarks(0, 1, 1)
	if aborted := r.n1.View().Aborted; len(aborted) > 0 {
		t.Errorf("%+v is still listed as aborted", aborted)
	}
}

func TestAFetchListsTheAbortedTransactionsThatOverlapIt(t *testing.T) {
	r := newRig(t)
	abort, commit := batch.Marker{}, batch.Marker{Commit: true}
	r.n1.commit(
		inTransaction(7, 0, 0), inTransaction(8, 0, 0), marker(8, 0, abort), // 0 to 2
		inTransaction(8, 0, 1), marker(8, 0, commit), marker(7, 0, abort), // 3 to 5
		inTransaction(8, 0, 2), marker(8, 0, abort)) // 6 and 7
	r.elect(r.n3)
	for span, want := range map[[2]int64][]int64{{0, 1}: {0}, {0, 8}: {1, 0, 6}, {2, 3}: {1, 0}, {3, 6}: {0}, {6, 7}: {6}, {8, 9}: nil} {
		var got []int64
		for _, txn := range r.n3.View().Aborted.Overlapping(span[0], span[1]) {
			got = append(got, txn.First)
		}
		if !slices.Equal(got, want) {
			t.Errorf("offsets %v overlap the transactions from %v, want %v", span, got, want)
		}
	}
}

func TestOneCheckAdmitsATransactionsBatchesInOrder(t *testing.T) {
	r := newRig(t)
	first, second := r.n1.produce(inTransaction(7, 0, 0), fromClient), r.n1.produce(inTransaction(7, 0, 1), fromClient)
	r.n1.wantMarks(0, 0, 0)
	r.n1.answerCheck(nil)
	r.settle()
	first.wantOffset(0)
	second.wantOffset(1)
}

func TestAMarkerOutdatesACheckUnderWay(t *testing.T) {
	r := newRig(t)
	late := r.n1.produce(inTransaction(7, 0, 0), fromClient)
	r.n1.commit(marker(7, 0, batch.Marker{}))
	r.n1.answerCheck(nil)
	late.wantWaiting()
	r.n1.answerCheck(kerr.InvalidTxnState)
	late.wantError(kerr.InvalidTxnState)
	r.n1.wantMarks(1, 1, 1)
}

func TestACheckDoesNotOutliveItsLeaderEpoch(t *testing.T) {
	r := newRig(t)
	held := r.n1.produce(inTransaction(7, 0, 0), fromClient)
	stale := take(&r.n1.out.Checks)[0]
	r.elect(r.n1)
	held.wantError(kerr.NotLeaderForPartition)
	r.n1.produce(inTransaction(7, 0, 0), fromClient)
	r.n1.Checked(r.now, stale, nil, &r.n1.out)
	r.n1.wantMarks(0, 0, 0)
}
