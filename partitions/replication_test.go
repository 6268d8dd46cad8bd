package partitions_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/partitions"
)

func (r *rig) wantEqualLogs() {
	r.t.Helper()
	for _, h := range r.all() {
		if !slices.EqualFunc(h.disk.batches, r.n1.disk.batches, slices.Equal) {
			r.t.Fatalf("node %d's log, with epochs %v, differs from node 1's, with %v", h.id, h.View().Epochs, r.n1.View().Epochs)
		}
	}
}

func TestAFollowerKeepsWhatLiesAboveItsHighWatermark(t *testing.T) {
	r := newRig(t)
	r.n1.commit(plainBatch(3))
	r.n2.wantMarks(0, 0, 3)
	r.n2.restart(partitions.NoEpoch)
	r.assign(func(*partitions.Assignment) {})
	r.elect(r.n2)
	r.settle()
	r.n2.wantMarks(3, 3, 3)
}

func TestLeadersThatTookTurnsAloneEndWithEqualLogs(t *testing.T) {
	r := newRig(t)
	r.n1.commit(plainBatch(1))
	for i, leader := range []*hand{r.n1, r.n2, r.n1, r.n2, r.n3, r.n1} {
		r.elect(leader)
		leader.produce(plainBatch(int32(1 + i%3)))
		r.settle(leader)
	}
	r.wait(time.Second)
	r.wantEqualLogs()
	r.n2.wantMarks(8, 8, 8)
}

func TestADivergentTailCountsForNothing(t *testing.T) {
	r := newRig(t)
	r.n1.produce(plainBatch(9))
	r.settle(r.n1)
	r.elect(r.n2)
	c := r.n2.produce(plainBatch(2))
	r.settle(r.n2, r.n3)
	r.n1.replicate(partitions.Append{Epoch: 2, PreviousEpoch: partitions.NoEpoch, EpochStart: 5, Marks: partitions.Marks{HighWatermark: 5}})
	r.n1.wantMarks(0, 0, 9)
	r.n1.deliver(r.n2)
	c.wantWaiting()
	r.wait(time.Second)
	c.wantOffset(0)
	r.wantEqualLogs()
}

func TestAClientsEpochIsCheckedAndItsEndFound(t *testing.T) {
	r := newRig(t)
	r.n1.commit(plainBatch(3))
	r.elect(r.n2)
	r.elect(r.n2)
	r.n2.commit(plainBatch(2))
	r.elect(r.n2)
	view := r.n2.View()
	for epoch, want := range map[int32]error{-1: nil, 3: kerr.FencedLeaderEpoch, 4: nil, 5: kerr.UnknownLeaderEpoch} {
		if got := view.CheckEpoch(epoch); !errors.Is(got, want) {
			t.Errorf("epoch %d: got %v, want %v", epoch, got, want)
		}
	}
	for epoch, want := range map[int32][2]int64{0: {0, 0}, 1: {1, 3}, 2: {1, 3}, 3: {3, 5}, 4: {4, 5}, 5: {-1, -1}} {
		if found, end := view.EndOfEpoch(epoch); [2]int64{int64(found), end} != want {
			t.Errorf("epoch %d: found epoch %d ending at %d, want %v", epoch, found, end, want)
		}
	}
}

func TestANewLeaderIsUnsettledUntilItsEpochsStartCommits(t *testing.T) {
	r := newRig(t)
	r.n1.commit(plainBatch(3))
	r.elect(r.n2)
	before := r.n2.View()
	r.settle()
	if after := r.n2.View(); before.Settled() || !after.Settled() {
		t.Errorf("settled is %t at HW %d, and %t at HW %d", before.Settled(), before.HighWatermark, after.Settled(), after.HighWatermark)
	}
}

func TestADeposedLeaderAcknowledgesNothing(t *testing.T) {
	r := newRig(t)
	r.elect(r.n2, r.n2, r.n3)
	orphan := r.n1.produce(plainBatch(1))
	r.wait(time.Second)
	orphan.wantWaiting()
	r.assign(func(*partitions.Assignment) {})
	r.n2.produce(plainBatch(4))
	r.wait(2 * time.Second)
	orphan.wantError(kerr.NotLeaderForPartition)
	r.wantEqualLogs()
}

func TestLateAndRepeatedAppendsCutNothing(t *testing.T) {
	r := newRig(t)
	for range 3 {
		r.n1.produce(plainBatch(1))
	}
	pushes := slices.Clone(r.n1.out.Appends)
	r.settle()
	for _, push := range slices.Backward(pushes) {
		r.n2.replicate(push.Append)
	}
	r.settle()
	if r.wantEqualLogs(); len(r.n2.cuts) > 0 {
		t.Errorf("the follower cut its log at %v", r.n2.cuts)
	}
}

func TestOneGapRewindsTheLeaderOnce(t *testing.T) {
	r := newRig(t)
	r.n1.produce(plainBatch(1))
	r.settle(r.n1)
	for range 10 {
		r.n1.produce(plainBatch(1))
	}
	r.n1.deliver(r.n2)
	refusals := slices.Clone(r.n2.out.Acks)
	r.settle(r.n1, r.n2)
	r.n2.out.Acks = refusals
	if r.n2.deliver(r.n1); len(refusals) != 10 || len(r.n1.out.Appends) > 0 {
		t.Errorf("%d late refusals caused %d more appends", len(refusals), len(r.n1.out.Appends))
	}
}

func TestLosingTheLastMessageStallsNothing(t *testing.T) {
	for name, lose := range map[string]func(*rig){
		"append": func(r *rig) { r.settle(r.n1) },
		"ack": func(r *rig) {
			r.n1.deliver(r.n2, r.n3)
			r.settle(r.n2, r.n3)
		},
		"high watermark": func(r *rig) {
			r.settle()
			r.wait(time.Second, r.n1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c := r.n1.produce(plainBatch(1))
			lose(r)
			r.wait(2 * time.Second)
			c.wantOffset(0)
			for _, h := range r.all() {
				if h.wantMarks(1, 1, 1); !h.Quiet() {
					t.Errorf("node %d is not quiet", h.id)
				}
			}
		})
	}
}

func TestARestartedLeaderNeedsANewEpoch(t *testing.T) {
	r := newRig(t)
	r.n1.produce(plainBatch(3))
	r.n1.deliver(r.n2)
	r.n1.restart(1)
	r.assign(func(*partitions.Assignment) {})
	r.n1.produce(plainBatch(1)).wantError(kerr.NotLeaderForPartition)
	if got := r.n1.out.Proposals; len(got) != 1 || got[0].Kind != partitions.RenewEpoch {
		t.Fatalf("it proposed %+v", got)
	}
	r.elect(r.n1)
	r.n1.commit(plainBatch(1))
	r.wantEqualLogs()
}

func TestOnlySyncedOffsetsCommit(t *testing.T) {
	r := newRig(t)
	fast, safe := r.n1.produce(plainBatch(1), acksOne), r.n1.produce(plainBatch(1))
	r.n1.deliver(r.n2, r.n3)
	for _, follower := range []*hand{r.n2, r.n3} {
		follower.sync()
		follower.deliver(r.n1)
	}
	fast.wantWaiting()
	r.n1.Stored(r.now, 2, 0, &r.n1.out)
	fast.wantOffset(0)
	safe.wantWaiting()
	r.n1.sync()
	safe.wantOffset(1)
}

func TestAFollowerTakesNoCorruptBatch(t *testing.T) {
	r := newRig(t)
	c := r.n1.produce(plainBatch(1))
	corrupt := r.n1.out.Appends[0].Append
	corrupt.Batches = slices.Clone(corrupt.Batches)
	corrupt.Batches[batch.HeaderSize-1] ^= 1
	r.n2.replicate(corrupt)
	r.n2.wantMarks(0, 0, 0)
	r.settle(r.n1)
	r.wait(time.Second)
	c.wantOffset(0)
}

func TestUnacknowledgedBytesAreBounded(t *testing.T) {
	r := newRig(t)
	large := plainRecords(1)
	large.payload = make([]byte, 1<<20)
	for range 12 {
		r.n1.produce(large.batch())
	}
	if perFollower := len(r.n1.out.Appends) / 2; perFollower != 8 {
		t.Errorf("%d MiB are under way to each follower, want 8", perFollower)
	}
	r.settle()
	r.n1.wantMarks(12, 12, 12)
}

func TestAFollowerCopiesTheHolesThatCompactionLeft(t *testing.T) {
	r := newRig(t)
	r.setISR(r.n1, r.n2)
	for range 4 {
		r.n1.produce(plainBatch(2))
		r.settle(r.n1, r.n2)
	}
	r.n1.disk.batches = slices.Delete(r.n1.disk.batches, 1, 3)
	r.wait(time.Second)
	if r.n3.wantMarks(8, 8, 8); len(r.n3.disk.batches) != 2 {
		t.Errorf("the follower has %d batches, want 2", len(r.n3.disk.batches))
	}
}

func TestAFollowerBelowTheLogsStartIsToldOfProducersAndTransactions(t *testing.T) {
	r := newRig(t)
	r.setISR(r.n1, r.n2)
	for _, b := range []batch.Batch{numbered(7, 0, 1), inTransaction(8, 0, 0), plainBatch(1)} {
		r.n1.produce(b)
	}
	r.settle(r.n1, r.n2)
	r.n1.DeleteRecords(nil, 3, &r.n1.out)
	r.n1.produce(marker(8, 1, batch.Marker{})) // Only the leader ever has this.
	r.n1.out.Writes = nil
	for range 3 {
		r.n1.out.Appends = slices.DeleteFunc(r.n1.out.Appends, func(p partitions.Push) bool { return len(p.Batches) > 0 })
		r.n1.deliver(r.n3)
		r.n3.deliver(r.n1)
	}
	r.n3.wantMarks(3, 3, 3)

	r.n1.restart(1)
	r.setISR(r.n2, r.n3)
	r.elect(r.n3)
	r.n3.produce(numbered(7, 0, 1)).wantOffset(0)
	abort := r.n3.produce(marker(8, 1, batch.Marker{}), secondProtocol)
	r.settle()
	abort.wantOffset(3)
	if aborted := r.n3.View().Aborted; len(aborted) != 1 || aborted[0].First != 1 {
		t.Errorf("the aborted transactions are %+v, want the one from offset 1", aborted)
	}
}

func TestDeleteRecordsWaitsForLiveReplicas(t *testing.T) {
	r := newRig(t)
	r.n1.commit(plainBatch(5))
	tooFar, c := &call{r.n1}, &call{r.n1}
	r.n1.DeleteRecords(tooFar, 6, &r.n1.out)
	tooFar.wantError(kerr.OffsetOutOfRange)
	r.n1.DeleteRecords(c, 3, &r.n1.out)
	r.settle(r.n1, r.n2)
	c.wantWaiting()
	r.assign(func(a *partitions.Assignment) { a.Members[2].Live, a.Members[2].InSync = false, false })
	c.wantOffset(3)
}

func TestADamagedFollowerIsCutBackOnlyOnceNobodyCountsOnIt(t *testing.T) {
	r := newRig(t)
	r.n1.commit(plainBatch(1), plainBatch(1))
	r.n2.Damaged(1, &r.n2.out)
	if got := r.n2.out.Proposals; len(got) != 1 || got[0].Kind != partitions.ReportDamage {
		t.Fatalf("it proposed %+v", got)
	}
	r.setISR(r.n1, r.n3)
	r.settle() // Its acks of this epoch could still let it back in.
	r.assign(func(a *partitions.Assignment) { a.LeaderEpoch, a.Members[1].Eligible = a.LeaderEpoch+1, true })
	if r.settle(); len(r.n2.cuts) > 0 {
		t.Fatalf("it cut its log at %v", r.n2.cuts)
	}
	r.assign(func(a *partitions.Assignment) { a.LeaderEpoch, a.Members[1].Eligible = a.LeaderEpoch+1, false })
	if r.settle(); !slices.Equal(r.n2.cuts, []int64{1}) {
		t.Fatalf("it cut its log at %v, want 1", r.n2.cuts)
	}
	r.wantEqualLogs()
}
