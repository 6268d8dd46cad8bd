package partitions_test

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/partitions"
)

func TestARepeatWaitsForItsOriginalToCommit(t *testing.T) {
	r := newRig(t)
	original := r.n1.produce(numbered(7, 0, 3))
	r.settle(r.n1, r.n2)
	repeat := r.n1.produce(numbered(7, 0, 3))
	r.settle(r.n1, r.n2)
	repeat.wantWaiting()

	r.wait(time.Second)
	original.wantOffset(0)
	repeat.wantOffset(0)
	r.n1.wantMarks(3, 3, 3)
}

func TestSequencesWrapWithinABatch(t *testing.T) {
	r := newRig(t)
	crossing := numbered(7, math.MaxInt32-1, 4)
	r.n1.commit(plainBatch(1), numbered(7, math.MaxInt32-2, 1), crossing)
	r.n1.produce(crossing).wantOffset(2)
	r.n1.produce(numbered(7, 0, 1)).wantError(kerr.OutOfOrderSequenceNumber)
	r.n1.commit(numbered(7, 2, 1))
}

func TestANewLeaderKnowsARepeat(t *testing.T) {
	r := newRig(t)
	r.n1.commit(numbered(7, 0, 2), numbered(7, 2, 2))
	r.elect(r.n2)
	repeat := r.n2.produce(numbered(7, 2, 2))
	r.settle()
	repeat.wantOffset(2)
	r.n2.wantMarks(4, 4, 4)
}

func TestATruncatedBatchIsNoLongerARepeat(t *testing.T) {
	r := newRig(t)
	r.n1.commit(numbered(7, 0, 1))
	r.n1.produce(numbered(7, 1, 1))
	r.settle(r.n1)
	r.elect(r.n2)
	r.n2.commit(plainBatch(5))

	r.elect(r.n1)
	r.n1.commit(numbered(7, 1, 1))
	r.n1.wantMarks(7, 7, 7)
}

func TestAnIdleProducerExpiresUnlessItsTransactionIsOpen(t *testing.T) {
	r := newRig(t)
	r.n1.commit(numbered(7, 0, 1), inTransaction(8, 0, 0))
	r.n1.ExpireProducers(r.now)
	r.n1.commit(numbered(7, 40, 1))
	r.n1.produce(inTransaction(8, 0, 40)).wantError(kerr.OutOfOrderSequenceNumber)
}

func TestAChainEndsAtItsFirstRefusal(t *testing.T) {
	r := newRig(t)
	chain := new(partitions.Chain)
	linked := func(p *partitions.Produce) { p.Chain = chain }
	r.setISR(r.n1)
	r.n1.produce(plainBatch(1), linked).wantError(kerr.NotEnoughReplicas)
	r.setISR(r.all()...)
	r.n1.produce(plainBatch(1), linked).wantError(kerr.NotLeaderForPartition)
}
