package actors

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/storage"
)

// damageFound tells a replica that a read has failed from an offset on.
type damageFound struct{ from int64 }

// ReportDamage has the replica step down and be repaired from a healthy one, if
// there is one.
func (r *Replica) ReportDamage(damage *storage.DamageError) {
	if r.damageReports.admits() {
		r.node.Logger.Error("a replica is damaged", "topic", r.Topic, "partition", r.ID.Partition, "error", damage)
		r.offer(&damageFound{damage.From})
	}
}

// Writable fails, with a retriable error, while the disk is too full for clients' records.
func (r *Replica) Writable() error {
	if err := r.node.Store.Writable(); err != nil {
		_ = r.checkRoom() // The client's answer is the same either way.
		return fault.New(kerr.KafkaStorageError, "%v", err)
	}
	return nil
}

// checkRoom refuses a write that would fail, and so restart the replica under its
// readers. It also offers the partition to a node that may have room.
func (r *Replica) checkRoom() error {
	err := r.node.Store.Appendable()
	if err == nil {
		return nil
	} else if r.fullReports.admits() {
		r.resign()
	}
	return fault.New(kerr.KafkaStorageError, "%v", err)
}

// muffler admits one event in each quiet period.
type muffler struct{ lastNanos atomic.Int64 }

func (m *muffler) admits() bool {
	const quietPeriod = 5 * time.Second
	now, last := time.Now().UnixNano(), m.lastNanos.Load()
	return now-last > int64(quietPeriod) && m.lastNanos.CompareAndSwap(last, now)
}
