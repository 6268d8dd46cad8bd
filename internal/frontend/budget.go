package frontend

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// purpose names one of the equal shares of the memory for requests. Shares keep
// one kind of trouble from delaying clients that have no part in it. A call that
// holds one waits only for a later one, so calls cannot deadlock.
type purpose int

const (
	// forProven is for the Produce frames of a connection that has delivered as
	// much before. So new connections cannot delay a producer that is at work.
	forProven purpose = iota
	forHuge
	forOtherFrames
	forDecoding
	forReplies
	purposes
)

const (
	// unbilledBytes is what each connection may hold outside the budget, so that
	// small requests neither wait nor take a lock.
	unbilledBytes = 32 << 10
	// maxMemoryWait is how long a request waits for memory before its connection closes.
	maxMemoryWait = 30 * time.Second
)

// budget is the memory for requests under way.
type budget struct {
	shares [purposes]share
	// short is signalled when a share has run out.
	short chan struct{}
	// squeeze is closed and replaced to make waiting fetches answer at once.
	squeeze atomic.Pointer[chan struct{}]
}

func newBudget(bytes int64) *budget {
	b := &budget{short: make(chan struct{}, 1)}
	for i := range b.shares {
		b.shares[i].limit, b.shares[i].short = bytes/int64(purposes), b.short
	}
	b.squeeze.Store(new(make(chan struct{})))
	return b
}

// share lends while it has anything left, so that no request is too large for it.
type share struct {
	limit int64
	short chan<- struct{}
	used  atomic.Int64 // Changed under mu.

	mu      sync.Mutex
	waiting []*borrower // In order of rank.
}

type borrower struct {
	bytes, rank int64
	granted     chan struct{}
}

func (s *share) left() int64 { return s.limit - s.used.Load() }

// add takes bytes without waiting or, if they are negative, gives them back.
func (s *share) add(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settle(bytes)
}

func (s *share) settle(bytes int64) {
	for s.used.Add(bytes); len(s.waiting) > 0 && s.left() > 0; s.waiting = s.waiting[1:] {
		s.used.Add(s.waiting[0].bytes)
		close(s.waiting[0].granted)
	}
	if s.left() <= 0 {
		select {
		case s.short <- struct{}{}:
		default:
		}
	}
}

var errNoMemory = errors.New("the memory for requests has been used up for too long")

// take waits its turn. The lowest rank goes first.
func (s *share) take(ctx context.Context, bytes, rank int64) error {
	s.mu.Lock()
	if s.left() > 0 {
		s.settle(bytes)
		s.mu.Unlock()
		return nil
	}
	b := &borrower{bytes, rank, make(chan struct{})}
	at, _ := slices.BinarySearchFunc(s.waiting, rank+1, func(b *borrower, rank int64) int { return cmp.Compare(b.rank, rank) })
	s.waiting = slices.Insert(s.waiting, at, b)
	s.mu.Unlock()
	select {
	case <-b.granted:
		return nil
	case <-ctx.Done():
	case <-time.After(maxMemoryWait):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := slices.Index(s.waiting, b); at >= 0 {
		s.waiting = slices.Delete(s.waiting, at, at+1)
		return errNoMemory
	}
	return nil
}

// debts are what one connection holds.
type debts struct {
	unbilled atomic.Int64
	billed   [purposes]atomic.Int64
}

// loan is memory that a call holds. The zero value holds none.
type loan struct {
	bytes int64
	debt  *atomic.Int64
	share *share // Nil if it is unbilled.
}

func (c *conn) tryUnbilled(bytes int64) (loan, bool) {
	if c.debts.unbilled.Add(bytes) > unbilledBytes {
		c.debts.unbilled.Add(-bytes)
		return loan{}, false
	}
	return loan{bytes: bytes, debt: &c.debts.unbilled}, true
}

// borrow waits for memory that is about to be allocated.
func (c *conn) borrow(p purpose, bytes, rank int64) (loan, error) {
	if l, ok := c.tryUnbilled(bytes); ok {
		return l, nil
	} else if err := c.budget.shares[p].take(c.ctx, bytes, rank); err != nil {
		return loan{}, err
	}
	return c.billed(p, bytes), nil
}

// overdraw counts memory that is in use already.
func (c *conn) overdraw(p purpose, bytes int64) loan {
	if l, ok := c.tryUnbilled(bytes); ok {
		return l
	}
	c.budget.shares[p].add(bytes)
	return c.billed(p, bytes)
}

func (c *conn) billed(p purpose, bytes int64) loan {
	c.debts.billed[p].Add(bytes)
	return loan{bytes, &c.debts.billed[p], &c.budget.shares[p]}
}

// repay may be called again, to no effect.
func (l *loan) repay() {
	if l.debt != nil {
		l.debt.Add(-l.bytes)
	}
	if l.share != nil {
		l.share.add(-l.bytes)
	}
	*l = loan{}
}
