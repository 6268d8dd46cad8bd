package partitions

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/troupe-broker/troupe/internal/batch"
)

// Ledger is all that is derived from a log: its leaders, producers and
// transactions. The same Apply builds it on a leader, on a follower and from
// storage. It cannot go back; after a truncation it is built again.
type Ledger struct {
	end       int64
	epochs    Epochs
	producers map[int64]*Producer
	unstable  []unstable // In order of first offset.
	aborted   Aborted

	// committed is a high watermark that the replica once knew.
	committed int64
	// damagedFrom is the first offset that could not be read, or noOffset.
	damagedFrom int64
}

// NewLedger describes an empty log that starts at the given offset.
func NewLedger(start int64) *Ledger {
	return &Ledger{end: start, committed: start, damagedFrom: noOffset, producers: make(map[int64]*Producer)}
}

// End is the offset after the last batch applied.
func (l *Ledger) End() int64 { return l.end }

// Apply takes in the log's next batch. It checks nothing: the leader has.
func (l *Ledger) Apply(b batch.Batch, now time.Time) {
	l.end = b.End()
	if b.LeaderEpoch() > l.epochs.last() {
		l.epochs = append(l.epochs, EpochStart{b.LeaderEpoch(), b.BaseOffset()})
	}
	if b.ProducerID() < 0 {
		return
	}
	p := l.producers[b.ProducerID()]
	if p == nil {
		p = &Producer{ID: b.ProducerID(), CoordinatorEpoch: NoEpoch, TxnStart: noOffset}
		l.producers[p.ID] = p
	}
	p.Last, p.Seen = b.BaseOffset(), now.UnixMilli()
	p.record(b)
	if marker, ok := b.Marker(); ok {
		if p.CoordinatorEpoch = marker.CoordinatorEpoch; p.inTransaction() {
			l.endTransaction(p, b.BaseOffset(), marker.Commit)
		}
	} else if b.IsTransactional() && !b.IsControl() && !p.inTransaction() {
		l.beginTransaction(p, b.BaseOffset())
	}
}

// Skip passes over offsets for which there is no batch to apply.
func (l *Ledger) Skip(to int64) { l.end = to }

// NoteDamage records that the log cannot be read at an offset.
func (l *Ledger) NoteDamage(offset int64) {
	if l.damagedFrom == noOffset || offset < l.damagedFrom {
		l.damagedFrom = offset
	}
}

// Producers lists the producers in order of id.
func (l *Ledger) Producers() []Producer {
	list := make([]Producer, 0, len(l.producers))
	for _, p := range l.producers {
		list = append(list, *p)
	}
	slices.SortFunc(list, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return list
}

// forget drops idle producers, and what lies wholly below the log's start.
func (l *Ledger) forget(idleSince time.Time, start int64) {
	maps.DeleteFunc(l.producers, func(_ int64, p *Producer) bool {
		return p.Seen <= idleSince.UnixMilli() && !p.inTransaction()
	})
	l.aborted = l.aborted.since(start)
	if l.damagedFrom < start {
		l.damagedFrom = noOffset
	}
}

// before is the ledger for a log that starts empty at the given offset. Once
// the batches from there on are applied, it knows what this one does.
func (l *Ledger) before(start int64) *Ledger {
	earlier := NewLedger(start)
	earlier.epochs = slices.Clip(l.epochs[:l.epochs.firstAfter(start-1)])
	for _, p := range l.Producers() {
		p.rollBack(start)
		earlier.producers[p.ID] = &p
	}
	for _, txn := range l.unstable {
		if p := earlier.producers[txn.ProducerID]; p != nil && txn.First < start && txn.Marker >= start {
			earlier.beginTransaction(p, txn.First)
		}
	}
	return earlier
}
