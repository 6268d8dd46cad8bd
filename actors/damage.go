package actors

import (
	"time"

	"github.com/troupe-broker/troupe/storage"
)

// damageFound tells a replica that a read has failed from an offset on.
type damageFound struct{ from int64 }

// ReportDamage has the replica step down and be repaired from a healthy one, if
// there is one. A reader that keeps meeting the same damage is heard now and then.
func (r *Replica) ReportDamage(damage *storage.DamageError) {
	const quietPeriod = 5 * time.Second
	now, last := time.Now().UnixNano(), r.damageReported.Load()
	if now-last > int64(quietPeriod) && r.damageReported.CompareAndSwap(last, now) {
		r.node.Logger.Error("a replica is damaged", "topic", r.Topic, "partition", r.ID.Partition, "error", damage)
		r.offer(&damageFound{damage.From})
	}
}
