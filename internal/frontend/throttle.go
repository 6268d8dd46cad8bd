package frontend

import (
	"maps"
	"math"
	"sync"
	"time"

	"github.com/troupe-broker/troupe/partitions/controller"
)

// burst is how much unused quota a client can save up.
const burst = time.Second

// meters measure clients against their quotas, as token buckets do.
type meters struct {
	mu sync.Mutex
	// paidUntil is when each will have earned the bytes that it has had.
	paidUntil map[meterKey]time.Time
	sweepAt   int
}

// meterKey has the limit in it, so that a new one does not inherit a debt.
type meterKey struct {
	rate   string
	limit  int64
	shared controller.QuotaEntity
}

// charge returns how long the client must pause to keep to its limit.
func (m *meters) charge(key meterKey, bytes int, now time.Time) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	earliest := now.Add(-burst)
	if len(m.paidUntil) >= m.sweepAt {
		maps.DeleteFunc(m.paidUntil, func(_ meterKey, paid time.Time) bool { return paid.Before(earliest) })
		m.sweepAt = 2*len(m.paidUntil) + 1000
	}
	paid := m.paidUntil[key]
	if paid.Before(earliest) {
		paid = earliest
	}
	paid = paid.Add(time.Duration(bytes) * time.Second / time.Duration(key.limit))
	m.paidUntil[key] = paid
	return max(paid.Sub(now), 0)
}

// quota's limit is zero if the client has none.
func (c *call) quota(rate string) (key meterKey) {
	if image := c.node.Image(); len(image.Quotas) > 0 && !c.identity.Owner {
		key.rate = rate
		key.limit, key.shared = image.Quota(rate, c.identity.User(), c.client.ID)
	}
	return key
}

// throttle counts bytes against a quota. As in Kafka, the reply says how long to
// pause, and for that long the connection is not read, in case the client does not.
func (c *call) throttle(key meterKey, bytes int) {
	if key.limit > 0 {
		c.throttleMillis = int32(min(c.meters.charge(key, bytes, time.Now()).Milliseconds(), math.MaxInt32))
	}
}

func (c *call) pause() {
	if c.throttleMillis > 0 {
		select {
		case <-time.After(min(time.Duration(c.throttleMillis)*time.Millisecond, c.node.Settings.IdleTimeout)):
		case <-c.Server.ctx.Done():
		}
	}
}
