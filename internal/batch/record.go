package batch

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/fault"
)

// Record is one record of a batch. Its slices are valid only during the call
// that it is passed to.
type Record struct {
	Offset     int64
	Timestamp  int64
	Key, Value []byte // Nil is null, which differs from empty.
	headers    []byte // As encoded, with their count.
}

// Header is the value of the last header with a name, or nil if there is none.
func (r *Record) Header(name string) (value []byte) {
	headers := recordReader{payload: r.headers}
	for count := headers.varint(); count > 0 && !headers.malformed; count-- {
		if key, v := headers.bytes(), headers.bytes(); string(key) == name {
			value = v
		}
	}
	return value
}

// Walk calls visit with each record of a stored batch until it returns false.
func (c *Codecs) Walk(b Batch, visit func(*Record) bool) error {
	return c.withPayload(b, func(payload []byte) error {
		records := newRecordReader(b, payload)
		for records.next() {
			if b.HasLogAppendTime() {
				records.Timestamp = b.MaxTimestamp()
			}
			if !visit(&records.Record) {
				return nil
			}
		}
		return records.err()
	})
}

// recordReader steps through uncompressed records. It runs once for every
// record produced, so it neither allocates nor copies.
type recordReader struct {
	Record
	payload              []byte
	at                   int
	left                 int32
	baseOffset, baseTime int64
	malformed            bool
}

func newRecordReader(b Batch, payload []byte) recordReader {
	return recordReader{
		payload:    payload,
		left:       b.int32(atCount),
		baseOffset: b.BaseOffset(),
		baseTime:   b.int64(atBaseTimestamp),
	}
}

func (r *recordReader) next() bool {
	if r.left <= 0 {
		return false
	}
	size := r.varint()
	start := r.at
	r.at++ // Attributes, which no record uses.
	r.Timestamp = r.baseTime + r.varint()
	r.Offset = r.baseOffset + r.varint()
	r.Key = r.bytes()
	r.Value = r.bytes()
	headersAt := r.at
	headers := r.varint()
	for ; headers > 0 && !r.malformed; headers-- {
		if name := r.bytes(); name == nil {
			r.malformed = true
		}
		r.bytes()
	}
	if r.malformed || headers < 0 || int64(r.at-start) != size {
		r.malformed = true
		return false
	}
	r.headers = r.payload[headersAt:r.at]
	r.left--
	return true
}

// err reports why next returned false, unless the batch simply ended.
func (r *recordReader) err() error {
	switch {
	case r.malformed:
		return fault.New(kerr.InvalidRecord, "a record is malformed or missing")
	case r.at != len(r.payload):
		return fault.New(kerr.InvalidRecord, "the batch holds more than its count of records")
	}
	return nil
}

func (r *recordReader) varint() int64 {
	var value uint64
	for shift := 0; shift < 64 && r.at < len(r.payload); shift += 7 {
		b := r.payload[r.at]
		r.at++
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return int64(value>>1) ^ -int64(value&1)
		}
	}
	r.malformed = true
	return 0
}

func (r *recordReader) bytes() []byte {
	size := r.varint()
	if size < 0 {
		return nil
	}
	if size > int64(len(r.payload)-r.at) {
		r.malformed = true
		return nil
	}
	r.at += int(size)
	return r.payload[r.at-int(size) : r.at]
}

// appendRecord encodes r as a member of the batch with the given header.
func appendRecord(dst []byte, header Batch, r *Record) []byte {
	var scratch [1 + 3*binary.MaxVarintLen64]byte
	front := binary.AppendVarint(scratch[:1], r.Timestamp-header.int64(atBaseTimestamp))
	front = binary.AppendVarint(front, r.Offset-header.BaseOffset())
	front = appendLength(front, r.Key)
	valueLength := appendLength(make([]byte, 0, binary.MaxVarintLen64), r.Value)
	headers := r.headers
	if headers == nil {
		headers = []byte{0}
	}
	dst = binary.AppendVarint(dst, int64(len(front)+len(r.Key)+len(valueLength)+len(r.Value)+len(headers)))
	for _, part := range [...][]byte{front, r.Key, valueLength, r.Value, headers} {
		dst = append(dst, part...)
	}
	return dst
}

func appendLength(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return binary.AppendVarint(dst, int64(len(field)))
}
