// Package batch reads, checks and builds Kafka record batches (magic 2).
// A batch is stored, replicated and served as the bytes it arrived in.
package batch

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
)

// Where each header field begins.
const (
	atBaseOffset      = 0
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atCRC             = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atBaseTimestamp   = 27
	atMaxTimestamp    = 35
	atProducerID      = 43
	atProducerEpoch   = 51
	atBaseSequence    = 53
	atCount           = 57

	// HeaderSize is the size of a batch with no records.
	HeaderSize = 61
	magic      = 2
)

// Attribute bits.
const (
	codecMask        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	horizonBit       = 0x40
)

// Batch is one whole record batch, at least HeaderSize long.
type Batch []byte

// Split cuts the first batch off a run of batches. It fails if the run does
// not begin with a whole one.
func Split(run []byte) (first Batch, rest []byte, ok bool) {
	if len(run) < HeaderSize {
		return nil, nil, false
	}
	size := atLeaderEpoch + int64(Batch(run).int32(atLength))
	if size < HeaderSize || size > int64(len(run)) {
		return nil, nil, false
	}
	return Batch(run[:size:size]), run[size:], true
}

// All yields the whole batches at the start of run.
func All(run []byte) iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		for {
			b, rest, ok := Split(run)
			if !ok || !yield(b) {
				return
			}
			run = rest
		}
	}
}

// BaseOffset is the offset of the first record.
func (b Batch) BaseOffset() int64 { return b.int64(atBaseOffset) }

// LastOffset is the offset of the last record.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.int32(atLastOffsetDelta)) }

// End is the offset that follows the batch.
func (b Batch) End() int64 { return b.LastOffset() + 1 }

// LeaderEpoch is the epoch of the leader that gave the batch its offsets.
func (b Batch) LeaderEpoch() int32 { return b.int32(atLeaderEpoch) }

// MaxTimestamp is the greatest timestamp of any record, in Unix milliseconds.
func (b Batch) MaxTimestamp() int64 { return b.int64(atMaxTimestamp) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64(atProducerID) }

// ProducerEpoch is the incarnation of the producer.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[atProducerEpoch:])) }

// BaseSequence is the producer's number for the first record.
func (b Batch) BaseSequence() int32 { return b.int32(atBaseSequence) }

// LastSequence is the producer's number for the last record.
func (b Batch) LastSequence() int32 {
	return SequenceAfter(b.BaseSequence(), b.int32(atLastOffsetDelta))
}

// SequenceAfter counts n on from a sequence number. Zero follows the greatest.
func SequenceAfter(sequence, n int32) int32 { return (sequence + n) & math.MaxInt32 }

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecMask) }

// IsTransactional reports whether the batch is part of a transaction.
func (b Batch) IsTransactional() bool { return b.attributes()&transactionalBit != 0 }

// IsControl reports whether the batch is a transaction marker.
func (b Batch) IsControl() bool { return b.attributes()&controlBit != 0 }

// HasLogAppendTime reports whether MaxTimestamp is the broker's time, and
// stands for every record.
func (b Batch) HasLogAppendTime() bool { return b.attributes()&logAppendTimeBit != 0 }

// Count is the number of records, which compaction may bring down to none.
func (b Batch) Count() int32 { return b.int32(atCount) }

// Stamp gives the batch its place in a log. The checksum covers neither field.
func (b Batch) Stamp(baseOffset int64, leaderEpoch int32) {
	b.setInt64(atBaseOffset, baseOffset)
	b.setInt32(atLeaderEpoch, leaderEpoch)
}

// String describes the batch's header.
func (b Batch) String() string {
	text := fmt.Sprintf("%d-%d: epoch %d, %d records, %d bytes, %v", b.BaseOffset(), b.LastOffset(), b.LeaderEpoch(), b.Count(), len(b), b.Codec())
	if b.ProducerID() >= 0 {
		text += fmt.Sprintf(", producer %d at epoch %d, sequence %d", b.ProducerID(), b.ProducerEpoch(), b.BaseSequence())
	}
	switch marker, isMarker := b.Marker(); {
	case isMarker && marker.Commit:
		text += ", commit marker"
	case isMarker:
		text += ", abort marker"
	case b.IsTransactional():
		text += ", transactional"
	}
	return text
}

// IsIntact reports whether the checksum holds.
func (b Batch) IsIntact() bool { return b.int32(atCRC) == b.checksum() }

func (b Batch) checksum() int32 {
	return int32(crc32.Checksum(b[atAttributes:], crc32.MakeTable(crc32.Castagnoli)))
}

// finish makes the length and the checksum agree with the content.
func (b Batch) finish() Batch {
	b.setInt32(atLength, int32(len(b)-atLeaderEpoch))
	b.setInt32(atCRC, b.checksum())
	return b
}

func (b Batch) attributes() byte         { return b[atAttributes+1] }
func (b Batch) setAttributes(bits byte)  { b[atAttributes+1] = bits }
func (b Batch) int32(at int) int32       { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64(at int) int64       { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) setInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) setInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
