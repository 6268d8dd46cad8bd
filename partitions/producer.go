package partitions

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/fault"
)

// maxInFlight is how many batches an idempotent producer may have unanswered,
// and so how many it might send again.
const maxInFlight = 5

// MaxProducers limits the producers that one partition remembers.
const MaxProducers = 500_000

const (
	noOffset     int64 = -1
	unknownEpoch int16 = -1
)

// Producer is what a partition remembers of one idempotent producer.
type Producer struct {
	ID               int64
	Epoch            int16
	CoordinatorEpoch int32
	// TxnStart is the first offset of its open transaction, or -1.
	TxnStart int64
	// Last is the offset of its last batch or marker.
	Last int64
	// Seen is when it last wrote, by this replica's clock, in Unix milliseconds.
	// Records' own timestamps would expire a producer that imports old data.
	Seen int64

	Count  uint8
	Recent [maxInFlight]Written // The first Count are used, oldest first.
}

// Written is one batch of a Producer.
type Written struct {
	FirstSequence, LastSequence int32
	Base, End                   int64
	Timestamp                   int64
}

// LastSequence is the number of its last record in this epoch, or -1.
func (p *Producer) LastSequence() int32 {
	if p.Count == 0 {
		return -1
	}
	return p.Recent[p.Count-1].LastSequence
}

func (p *Producer) inTransaction() bool { return p != nil && p.TxnStart != noOffset }

// rollBack forgets what the producer wrote from an offset on, which may yet be
// truncated. If its epoch may have begun there, nothing is known of it.
func (p *Producer) rollBack(start int64) {
	for p.Count > 0 && p.Recent[p.Count-1].End > start {
		p.Count--
		if first := p.Recent[0].FirstSequence; p.Count == 0 && first > 0 {
			// The batch before is forgotten, all but where it ended.
			p.Recent[0], p.Count = Written{FirstSequence: math.MinInt32, LastSequence: first - 1}, 1
		}
	}
	if p.Count == 0 && p.Last >= start {
		p.Epoch = unknownEpoch
	}
	p.TxnStart = noOffset
}

func (p *Producer) record(b batch.Batch) {
	if b.ProducerEpoch() != p.Epoch {
		p.Epoch, p.Count = b.ProducerEpoch(), 0
	}
	if b.BaseSequence() < 0 { // Markers and coordinators' records are not numbered.
		return
	}
	if p.Count == maxInFlight {
		p.Count = uint8(copy(p.Recent[:], p.Recent[1:]))
	}
	p.Recent[p.Count] = Written{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.End(), b.MaxTimestamp()}
	p.Count++
}

// original finds the batch of which b is a repeat. The producer may be nil.
func (p *Producer) original(b batch.Batch) (Written, bool) {
	if p != nil && p.Epoch == b.ProducerEpoch() {
		for _, w := range p.Recent[:p.Count] {
			if w.FirstSequence == b.BaseSequence() && w.LastSequence == b.LastSequence() {
				return w, true
			}
		}
	}
	return Written{}, false
}

// checkRecords says whether b may follow what the producer has written. An
// unknown one, which is nil, may have expired, so it can go on from any
// sequence number unless mustBeNew says that it cannot have.
func (p *Producer) checkRecords(b batch.Batch, mustBeNew bool) error {
	if err := p.checkEpoch(b); err != nil {
		return err
	}
	if p.inTransaction() && !b.IsTransactional() {
		return fault.New(kerr.InvalidTxnState, "producer %d has a transaction open, and the batch is not part of it", p.ID)
	}
	if b.BaseSequence() < 0 || p == nil && !mustBeNew || p != nil && p.Epoch == unknownEpoch {
		return nil
	}
	var expected int32
	if p != nil && p.Epoch == b.ProducerEpoch() {
		expected = batch.SequenceAfter(p.LastSequence(), 1)
	}
	if b.BaseSequence() != expected {
		return fault.New(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d, and %d is next", b.ProducerID(), b.BaseSequence(), expected)
	}
	return nil
}

// checkMarker says whether b may end the producer's transaction. Where every
// transaction has its own epoch, a marker that does not raise it is a late one
// from the transaction before.
func (p *Producer) checkMarker(b batch.Batch, epochPerTxn bool) error {
	if err := p.checkEpoch(b); err != nil || p == nil {
		return err
	}
	if epochPerTxn && p.inTransaction() && b.ProducerEpoch() == p.Epoch && p.Epoch < math.MaxInt16 {
		return fault.New(kerr.InvalidProducerEpoch, "the marker does not raise producer %d above epoch %d", p.ID, p.Epoch)
	}
	if marker, _ := b.Marker(); marker.CoordinatorEpoch < p.CoordinatorEpoch {
		return fault.New(kerr.TransactionCoordinatorFenced, "coordinator epoch %d has been replaced by %d", marker.CoordinatorEpoch, p.CoordinatorEpoch)
	}
	return nil
}

func (p *Producer) checkEpoch(b batch.Batch) error {
	if p != nil && b.ProducerEpoch() < p.Epoch {
		return fault.New(kerr.InvalidProducerEpoch, "producer %d is at epoch %d, not %d", p.ID, p.Epoch, b.ProducerEpoch())
	}
	return nil
}
