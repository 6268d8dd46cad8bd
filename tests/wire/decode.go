package wire

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// DecodeBatches splits fetched bytes into batches and checks each one's CRC. It
// drops a cut-off last batch, which a broker may send at a byte limit.
func DecodeBatches(t testing.TB, raw []byte) []Batch {
	t.Helper()
	var batches []Batch
	for len(raw) >= lengthEnd {
		size := lengthEnd + int(binary.BigEndian.Uint32(raw[lengthEnd-4:]))
		if size > len(raw) {
			break
		}
		var b Batch
		Check(t, (*kmsg.RecordBatch)(&b).ReadFrom(raw[:size]))
		if !bytes.Equal(b.Bytes(), raw[:size]) {
			t.Fatalf("the batch at offset %d has a wrong CRC", b.FirstOffset)
		}
		batches, raw = append(batches, b), raw[size:]
	}
	return batches
}

// DecodeRecords returns the batches' records as a consumer sees them.
func DecodeRecords(t testing.TB, batches ...Batch) []Record {
	t.Helper()
	var records []Record
	for _, b := range batches {
		plain, err := kgo.DefaultDecompressor().Decompress(b.Records, kgo.CompressionCodecType(b.Codec()))
		Check(t, err)
		for range b.NumRecords {
			length, lengthSize := binary.Varint(plain)
			var r kmsg.Record
			Check(t, r.ReadFrom(plain))
			records, plain = append(records, b.resolve(r)), plain[lengthSize+int(length):]
		}
		Expect(t, "bytes after a batch's last record", len(plain), 0)
	}
	return records
}

func (b Batch) resolve(r kmsg.Record) Record {
	timestamp := b.FirstTimestamp + r.TimestampDelta64
	if b.Attributes&LogAppendTimeBit != 0 {
		timestamp = b.MaxTimestamp
	}
	return Record{
		Offset: b.FirstOffset + int64(r.OffsetDelta), Timestamp: timestamp,
		Key: r.Key, Value: r.Value, Headers: r.Headers,
	}
}
