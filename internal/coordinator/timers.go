package coordinator

import (
	"container/heap"
	"time"
)

// Timers holds at most one deadline per key. Equal deadlines fall due in the
// order they were set, which keeps a machine deterministic. The zero value is
// ready to use.
type Timers[K comparable] struct {
	queue timerQueue[K]
	byKey map[K]*timer[K]
	count uint64
}

type timer[K comparable] struct {
	key   K
	at    time.Time
	order uint64
	index int
}

// Set gives key a deadline, replacing any it had.
func (t *Timers[K]) Set(key K, at time.Time) {
	t.count++
	if existing, ok := t.byKey[key]; ok {
		existing.at, existing.order = at, t.count
		heap.Fix(&t.queue, existing.index)
		return
	}
	if t.byKey == nil {
		t.byKey = make(map[K]*timer[K])
	}
	t.byKey[key] = &timer[K]{key: key, at: at, order: t.count}
	heap.Push(&t.queue, t.byKey[key])
}

// Cancel drops key's deadline, if it has one.
func (t *Timers[K]) Cancel(key K) {
	if existing, ok := t.byKey[key]; ok {
		heap.Remove(&t.queue, existing.index)
		delete(t.byKey, key)
	}
}

// Next is the earliest deadline, or the zero time if there is none.
func (t *Timers[K]) Next() time.Time {
	if len(t.queue) == 0 {
		return time.Time{}
	}
	return t.queue[0].at
}

// PopDue removes and returns the earliest key whose deadline has come.
func (t *Timers[K]) PopDue(now time.Time) (key K, ok bool) {
	if len(t.queue) == 0 || t.queue[0].at.After(now) {
		return key, false
	}
	key = t.queue[0].key
	t.Cancel(key)
	return key, true
}

type timerQueue[K comparable] []*timer[K]

func (q *timerQueue[K]) Len() int { return len(*q) }

func (q *timerQueue[K]) Less(i, j int) bool {
	a, b := (*q)[i], (*q)[j]
	if a.at.Equal(b.at) {
		return a.order < b.order
	}
	return a.at.Before(b.at)
}

func (q *timerQueue[K]) Swap(i, j int) {
	s := *q
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (q *timerQueue[K]) Push(x any) {
	added := x.(*timer[K])
	added.index = len(*q)
	*q = append(*q, added)
}

func (q *timerQueue[K]) Pop() any {
	s := *q
	last := s[len(s)-1]
	s[len(s)-1] = nil
	*q = s[:len(s)-1]
	return last
}
