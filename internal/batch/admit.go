package batch

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/fault"
)

// Rules is what a topic demands of the batches produced to it.
type Rules struct {
	MaxBytes      int
	Codec         Codec
	RequireKeys   bool
	LogAppendTime bool
	// How many milliseconds a record's timestamp may lie before or after now.
	MaxBefore, MaxAfter int64
}

// RecordError blames some records for the refusal of their batch.
type RecordError struct {
	Indexes []int32
	error
}

// maxBlamed keeps the reply to a bad batch small.
const maxBlamed = 100

// blame adds a record to e, which may be nil.
func (e *RecordError) blame(index int32, err error) *RecordError {
	if e == nil {
		e = &RecordError{error: err}
	} else if errors.Is(err, kerr.InvalidTimestamp) && !errors.Is(e, kerr.InvalidTimestamp) {
		e.error = err // As in Kafka, it outranks the others.
	}
	e.Indexes = append(e.Indexes, index)
	return e
}

func (e *RecordError) Unwrap() error { return e.error }

// Admit checks the records field of a Produce request, record by record, and
// returns the batch to store. That is the same memory, amended in place,
// unless it had to be rebuilt. The time is in Unix milliseconds.
func (c *Codecs) Admit(records []byte, rules *Rules, now int64) (Batch, error) {
	b, err := checkHeader(records, rules)
	if err != nil {
		return nil, err
	}
	err = c.withPayload(b, func(payload []byte) error {
		maxTimestamp, regular, err := checkRecords(b, payload, rules, now)
		if err != nil {
			return err
		}
		codec := rules.Codec
		if codec == AsProduced {
			codec = b.Codec()
		}
		if !regular {
			if codec == Uncompressed && b.Codec() == Uncompressed {
				return fault.New(kerr.InvalidRecord, "the records' offsets do not count up from zero")
			}
			payload = renumber(b, payload)
		}
		attributes := b.attributes()&^(codecMask|logAppendTimeBit) | byte(codec)
		if rules.LogAppendTime {
			attributes, maxTimestamp = attributes|logAppendTimeBit, now
		}
		if !regular || codec != b.Codec() {
			if b, err = c.compress(slices.Clone(b[:HeaderSize]), codec, payload); err != nil {
				return err
			}
		} else if attributes == b.attributes() && maxTimestamp == b.MaxTimestamp() {
			return nil
		}
		b.setAttributes(attributes)
		b.setInt64(atMaxTimestamp, maxTimestamp)
		return checkSize(b.finish(), rules)
	})
	return b, err
}

// minLegacyLength is the least that the length field held in any format.
const minLegacyLength = 14

func checkHeader(records []byte, rules *Rules) (Batch, error) {
	if len(records) > atMagic && (records[atMagic] > magic || Batch(records).int32(atLength) < minLegacyLength) {
		return nil, fault.New(kerr.CorruptMessage, "the bytes are no record batch")
	} else if len(records) > atMagic && records[atMagic] != magic {
		return nil, fault.New(kerr.InvalidRecord, "message format v%d is not supported, only v2", records[atMagic])
	}
	b, rest, ok := Split(records)
	if _, _, another := Split(rest); !ok || another {
		return nil, fault.New(kerr.InvalidRecord, "a partition's records must be exactly one whole batch")
	}
	count := b.int32(atCount)
	switch {
	case b.BaseOffset() != 0:
		return nil, fault.New(kerr.InvalidRecord, "the base offset is %d, not 0", b.BaseOffset())
	case len(b) > rules.MaxBytes:
		return nil, checkSize(b, rules)
	case !b.IsIntact():
		return nil, fault.New(kerr.CorruptMessage, "the batch fails its checksum")
	case count <= 0 || count-1 != b.int32(atLastOffsetDelta):
		return nil, fault.New(kerr.InvalidRecord, "a count of %d does not fit a last offset delta of %d", count, b.int32(atLastOffsetDelta))
	case b.IsControl():
		return nil, fault.New(kerr.InvalidRecord, "clients may not write control batches")
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return nil, fault.New(kerr.InvalidRecord, "a batch with a producer id needs a sequence number")
	case b.ProducerID() < 0 && b.IsTransactional():
		return nil, fault.New(kerr.InvalidRecord, "a transactional batch needs a producer id")
	}
	return b, nil
}

func checkSize(b Batch, rules *Rules) error {
	if len(b) > rules.MaxBytes {
		return fault.New(kerr.MessageTooLarge, "the batch has %d bytes, and max.message.bytes is %d", len(b), rules.MaxBytes)
	}
	return nil
}

// checkRecords also reports whether the records' offsets count up from zero.
func checkRecords(b Batch, payload []byte, rules *Rules, now int64) (maxTimestamp int64, regular bool, err error) {
	maxTimestamp, regular = -1, true
	r := newRecordReader(b, payload)
	var refusal *RecordError
	for index := int32(0); r.next() && (refusal == nil || len(refusal.Indexes) < maxBlamed); index++ {
		if r.Key == nil && rules.RequireKeys {
			refusal = refusal.blame(index, fault.New(kerr.InvalidRecord, "a compacted topic takes no record without a key"))
		} else if !rules.LogAppendTime && r.Timestamp != -1 && (now-r.Timestamp > rules.MaxBefore || r.Timestamp-now > rules.MaxAfter) {
			refusal = refusal.blame(index, fault.New(kerr.InvalidTimestamp,
				"timestamp %d is further from the broker's time %d than the topic allows", r.Timestamp, now))
		}
		maxTimestamp = max(maxTimestamp, r.Timestamp)
		regular = regular && r.Offset == int64(index)
	}
	if refusal != nil {
		return 0, false, refusal
	}
	return maxTimestamp, regular, r.err()
}

func renumber(b Batch, payload []byte) []byte {
	renumbered := make([]byte, 0, len(payload))
	r := newRecordReader(b, payload)
	for offset := int64(0); r.next(); offset++ {
		r.Offset = offset
		renumbered = appendRecord(renumbered, b, &r.Record)
	}
	return renumbered
}
