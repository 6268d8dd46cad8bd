package controller

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/fault"
)

// DefaultReplicas is the replication factor of a cluster that is large enough.
const DefaultReplicas = 3

// defaultFactor counts brokers that are down too, so that a topic created during
// an outage is not left with fewer copies for good.
func (m *Image) defaultFactor() int { return min(DefaultReplicas, len(m.Brokers)) }

// placer deals replicas out evenly, on as many racks as it can.
type placer struct {
	// Each list alternates between racks.
	live, fenced []*Broker
}

func (m *Image) placer() placer {
	racks := make(map[string][]*Broker)
	for _, b := range m.SortedBrokers() {
		racks[b.Rack] = append(racks[b.Rack], b)
	}
	var p placer
	for round := range len(m.Brokers) {
		for _, rack := range slices.Sorted(maps.Keys(racks)) {
			if brokers := racks[rack]; round >= len(brokers) {
				continue
			} else if b := brokers[round]; b.Fenced {
				p.fenced = append(p.fenced, b)
			} else {
				p.live = append(p.live, b)
			}
		}
	}
	return p
}

// extend adds replicas until there are count. Each turn starts on the next
// broker, and each lap shifts the followers, so that the partitions of a broker
// that fails go to all the others.
func (p placer) extend(replicas []int32, turn, count int) []int32 {
	var candidates []*Broker
	if n := len(p.live); n > 0 {
		first, shift := turn%n, turn/n
		candidates = append(candidates, p.live[first])
		for i := range n - 1 {
			candidates = append(candidates, p.live[(first+1+(shift+i)%(n-1))%n])
		}
	}
	candidates = append(candidates, p.fenced...)

	replicas = slices.Clone(replicas)
	for len(replicas) < count {
		perRack := make(map[string]int)
		for _, b := range candidates {
			if slices.Contains(replicas, b.ID) {
				perRack[b.Rack]++
			}
		}
		var best *Broker
		for _, b := range candidates {
			if !slices.Contains(replicas, b.ID) && (best == nil || perRack[b.Rack] < perRack[best.Rack]) {
				best = b
			}
		}
		replicas = append(replicas, best.ID)
	}
	return replicas
}

// place chooses the replicas for new partitions.
func (e *Editor) place(count, factor int) ([][]int32, error) {
	p := e.placer()
	if len(p.live) == 0 || factor > len(e.Brokers) {
		return nil, fault.New(kerr.InvalidReplicationFactor,
			"a replication factor of %d needs as many brokers, and %d are registered, %d of them up", factor, len(e.Brokers), len(p.live))
	}
	placement := make([][]int32, count)
	for i := range placement {
		placement[i] = p.extend(nil, e.Placed, factor)
		e.Placed++
	}
	return placement, nil
}

func (m *Image) checkReplicas(replicas []int32) error {
	if len(replicas) == 0 {
		return fault.New(kerr.InvalidReplicaAssignment, "a partition needs at least one replica")
	}
	for i, node := range replicas {
		if m.Brokers[node] == nil {
			return fault.New(kerr.InvalidReplicaAssignment, "broker %d is not registered", node)
		} else if slices.Contains(replicas[:i], node) {
			return fault.New(kerr.InvalidReplicaAssignment, "broker %d is named twice for one partition", node)
		}
	}
	return nil
}
