package controller_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

type state = controller.Partition

const none = partitions.NoLeader

func TestLeadersComeFromTheISRAndThenFromTheEligible(t *testing.T) {
	c := newPartition(t, nil, 1, 2, 3)
	c.fence(1)
	c.want(state{Leader: 2, ISR: ids(2, 3)})
	c.fence(3, 2)
	c.want(state{Leader: none, Eligible: ids(2, 3)})
	c.restart(1, cleanly)
	c.want(state{Leader: none, Eligible: ids(2, 3)})
	c.restart(3, withoutCache) // It has synced all that it acknowledged.
	c.want(state{Leader: 3, ISR: ids(3), Eligible: ids(2)})
	c.must(c.changeISR(3, 1))
	c.want(state{Leader: 3, ISR: ids(1, 3)})
}

func TestARestartedLeaderGetsANewEpoch(t *testing.T) {
	c := newPartition(t, nil, 1, 2, 3)
	c.restart(2, cleanly)
	c.restart(1, withoutCache)
	c.must(controller.Command{Register: &controller.Register{Registration: c.Brokers[1].Registration}}) // A repeat.
	if c.want(state{Leader: 1, ISR: ids(1, 2, 3)}); c.partition().LeaderEpoch != 1 {
		t.Errorf("the epoch is %d, want 1", c.partition().LeaderEpoch)
	}
}

func TestALeaderThatLostDataLeavesTheISRHoweverFastItReturns(t *testing.T) {
	c := newPartition(t, nil, 1, 2, 3)
	c.restart(1, wiped)
	c.want(state{Leader: 2, ISR: ids(2, 3)})
	c.restart(2, damaged)
	c.want(state{Leader: 3, ISR: ids(3), Crashed: ids(2)})
}

func TestCachingReplicasThatAllCrashedElectTheLongestLog(t *testing.T) {
	c := newPartition(t, map[string]string{"write.caching": "true"}, 1, 2, 3)
	for node := range int32(3) {
		c.restart(node+1, withoutCache)
	}
	c.reportEnd(1, 0, 90)
	c.reportEnd(2, 1, 50)
	c.want(state{Leader: none, Crashed: ids(1, 2, 3)})
	c.restart(2, withoutCache) // What it reported may be gone.
	c.reportEnd(3, 1, 40)
	c.want(state{Leader: none, Crashed: ids(1, 2, 3)})
	c.reportEnd(2, 1, 45)
	c.want(state{Leader: 2, ISR: ids(2)})
}

func TestTheLastCachingReplicaInSyncYieldsToAnEligibleOne(t *testing.T) {
	c := newPartition(t, map[string]string{"write.caching": "true"}, 1, 2, 3)
	c.must(c.changeISR(1, 2))
	c.must(c.changeISR(1))
	c.restart(1, withoutCache)
	c.want(state{Leader: 2, ISR: ids(2), Crashed: ids(1)})
}

func TestAnUncleanElectionNeedsPermission(t *testing.T) {
	for name, settings := range map[string]map[string]string{"by command": nil, "by setting": {"unclean.leader.election.enable": "true"}} {
		t.Run(name, func(t *testing.T) {
			c := newPartition(t, settings, 1, 2)
			elect := controller.Command{Elect: &controller.Elect{Unclean: true}}
			c.refuses(elect, kerr.ElectionNotNeeded)
			c.must(c.changeISR(1))
			c.fence(1)
			if c.reportEnd(2, 0, 5); settings == nil {
				c.want(state{Leader: none, Eligible: ids(1)})
				c.must(elect)
			}
			c.want(state{Leader: 2, ISR: ids(2)})
		})
	}
}

func TestTheOnlyReplicaLeadsEvenIfWiped(t *testing.T) {
	c := newPartition(t, nil, 1)
	c.restart(1, wiped)
	c.want(state{Leader: 1, ISR: ids(1)})
}

func TestTheISRChangesOnlyByCompareAndSet(t *testing.T) {
	c := newPartition(t, nil, 1, 2, 3)
	first, second := c.changeISR(1, 2), c.changeISR(1, 3)
	c.must(first)
	c.refuses(second, kerr.InvalidUpdateVersion)
	deposed := c.changeISR(1)
	c.fence(1)
	c.refuses(deposed, kerr.FencedLeaderEpoch)
	c.restart(1, cleanly)
	c.refuses(deposed, kerr.StaleBrokerEpoch)
}

func TestADelayedProposalCannotAdmitAReplicaThatHasChangedSince(t *testing.T) {
	for name, change := range map[string]func(*cluster){"wiped": func(c *cluster) { c.restart(3, wiped) }, "fenced": func(c *cluster) { c.fence(3) }} {
		t.Run(name, func(t *testing.T) {
			c := newPartition(t, nil, 1, 2, 3)
			c.must(c.changeISR(1, 2))
			delayed := c.changeISR(1, 2, 3)
			change(c)
			c.must(delayed)
			if c.want(state{Leader: 1, ISR: ids(1, 2)}); c.partition().Version == delayed.FromReplica.Version {
				t.Error("the leader is not told of the refusal")
			}
		})
	}
}

func TestAFailingReplicaStepsDownOnlyIfAnotherCanLead(t *testing.T) {
	for name, command := range map[string]func(*cluster, int32) controller.Command{
		"damage": func(c *cluster, node int32) controller.Command {
			return c.proposal(node, partitions.Proposal{Kind: partitions.ReportDamage})
		},
		"panics": func(c *cluster, node int32) controller.Command {
			return controller.Command{Resign: &controller.Resign{From: c.run(node)}}
		},
	} {
		c := newPartition(t, nil, 1, 2)
		c.must(command(c, 1))
		if c.must(command(c, 2)); c.partition().Leader != 2 || c.partition().LeaderEpoch != 1 {
			t.Errorf("%s: the partition is %+v, want leader 2 at epoch 1", name, c.partition())
		}
	}
}

func TestLeadershipReturnsToThePreferredReplicaOnceItIsInSync(t *testing.T) {
	c := newPartition(t, nil, 1, 2, 3)
	c.fence(1)
	c.restart(1, cleanly)
	c.refuses(controller.Command{Elect: new(controller.Elect)}, kerr.PreferredLeaderNotAvailable)
	early := c.Rebalancing()
	c.must(c.changeISR(2, 3, 1))
	c.must(c.Rebalancing()[0])
	if c.want(state{Leader: 1, ISR: ids(1, 2, 3)}); len(early)+len(c.Rebalancing()) > 0 {
		t.Error("an election is listed that cannot or need not be held")
	}
}

func TestAStaleVerdictDoesNotFenceARestartedBroker(t *testing.T) {
	c := newCluster(t, "")
	verdict := controller.Command{SetFenced: &controller.SetFenced{Node: 1, Epoch: c.Brokers[1].Epoch, Fenced: true}}
	c.restart(1, cleanly)
	c.refuses(verdict, kerr.StaleBrokerEpoch)
}
