package frontend

import (
	"sync/atomic"
	"time"
)

const (
	// stallPatience is how long a client may keep others waiting for memory by
	// not sending its request or not taking its reply.
	stallPatience = time.Second
	// slowestReader, in bytes a second, adds to that for a large reply.
	slowestReader = 8 << 20
)

// stall times a wait for the client.
type stall struct {
	// since is in Unix nanoseconds, and zero while the client is not waited for.
	since atomic.Int64
}

func (s *stall) begin(at time.Time) { s.since.Store(at.UnixNano()) }
func (s *stall) end()               { s.since.Store(0) }

func (s *stall) beganBefore(t time.Time) bool {
	since := s.since.Load()
	return since != 0 && since < t.UnixNano()
}

// evictStalled takes memory back whenever a share has run out, from the clients
// that hold some of it and do nothing. While there is enough, it does not run.
func (s *Server) evictStalled() {
	const interval = 50 * time.Millisecond
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.budget.short:
		}
		for short := true; short && s.ctx.Err() == nil; {
			time.Sleep(interval)
			short = false
			for p := range purposes {
				if s.budget.shares[p].left() <= 0 {
					short = true
					s.evictFrom(p)
				}
			}
		}
	}
}

func (s *Server) evictFrom(p purpose) {
	patience := stallPatience
	if p == forReplies {
		close(*s.budget.squeeze.Swap(new(make(chan struct{}))))
		if share := &s.budget.shares[p]; share.left() < -share.limit { // Most replies cannot be made to wait.
			patience /= 10
		}
	}
	cutoff := time.Now().Add(-patience)
	s.eachConn(func(c *conn) {
		if c.debts.billed[p].Load() > 0 && c.listener != InProcess && (c.reading.beganBefore(cutoff) || c.writing.beganBefore(cutoff)) {
			if c.close(); s.lastEviction.due() {
				s.node.Logger.Warn("closed a stalled connection, since others need its memory", "client", c.address)
			}
		}
	})
}
