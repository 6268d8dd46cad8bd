package batch

import "encoding/binary"

// Producer identifies the writer of a transactional batch.
type Producer struct {
	ID    int64
	Epoch int16
}

// Builder assembles an uncompressed batch that the broker itself writes.
type Builder struct {
	batch Batch
}

// NewBuilder starts a batch whose records all have the given timestamp. It is
// part of txn's transaction unless txn is nil.
func NewBuilder(timestamp int64, txn *Producer) Builder {
	b := make(Batch, HeaderSize, 256)
	b[atMagic] = magic
	b.setInt64(atBaseTimestamp, timestamp)
	b.setInt64(atMaxTimestamp, timestamp)
	b.setInt32(atBaseSequence, -1)
	producer := Producer{-1, -1}
	if txn != nil {
		producer = *txn
		b.setAttributes(transactionalBit)
	}
	b.setInt64(atProducerID, producer.ID)
	binary.BigEndian.PutUint16(b[atProducerEpoch:], uint16(producer.Epoch))
	return Builder{b}
}

// Add appends a record.
func (w *Builder) Add(key, value []byte) {
	count := w.batch.int32(atCount)
	record := Record{Offset: int64(count), Timestamp: w.batch.MaxTimestamp(), Key: key, Value: value}
	w.batch = appendRecord(w.batch, w.batch, &record)
	w.batch.setInt32(atLastOffsetDelta, count)
	w.batch.setInt32(atCount, count+1)
}

// Size is how many bytes the batch has so far.
func (w *Builder) Size() int { return len(w.batch) }

// Batch finishes the batch, which must have a record.
func (w *Builder) Batch() Batch { return w.batch.finish() }

// Marker is the outcome of a transaction, as each of its partitions records it.
type Marker struct {
	Commit           bool
	CoordinatorEpoch int32
}

// NewMarker builds the control batch that ends a producer's transaction.
func NewMarker(timestamp int64, producer Producer, m Marker) Batch {
	key := []byte{0, 0, 0, 0} // Version, then type.
	if m.Commit {
		key[3] = 1
	}
	w := NewBuilder(timestamp, &producer)
	w.batch.setAttributes(transactionalBit | controlBit)
	w.Add(key, binary.BigEndian.AppendUint32([]byte{0, 0}, uint32(m.CoordinatorEpoch)))
	return w.Batch()
}

// Marker decodes a control batch. It fails for any other.
func (b Batch) Marker() (m Marker, ok bool) {
	if !b.IsControl() {
		return m, false
	}
	r := newRecordReader(b, b[HeaderSize:])
	if !r.next() || len(r.Key) < 4 || len(r.Value) < 6 {
		return m, false
	}
	return Marker{Commit: r.Key[3] == 1, CoordinatorEpoch: int32(binary.BigEndian.Uint32(r.Value[2:]))}, true
}
