package assign

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"slices"
)

// Uniform balances partition counts while moving few partitions. In its
// result, no member holds a partition that a subscriber with at least two
// fewer could take. When all subscribe alike, no balanced result moves fewer.
//
// Topics with the same audience form a pool, whose partitions are
// interchangeable. A move costs a heap update per pool of the two members
// involved, and most groups have a single pool.
func Uniform(topics []Topic, members []Member) []Set {
	holders := make([]*holder, len(members))
	for m := range holders {
		holders[m] = &holder{rank: m}
	}
	pools, poolOf := formPools(topics, members, holders)
	kept := keepPrevious(topics, members, holders, poolOf)

	// Members that are a small pool's only hope fill up there first.
	slices.SortStableFunc(pools, func(a, b *pool) int { return cmp.Compare(len(a.seats), len(b.seats)) })
	for _, p := range pools {
		p.dealOut(kept)
	}
	for moved := true; moved; {
		moved = level(holders)
	}

	shares := make([]Set, len(members))
	for m, h := range holders {
		for _, s := range h.seats {
			shares[m] = append(shares[m], s.held...)
		}
		shares[m] = NewSet(shares[m])
	}
	return shares
}

// holder is a member while its share is being worked out.
type holder struct {
	rank  int
	load  int
	seats []*seat
	// turn is its place among the members that level has yet to relieve.
	turn *seat
}

// seat is a holder's place in a queue, and what it holds of that pool.
type seat struct {
	holder *holder
	queue  *queue
	index  int
	// held is a stack, so the latest gain moves on before anything kept.
	held []Partition
}

// pool is a set of topics with one audience, queued lightest first.
type pool struct {
	queue
	topics []Topic
	seatOf map[*holder]*seat
}

func formPools(topics []Topic, members []Member, holders []*holder) (pools []*pool, poolOf []*pool) {
	poolOf = make([]*pool, len(topics))
	byAudience := make(map[string]*pool)
	var key []byte
	for t, audience := range audiences(topics, members) {
		key = key[:0]
		for _, m := range audience {
			key = binary.AppendUvarint(key, uint64(m))
		}
		p := byAudience[string(key)]
		if p == nil {
			p = &pool{seatOf: make(map[*holder]*seat, len(audience))}
			for _, m := range audience {
				h := holders[m]
				p.seatOf[h] = p.admit(h)
				h.seats = append(h.seats, p.seatOf[h])
			}
			byAudience[string(key)] = p
			pools = append(pools, p)
		}
		p.topics = append(p.topics, topics[t])
		poolOf[t] = p
	}
	return pools, poolOf
}

// keepPrevious leaves members what they had, where they may still have it.
func keepPrevious(topics []Topic, members []Member, holders []*holder, poolOf []*pool) map[Partition]bool {
	indexOf := make(map[[16]byte]int, len(topics))
	for t, topic := range topics {
		indexOf[topic.ID] = t
	}
	kept := make(map[Partition]bool)
	for m, member := range members {
		for _, p := range member.Previous {
			t, exists := indexOf[p.Topic]
			if !exists || p.Index < 0 || p.Index >= topics[t].Partitions || kept[p] {
				continue
			}
			if s := poolOf[t].seatOf[holders[m]]; s != nil {
				s.gain(p)
				kept[p] = true
			}
		}
	}
	return kept
}

// dealOut gives each partition that nobody kept to the lightest subscriber.
func (p *pool) dealOut(kept map[Partition]bool) {
	if len(p.seats) == 0 {
		return
	}
	for _, topic := range p.topics {
		for index := range topic.Partitions {
			if partition := (Partition{topic.ID, index}); !kept[partition] {
				p.seats[0].gain(partition)
			}
		}
	}
}

// level relieves members, heaviest first, and reports whether anything moved.
// Each move lowers the sum of squared loads, so repeating it comes to an end.
func level(holders []*holder) (moved bool) {
	turns := queue{heaviestFirst: true}
	for _, h := range holders {
		h.turn = turns.admit(h)
	}
	for len(turns.seats) > 0 {
		heaviest := turns.seats[0].holder
		if from := heaviest.bestSeatToRelieve(); from != nil {
			to := from.queue.seats[0]
			to.gain(from.lose())
			moved = true
		} else {
			heap.Pop(&turns)
			heaviest.turn = nil
		}
	}
	return moved
}

// bestSeatToRelieve picks the pool with the lightest taker, if a move helps.
func (h *holder) bestSeatToRelieve() (best *seat) {
	lightest := h.load - 1
	for _, s := range h.seats {
		if load := s.queue.seats[0].holder.load; len(s.held) > 0 && load < lightest {
			best, lightest = s, load
		}
	}
	return best
}

func (h *holder) addLoad(delta int) {
	h.load += delta
	for _, s := range h.seats {
		heap.Fix(s.queue, s.index)
	}
	if h.turn != nil {
		heap.Fix(h.turn.queue, h.turn.index)
	}
}

func (s *seat) gain(p Partition) {
	s.held = append(s.held, p)
	s.holder.addLoad(1)
}

func (s *seat) lose() Partition {
	last := s.held[len(s.held)-1]
	s.held = s.held[:len(s.held)-1]
	s.holder.addLoad(-1)
	return last
}

// queue is a heap of seats, ordered by their holders' loads.
type queue struct {
	seats         []*seat
	heaviestFirst bool
}

func (q *queue) admit(h *holder) *seat {
	s := &seat{holder: h, queue: q, index: len(q.seats)}
	heap.Push(q, s)
	return s
}

func (q *queue) Len() int { return len(q.seats) }

func (q *queue) Less(i, j int) bool {
	a, b := q.seats[i].holder, q.seats[j].holder
	if q.heaviestFirst {
		a, b = b, a
	}
	return a.load < b.load || a.load == b.load && a.rank < b.rank
}

func (q *queue) Swap(i, j int) {
	q.seats[i], q.seats[j] = q.seats[j], q.seats[i]
	q.seats[i].index, q.seats[j].index = i, j
}

func (q *queue) Push(s any) { q.seats = append(q.seats, s.(*seat)) }

func (q *queue) Pop() any {
	last := q.seats[len(q.seats)-1]
	q.seats = q.seats[:len(q.seats)-1]
	return last
}
