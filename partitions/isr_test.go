package partitions_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/partitions"
)

func TestALaggingFollowerIsWaitedForUntilTheControllerDropsIt(t *testing.T) {
	r := newRig(t)
	c := r.n1.produce(plainBatch(1))
	r.wait(maxLag-time.Second, r.n1, r.n2)
	r.n1.wantProposals()
	r.wait(2*time.Second, r.n1, r.n2)
	r.n1.wantProposals([]int32{1, 2})
	r.wait(5*time.Second, r.n1, r.n2)
	r.n1.wantProposals([]int32{1, 2})
	c.wantWaiting()
	r.setISR(r.n1, r.n2)
	c.wantOffset(0)
}

func TestAFollowerThatIsLevelWithAnIdleLeaderDoesNotLag(t *testing.T) {
	r := newRig(t)
	r.n1.commit(plainBatch(1))
	r.wait(2*maxLag, r.n1)
	r.n1.wantProposals()
}

func TestAProposedFollowerIsWaitedForThoughTheAnswerIsLost(t *testing.T) {
	r := newRig(t)
	r.setISR(r.n1, r.n2)
	r.settle()
	r.n1.wantProposals([]int32{1, 2, 3})
	c := r.n1.produce(plainBatch(1))
	r.wait(10*time.Second, r.n1, r.n2)
	c.wantWaiting()
	r.setISR(r.n1, r.n2) // A refusal.
	c.wantOffset(0)
}

func TestAFollowerMustReachTheEpochsStartToJoin(t *testing.T) {
	r := newRig(t)
	r.n1.commit(plainBatch(1))
	r.setISR(r.n1, r.n2)
	r.n1.produce(plainBatch(1))
	r.settle(r.n1, r.n2)
	r.elect(r.n2)
	for range 3 { // Node 3 has node 2's high watermark, and syncs nothing more.
		r.n2.deliver(r.n3)
		r.n3.deliver(r.n2)
	}
	r.tick(r.n2)
	r.n2.deliver(r.n3)
	r.n3.deliver(r.n2)
	r.n2.wantMarks(1, 1, 2)
	r.n2.wantProposals()
	r.settle(r.n2, r.n3)
	r.n2.wantProposals([]int32{2, 1, 3})
}

func TestAJoiningFollowerWithAStuckDiskCannotStallWritesForEver(t *testing.T) {
	r := newRig(t)
	r.setISR(r.n1, r.n2)
	r.n1.produce(plainBatch(1))
	r.settle(r.n1, r.n2)
	stuck := func(d time.Duration) {
		for range d / partitions.TickInterval {
			r.tick(r.n1)
			r.n1.sync()
			r.n1.deliver(r.n2, r.n3)
			r.n3.deliver(r.n1)
			r.n2.sync()
			r.n2.deliver(r.n1)
		}
	}
	stuck(2 * time.Second)
	c := r.n1.produce(plainBatch(1))
	stuck(maxLag + time.Second)
	c.wantOffset(1)
}

func TestAcksFromABrokersEarlierRunAreIgnored(t *testing.T) {
	r := newRig(t)
	r.assign(func(a *partitions.Assignment) { a.Members[2].InSync, a.Members[2].BrokerEpoch = false, 9 }, r.n1)
	r.wait(time.Second)
	r.n1.wantProposals()
	r.assign(func(*partitions.Assignment) {})
	r.wait(2 * time.Second)
	if got := r.n1.out.Proposals; len(got) == 0 || got[0].ISR[2].BrokerEpoch != 9 {
		t.Errorf("it proposed %+v, want node 3 at broker epoch 9", got)
	}
}

func TestUnderTheFloorNothingCommits(t *testing.T) {
	r := newRig(t)
	caught := r.n1.produce(plainBatch(1))
	r.setISR(r.n1)
	caught.wantError(kerr.NotEnoughReplicasAfterAppend)
	r.n1.produce(plainBatch(1)).wantError(kerr.NotEnoughReplicas)
	hidden := r.n1.produce(plainBatch(1), acksOne)
	r.settle(r.n1)
	hidden.wantOffset(1)
	r.n1.wantMarks(0, 0, 2)
}

func TestALeaderlessReplicaReportsOnlyWhatIsDurable(t *testing.T) {
	r := newRig(t)
	r.n1.commit(plainBatch(2))
	r.elect(r.n1)
	r.n1.produce(plainBatch(1))
	r.assign(func(a *partitions.Assignment) { a.Leader, a.LeaderEpoch = partitions.NoLeader, a.LeaderEpoch+1 })
	if got := r.n1.out.Proposals; len(got) != 1 || got[0].LastEpoch != 1 || got[0].End != 2 {
		t.Errorf("it reported %+v, want epoch 1 and end 2", got)
	}
}
