package partitions

import (
	"time"

	"github.com/troupe-broker/troupe/internal/batch"
)

// checking holds a producer's batches, in order, while its coordinator is asked
// whether the first belongs to an open transaction. Without that, a batch that
// came after its transaction's marker would open one that nobody ever ends.
type checking struct {
	ticket uint64
	held   []*Produce
	// outdated is set if a marker came meanwhile: the answer may be about the
	// transaction that it ended.
	outdated bool
}

// holdForCheck reports whether p must wait for a Check.
func (r *Replica) holdForCheck(p *Produce, out *Effects) bool {
	b, l := p.Batch, r.leader
	if c := l.checking[b.ProducerID()]; c != nil && !b.IsControl() {
		c.held = append(c.held, p)
		return true
	}
	if p.TransactionalID == "" || !b.IsTransactional() {
		return false
	}
	producer := r.ledger.producers[b.ProducerID()]
	if _, repeated := producer.original(b); repeated || producer.inTransaction() && producer.Epoch == b.ProducerEpoch() {
		return false
	}
	if l.checking == nil {
		l.checking = make(map[int64]*checking)
	}
	r.checks++
	l.checking[b.ProducerID()] = &checking{ticket: r.checks, held: []*Produce{p}}
	out.Checks = append(out.Checks, Check{r.checks, p.TransactionalID, batch.Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch()}, p.EpochPerTxn})
	return true
}

// Checked reports a coordinator's answer: nil, or the error for the producer.
func (r *Replica) Checked(now time.Time, check Check, err error, out *Effects) {
	if r.leader == nil {
		return
	}
	c := r.leader.checking[check.Producer.ID]
	if c == nil || c.ticket != check.Ticket {
		return
	}
	delete(r.leader.checking, check.Producer.ID)
	switch first := c.held[0]; {
	case err != nil:
		out.refuse(first.Caller, err)
	case c.outdated:
		r.Produce(now, first, out)
	default:
		r.admit(now, first, out)
	}
	for _, p := range c.held[1:] {
		r.Produce(now, p, out)
	}
}

func (l *leader) noteMarker(marker batch.Batch, epochPerTxn bool) {
	// Where a marker raises the epoch, that alone refuses a late batch.
	if c := l.checking[marker.ProducerID()]; c != nil && !epochPerTxn {
		c.outdated = true
	}
}
