package wire

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Bits of a batch's attributes.
const (
	CodecMask        = 0b111
	LogAppendTimeBit = 1 << 3
	TransactionalBit = 1 << 4
	ControlBit       = 1 << 5
)

// Positions in an encoded batch.
const (
	lengthEnd = 12 // The length counts the bytes from here on.
	crcStart  = 17
	crcEnd    = 21 // The CRC covers the bytes from here on.
)

// Codec is a compression type, numbered as in a batch's attributes.
type Codec int16

// Kafka's codecs.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// Codecs returns every codec, None included.
func Codecs() []Codec { return []Codec{None, Gzip, Snappy, LZ4, Zstd} }

// String returns the name that a producer's compression.type takes.
func (c Codec) String() string { return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c] }

// Franz returns the codec in franz-go's terms.
func (c Codec) Franz() kgo.CompressionCodec {
	return [...]kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}[c]
}

// Compress returns plain in this codec; snappy is raw, not framed.
func (c Codec) Compress(plain []byte) []byte {
	if c == None {
		return plain
	}
	compressor, err := kgo.DefaultCompressor(c.Franz())
	if err != nil {
		panic(err) // Only an unknown codec is refused.
	}
	compressed, _ := compressor.Compress(new(bytes.Buffer), plain)
	return compressed
}

// A Record has absolute positions, where the format has deltas. In a batch yet
// to be produced, Offset counts from the batch's start.
type Record struct {
	Offset    int64
	Timestamp int64
	// Nil is null, which differs from empty.
	Key, Value []byte
	Headers    []kmsg.Header
}

// A Batch is a record batch with its header open to tampering. Only the length
// and the CRC are derived, by Bytes.
type Batch kmsg.RecordBatch

// Values returns a plain batch with one keyless record for each value, dated now.
func Values(values ...string) Batch {
	records, now := make([]Record, len(values)), time.Now().UnixMilli()
	for i, value := range values {
		records[i] = Record{Timestamp: now, Value: []byte(value)}
	}
	return NewBatch(records...)
}

// Timestamps returns a plain batch with one record for each timestamp.
func Timestamps(timestamps ...int64) Batch {
	records := make([]Record, len(timestamps))
	for i, timestamp := range timestamps {
		records[i] = Record{Timestamp: timestamp, Value: []byte("dated")}
	}
	return NewBatch(records...)
}

// NewBatch returns a valid, uncompressed batch with no producer id. It numbers
// the records itself.
func NewBatch(records ...Record) Batch {
	b := Batch{
		Magic: 2, PartitionLeaderEpoch: -1,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		LastOffsetDelta: -1, FirstTimestamp: -1, MaxTimestamp: -1,
	}
	for i, r := range records {
		r.Offset = int64(i)
		b = b.Append(r)
	}
	return b
}

// Append adds r to an uncompressed batch at r.Offset, be that the next or not.
func (b Batch) Append(r Record) Batch {
	if b.NumRecords == 0 {
		b.FirstTimestamp = r.Timestamp
	}
	b.NumRecords++
	b.LastOffsetDelta++
	b.MaxTimestamp = max(b.MaxTimestamp, r.Timestamp)

	record := kmsg.Record{
		TimestampDelta64: r.Timestamp - b.FirstTimestamp, OffsetDelta: int32(r.Offset),
		Key: r.Key, Value: r.Value, Headers: r.Headers,
	}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // Less the one byte of a zero length.
	b.Records = record.AppendTo(bytes.Clone(b.Records))
	return b
}

// Compressed returns an uncompressed batch with its records compressed.
func (b Batch) Compressed(codec Codec) Batch {
	b.Attributes |= int16(codec)
	b.Records = codec.Compress(b.Records)
	return b
}

// XerialSnappy is Compressed(Snappy) in the framing that Java clients use, with
// the records split over two blocks.
func (b Batch) XerialSnappy() Batch {
	framed := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
	half := len(b.Records) / 2
	for _, plain := range [][]byte{b.Records[:half], b.Records[half:]} {
		block := Snappy.Compress(plain)
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(block))), block...)
	}
	b.Attributes |= int16(Snappy)
	b.Records = framed
	return b
}

// A Producer is the identity that an idempotent producer writes under.
type Producer struct {
	ID    int64
	Epoch int16
}

// Bumped returns the producer with its epoch raised, as a client does unasked.
func (p Producer) Bumped(by int16) Producer { return Producer{p.ID, p.Epoch + by} }

// From returns the batch as written by p, starting at the given sequence.
func (b Batch) From(p Producer, sequence int32) Batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.ID, p.Epoch, sequence
	return b
}

// LastSequence is the highest sequence number; 0 follows it.
const LastSequence = math.MaxInt32

// Edited returns a copy of the batch that edit has changed.
func (b Batch) Edited(edit func(*Batch)) Batch {
	b.Records = bytes.Clone(b.Records)
	edit(&b)
	return b
}

// Codec returns the codec that the attributes name.
func (b Batch) Codec() Codec { return Codec(b.Attributes & CodecMask) }

// Bytes encodes the batch with a true length and CRC, whatever else is wrong.
func (b Batch) Bytes() []byte {
	raw := (*kmsg.RecordBatch)(&b).AppendTo(nil)
	binary.BigEndian.PutUint32(raw[lengthEnd-4:], uint32(len(raw)-lengthEnd))
	binary.BigEndian.PutUint32(raw[crcStart:], crc32.Checksum(raw[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

// Corrupted is Bytes with one bit of the last record flipped.
func (b Batch) Corrupted() []byte {
	raw := b.Bytes()
	raw[len(raw)-2] ^= 1
	return raw
}
