package cli

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

// crowdedCluster has all its replicas on nodes 0 to 2.
func crowdedCluster(random *rand.Rand) (partitions []kadm.PartitionDetail) {
	for topic := range 1 + random.IntN(8) {
		copies := 1 + random.IntN(3)
		for index := range 1 + random.Int32N(20) {
			p := kadm.PartitionDetail{Topic: fmt.Sprint(topic), Partition: index}
			for _, node := range random.Perm(3)[:copies] {
				p.Replicas = append(p.Replicas, int32(node))
			}
			partitions = append(partitions, p)
		}
	}
	return partitions
}

func TestPlansAreEvenSafeAndFinal(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		racks, rackCount := make(map[int32]string), []int32{1, 3}[seed%2]
		for node := range 4 + random.Int32N(4) {
			racks[node] = fmt.Sprint(node % rackCount)
		}
		partitions := crowdedCluster(random)
		p := newPlanner(racks, partitions)
		p.balance()
		for i, m := range p.moves {
			used := make(map[string]bool)
			for _, node := range m.To {
				used[racks[node]] = true
			}
			if len(slices.Compact(slices.Sorted(slices.Values(m.To)))) != len(m.From) || len(used) != min(len(m.From), int(rackCount)) {
				t.Fatalf("seed %d: %v on racks %v", seed, m, racks)
			}
			partitions[i].Replicas = m.To
		}
		var loads []int
		for node := range racks {
			loads = append(loads, p.replicas.total[node])
		}
		if rackCount == 1 && slices.Max(loads)-slices.Min(loads) > 1 {
			t.Fatalf("seed %d: the nodes have %v replicas", seed, loads)
		}

		again := newPlanner(maps.Clone(racks), partitions)
		if again.balance(); len(again.changes()) > 0 {
			t.Fatalf("seed %d: a second plan has %v", seed, again.changes())
		}
		if err := again.evacuate(0, false); err != nil || again.replicas.total[0] != 0 || len(again.changes()) != p.replicas.total[0] {
			t.Fatalf("seed %d: evacuating node 0 gave %v, %v", seed, again.changes(), err)
		}
	}
}
