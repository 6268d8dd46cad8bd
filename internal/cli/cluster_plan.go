package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

// move is a change of a partition's replicas. The first is its preferred leader.
type move struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
}

// tally counts something that nodes hold, by topic and in all.
type tally struct {
	byTopic map[topicNode]int
	total   map[int32]int
}

type topicNode struct {
	topic string
	node  int32
}

func newTally() tally { return tally{make(map[topicNode]int), make(map[int32]int)} }

func (t tally) add(topic string, node int32, n int) {
	t.byTopic[topicNode{topic, node}] += n
	t.total[node] += n
}

// compare puts the node with less of the topic first, and then that with less in all.
func (t tally) compare(topic string, a, b int32) int {
	return cmp.Or(cmp.Compare(t.byTopic[topicNode{topic, a}], t.byTopic[topicNode{topic, b}]), cmp.Compare(t.total[a], t.total[b]))
}

// evens reports whether passing one on would spread the topic more evenly, or
// else the total at no cost to the topic. So such steps come to an end.
func (t tally) evens(topic string, from, to int32) bool {
	gap := t.byTopic[topicNode{topic, from}] - t.byTopic[topicNode{topic, to}]
	return gap > 1 || gap == 1 && t.total[from]-t.total[to] > 1
}

// planner decides where replicas should be. It counts them, and does not weigh them.
type planner struct {
	// racks has the nodes that may be given replicas.
	racks             map[int32]string
	moves             []move // One for each partition.
	replicas, leaders tally
}

func newPlanner(racks map[int32]string, partitions []kadm.PartitionDetail) *planner {
	p := &planner{racks: racks, replicas: newTally(), leaders: newTally()}
	for _, partition := range partitions {
		p.moves = append(p.moves, move{partition.Topic, partition.Partition, partition.Replicas, nil})
		p.set(&p.moves[len(p.moves)-1], partition.Replicas)
	}
	return p
}

func (p *planner) set(m *move, replicas []int32) {
	p.count(m, -1)
	m.To = replicas
	p.count(m, 1)
}

func (p *planner) count(m *move, n int) {
	for i, node := range m.To {
		if p.replicas.add(m.Topic, node, n); i == 0 {
			p.leaders.add(m.Topic, node, n)
		}
	}
}

// crowding is how many of a partition's other replicas share a node's rack.
func (p *planner) crowding(m *move, slot int, node int32) (n int) {
	for i, other := range m.To {
		if i != slot && p.racks[other] == p.racks[node] {
			n++
		}
	}
	return n
}

// replacement is the best node to take the place of a replica.
func (p *planner) replacement(m *move, slot int) (node int32, ok bool) {
	candidates := without(slices.Sorted(maps.Keys(p.racks)), m.To)
	if len(candidates) == 0 {
		return 0, false
	}
	return slices.MinFunc(candidates, func(a, b int32) int {
		return cmp.Or(cmp.Compare(p.crowding(m, slot, a), p.crowding(m, slot, b)), p.replicas.compare(m.Topic, a, b))
	}), true
}

func (p *planner) replace(m *move, slot int, node int32) {
	p.set(m, slices.Replace(slices.Clone(m.To), slot, slot+1, node))
}

// evacuate moves every replica off a node.
func (p *planner) evacuate(node int32, mayDrop bool) error {
	delete(p.racks, node)
	for i := range p.moves {
		m := &p.moves[i]
		slot := slices.Index(m.To, node)
		if slot < 0 {
			continue
		}
		switch other, ok := p.replacement(m, slot); {
		case ok:
			p.replace(m, slot, other)
		case len(p.racks) == 0:
			return fmt.Errorf("no other node is up to take the replicas of node %d", node)
		case mayDrop:
			p.set(m, without(m.To, []int32{node}))
		default:
			return fmt.Errorf("topic %q has %s, and only %s would be left; add a node first, or give --allow-fewer-copies",
				m.Topic, count(len(m.To), "replica"), count(len(p.racks), "node"))
		}
	}
	return nil
}

// balance spreads each partition over the racks, and then evens out replicas and leaders.
func (p *planner) balance() {
	p.untilSettled(func(m *move, slot int) bool {
		to, ok := p.replacement(m, slot)
		if !ok {
			return false
		}
		relief := p.crowding(m, slot, m.To[slot]) - p.crowding(m, slot, to)
		if ok = relief > 0 || relief == 0 && p.replicas.evens(m.Topic, m.To[slot], to); ok {
			p.replace(m, slot, to)
		}
		return ok
	})
	p.untilSettled(func(m *move, slot int) bool {
		better := p.leaders.evens(m.Topic, m.To[0], m.To[slot])
		if better {
			order := slices.Clone(m.To)
			order[0], order[slot] = order[slot], order[0]
			p.set(m, order)
		}
		return better
	})
}

// untilSettled offers each replica for improvement, until none takes any.
func (p *planner) untilSettled(improve func(m *move, slot int) bool) {
	for improved := true; improved; {
		improved = false
		for i := range p.moves {
			for slot := range p.moves[i].To {
				improved = improve(&p.moves[i], slot) || improved
			}
		}
	}
}

// changes are the moves that change something.
func (p *planner) changes() []move {
	return slices.DeleteFunc(slices.Clone(p.moves), func(m move) bool { return slices.Equal(m.From, m.To) })
}
