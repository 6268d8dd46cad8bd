package transactions

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

const (
	// maxDuePerTick keeps a step's write small when many ids fall due together,
	// as after an outage. The rest stay due for the next Tick.
	maxDuePerTick = 256
	// producerIDRetry is how long a timeout waits when it lacks a producer id.
	producerIDRetry = 50 * time.Millisecond
)

// Deadline is when Tick next has work, or the zero time for never.
func (c *Coordinator) Deadline() time.Time {
	ids, calls := c.deadlines.Next(), c.parked.timers.Next()
	if ids.IsZero() || !calls.IsZero() && calls.Before(ids) {
		return calls
	}
	return ids
}

// Tick refuses calls that have waited too long, aborts transactions that have
// timed out and forgets idle ids.
func (c *Coordinator) Tick(now time.Time, out *coordinator.Effects) {
	for _, call := range c.parked.takeOverdue(now) {
		out.Reply(call.Ticket, Refuse(call.Request, kerr.ConcurrentTransactions.Code))
	}
	for range maxDuePerTick {
		id, ok := c.deadlines.PopDue(now)
		if !ok {
			return
		}
		c.expire(step{now, out}, c.transactions[id])
	}
}

func (c *Coordinator) expire(s step, txn transaction) {
	if txn.state != ongoing {
		c.emit(s, coordinator.Record{Key: encodeKey(txn.id)})
		return
	}
	// Nobody has taken the id over, so its producer may come back for the new epoch.
	if c.fence(s, txn, txn.producer) != nil {
		c.deadlines.Set(txn.id, s.now.Add(producerIDRetry))
	}
}
