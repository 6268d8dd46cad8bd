package controller_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/partitions/controller"
)

func create(name string, partitions int32, factor int16) controller.Command {
	var id controller.TopicID
	if name != "t" {
		copy(id[:], name)
	}
	return controller.Command{CreateTopic: &controller.CreateTopic{ID: id, Name: name, Partitions: partitions, Factor: factor}}
}

func wantEven(t *testing.T, what string, counts map[int32]int, brokers int) {
	t.Helper()
	if values := slices.Collect(maps.Values(counts)); len(values) != brokers || slices.Max(values)-slices.Min(values) > 1 {
		t.Errorf("%s by broker are uneven: %v", what, counts)
	}
}

func TestPlacementIsEvenAndSpansRacks(t *testing.T) {
	for _, racks := range []string{"aaa", "aaaaa", "abc", "aabb", "aabbcc", "aaabbbccc"} {
		for factor := 1; factor <= 3; factor++ {
			t.Run(fmt.Sprint(racks, factor), func(t *testing.T) {
				names := strings.Split(racks, "")
				c, n := newCluster(t, names...), len(names)
				leaders, replicas := map[int32]int{}, map[int32]int{}
				for _, p := range c.must(create("t", int32(n*(n-1)), int16(factor))).Topic.Partitions {
					leaders[p.Leader]++
					spanned := map[string]bool{}
					for _, node := range p.Replicas {
						replicas[node]++
						spanned[names[node-1]] = true
					}
					if len(spanned) != min(factor, len(slices.Compact(slices.Clone(names)))) {
						t.Errorf("replicas %v are in only %d racks", p.Replicas, len(spanned))
					}
				}
				wantEven(t, "leaders", leaders, n)
				wantEven(t, "replicas", replicas, n)
			})
		}
	}
}

func TestSmallTopicsTakeTurns(t *testing.T) {
	c, leaders := newCluster(t, "", "", ""), map[int32]int{}
	for i := range 7 {
		leaders[c.must(create(fmt.Sprint("topic-", i), 1, 2)).Topic.Partitions[0].Leader]++
	}
	wantEven(t, "leaders", leaders, 3)
}

func TestAFailedBrokersPartitionsGoToAllTheOthers(t *testing.T) {
	c, leaders := newCluster(t, "", "", "", "", ""), map[int32]int{}
	c.must(create("t", 20, 3))
	c.fence(1)
	for _, p := range c.Topic("t").Partitions {
		leaders[p.Leader]++
	}
	wantEven(t, "leaders", leaders, 4)
}

func TestATopicCreatedDuringAnOutageGetsAllItsReplicas(t *testing.T) {
	c := newCluster(t, "", "", "")
	c.fence(1)
	c.must(create("t", 1, 0))
	c.want(state{Leader: 2, Replicas: ids(2, 3, 1), ISR: ids(2, 3)})
}

func TestDefaultFactorTopicsGrowWithoutStoppingWrites(t *testing.T) {
	c := newCluster(t, "")
	c.must(create("t", 1, 0))
	c.must(create("chosen", 1, 1))
	for _, id := range ids(2, 3, 4) {
		c.must(controller.Command{Register: &controller.Register{Registration: controller.Registration{ID: id}}})
	}
	c.want(state{Leader: 1, Replicas: ids(1, 2, 3), ISR: ids(1), Target: ids(1, 2, 3), Adding: ids(2, 3)})
	growing := c.MinISR(c.Topic("t"), c.partition())
	c.must(c.changeISR(1, 2, 3))
	c.want(state{Leader: 1, Replicas: ids(1, 2, 3), ISR: ids(1, 2, 3)})
	if grown, chosen := c.MinISR(c.Topic("t"), c.partition()), c.Topic("chosen").Factor(); growing != 1 || grown != 2 || chosen != 1 {
		t.Errorf("the floor went from %d to %d, and a chosen factor of 1 became %d", growing, grown, chosen)
	}
}

func reassign(replicas ...int32) controller.Command {
	return controller.Command{Reassign: &controller.Reassign{Replicas: replicas}}
}

func TestOldReplicasStayUntilTheNewAreInSync(t *testing.T) {
	c := newPartition(t, nil, 1, 2)
	c.must(reassign(3, 4))
	c.must(c.changeISR(1, 2, 3))
	c.want(state{Leader: 1, Replicas: ids(3, 4, 1, 2), ISR: ids(1, 2, 3), Target: ids(3, 4), Adding: ids(3, 4)})
	c.must(c.changeISR(1, 2, 3, 4))
	c.want(state{Leader: 3, Replicas: ids(3, 4), ISR: ids(3, 4)})
}

func TestACancelledMoveKeepsTheOnlyReplicaInSync(t *testing.T) {
	c := newPartition(t, nil, 1, 2)
	c.refuses(reassign(), kerr.NoReassignmentInProgress)
	c.must(reassign(3, 4))
	c.must(c.changeISR(1, 2, 3))
	c.fence(1, 2)
	c.must(reassign())
	c.want(state{Leader: 3, ISR: ids(3), Target: ids(1, 2), Adding: ids(3, 4)})
	c.restart(1, cleanly)
	c.must(c.changeISR(3, 1))
	c.want(state{Leader: 1, Replicas: ids(1, 2), ISR: ids(1)})
}

func TestOnlyAStoppedAndEmptyBrokerCanBeUnregistered(t *testing.T) {
	c := newPartition(t, nil, 1, 2)
	unregister := controller.Command{Unregister: &controller.Unregister{Node: 2}}
	c.refuses(unregister, kerr.InvalidRequest)
	c.fence(2)
	c.refuses(unregister, kerr.InvalidRequest)
	c.must(reassign(1))
	c.must(unregister)
	c.refuses(unregister, kerr.BrokerIDNotRegistered)
}
