package batch

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/buffers"
)

const now = 1_000_000

func lenient() Rules {
	return Rules{MaxBytes: 1 << 20, Codec: AsProduced, MaxBefore: math.MaxInt64, MaxAfter: math.MaxInt64}
}

// draft is a batch for franz-go to encode, so that no test relies on this package's writer.
type draft struct {
	kmsg.RecordBatch
	records []kmsg.Record
}

func newDraft() *draft {
	return &draft{
		kmsg.RecordBatch{Magic: 2, FirstTimestamp: now, MaxTimestamp: now + 9, LastOffsetDelta: 2, NumRecords: 3, ProducerID: 7, ProducerEpoch: 2, FirstSequence: 40},
		[]kmsg.Record{
			{Key: []byte("k"), Value: bytes.Repeat([]byte("v"), 500), Headers: []kmsg.Header{{Key: "h"}, {Value: []byte("x")}}},
			{OffsetDelta: 1, TimestampDelta64: 9, Key: []byte{}},
			{OffsetDelta: 2, TimestampDelta64: -5, Value: []byte{}},
		},
	}
}

func (d *draft) payload() (payload []byte) {
	for _, r := range d.records {
		body := r.AppendTo(nil)[1:] // After a length of zero.
		payload = append(kbin.AppendVarint(payload, int32(len(body))), body...)
	}
	return payload
}

func (d *draft) encode(t testing.TB, codec Codec) Batch {
	t.Helper()
	b := d.RecordBatch
	b.Attributes, b.Records = b.Attributes|int16(codec), d.payload()
	if codec != Uncompressed {
		compressor, err := kgo.DefaultCompressor([]kgo.CompressionCodec{{}, kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}[codec])
		if err != nil {
			t.Fatal(err)
		}
		b.Records, _ = compressor.Compress(new(bytes.Buffer), b.Records)
	}
	return Batch(b.AppendTo(nil)).finish()
}

// consume describes a batch's records as franz-go's consumer reads them.
func consume(t testing.TB, b Batch) (described []string) {
	t.Helper()
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		t.Fatal(fetched.Err)
	}
	for _, r := range fetched.Records {
		described = append(described, fmt.Sprintf("%d %d %d/%d %#v %#v %#v", r.Offset, r.Timestamp.UnixMilli(), r.ProducerID, r.ProducerEpoch, r.Key, r.Value, r.Headers))
	}
	return described
}

func admit(b Batch, rules Rules) (Batch, error) {
	return NewCodecs(new(buffers.Pool)).Admit(b, &rules, now)
}

func TestEveryCodecConvertsToEveryOther(t *testing.T) {
	want := consume(t, newDraft().encode(t, Uncompressed))
	for from := range Zstd + 1 {
		for to := AsProduced; to <= Zstd; to++ {
			sent, rules := newDraft().encode(t, from), lenient()
			rules.Codec = to
			b, err := admit(slices.Clone(sent), rules)
			if err != nil {
				t.Fatalf("codec %d to %d: %v", from, to, err)
			}
			if got := consume(t, b); !slices.Equal(got, want) || b.BaseSequence() != 40 {
				t.Errorf("codec %d to %d: got %q, want %q", from, to, got, want)
			}
			if kept := to == AsProduced || to == from; kept != bytes.Equal(b, sent) || !kept && b.Codec() != to {
				t.Errorf("codec %d to %d: the stored batch has codec %d", from, to, b.Codec())
			}
		}
	}
}

func TestABadBatchGetsKafkasError(t *testing.T) {
	edited := func(edit func(*draft)) Batch {
		d := newDraft()
		edit(d)
		return d.encode(t, Uncompressed)
	}
	good, zipped := newDraft().encode(t, Uncompressed), newDraft().encode(t, Gzip)
	flipped := slices.Clone(good)
	flipped[len(flipped)-3] ^= 1
	for name, tc := range map[string]struct {
		batch Batch
		want  error
	}{
		"nothing":             {nil, kerr.InvalidRecord},
		"cut short":           {good[:len(good)-1], kerr.InvalidRecord},
		"two batches":         {slices.Concat(good, good), kerr.InvalidRecord},
		"flipped bit":         {flipped, kerr.CorruptMessage},
		"old format":          {edited(func(d *draft) { d.Magic = 1 }), kerr.InvalidRecord},
		"base offset":         {edited(func(d *draft) { d.FirstOffset = 1 }), kerr.InvalidRecord},
		"no records":          {edited(func(d *draft) { d.records, d.NumRecords, d.LastOffsetDelta = nil, 0, -1 }), kerr.InvalidRecord},
		"wrong last delta":    {edited(func(d *draft) { d.LastOffsetDelta = 3 }), kerr.InvalidRecord},
		"missing record":      {edited(func(d *draft) { d.records = d.records[:2] }), kerr.InvalidRecord},
		"surplus record":      {edited(func(d *draft) { d.NumRecords, d.LastOffsetDelta = 2, 1 }), kerr.InvalidRecord},
		"irregular offsets":   {edited(func(d *draft) { d.records[1].OffsetDelta = 7 }), kerr.InvalidRecord},
		"control":             {edited(func(d *draft) { d.Attributes = controlBit }), kerr.InvalidRecord},
		"no sequence":         {edited(func(d *draft) { d.FirstSequence = -1 }), kerr.InvalidRecord},
		"anonymous txn":       {edited(func(d *draft) { d.ProducerID, d.Attributes = -1, transactionalBit }), kerr.InvalidRecord},
		"unknown codec":       {edited(func(d *draft) { d.Attributes = 6 }), kerr.InvalidRecord},
		"gzip that ends soon": {zipped[:len(zipped)-9].finish(), kerr.InvalidRecord},
	} {
		if _, err := admit(tc.batch, lenient()); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func TestATopicsRulesHoldAtTheirLimits(t *testing.T) {
	size := len(newDraft().encode(t, Zstd))
	for name, tc := range map[string]struct {
		edit   func(*Rules)
		want   error
		record int32
	}{
		"all at the limit":    {edit: func(r *Rules) { r.MaxBytes, r.MaxBefore, r.MaxAfter = size, 5, 9 }},
		"too large":           {func(r *Rules) { r.MaxBytes = size - 1 }, kerr.MessageTooLarge, 0},
		"too large once kept": {func(r *Rules) { r.MaxBytes, r.Codec = size, Uncompressed }, kerr.MessageTooLarge, 0},
		"too old":             {func(r *Rules) { r.MaxBefore = 4 }, kerr.InvalidTimestamp, 2},
		"too new":             {func(r *Rules) { r.MaxAfter = 8 }, kerr.InvalidTimestamp, 1},
		"no key":              {func(r *Rules) { r.RequireKeys = true }, kerr.InvalidRecord, 2},
	} {
		rules := lenient()
		tc.edit(&rules)
		_, err := admit(newDraft().encode(t, Zstd), rules)
		if blame, blamed := errors.AsType[*RecordError](err); !errors.Is(err, tc.want) || blamed != (tc.record > 0) || blamed && blame.Indexes[0] != tc.record {
			t.Errorf("%s: got %v, want %v for record %d", name, err, tc.want, tc.record)
		}
	}
}

func TestAWrongHeaderTimeAndIrregularCompressedOffsetsAreMended(t *testing.T) {
	d := newDraft()
	d.MaxTimestamp, d.records[1].OffsetDelta = -1, 7
	b, err := admit(d.encode(t, LZ4), lenient())
	if err != nil {
		t.Fatal(err)
	}
	if got, want := consume(t, b), consume(t, newDraft().encode(t, LZ4)); !slices.Equal(got, want) || b.MaxTimestamp() != now+9 {
		t.Errorf("got %q with greatest timestamp %d, want %q", got, b.MaxTimestamp(), want)
	}
}

func TestLogAppendTimeStandsForEveryRecord(t *testing.T) {
	rules := lenient()
	rules.LogAppendTime, rules.MaxAfter = true, 0
	b, err := admit(newDraft().encode(t, Snappy), rules)
	if err != nil || !b.IsIntact() {
		t.Fatalf("the batch is unsound, with error %v", err)
	}
	var times []int64
	err = NewCodecs(new(buffers.Pool)).Walk(b, func(r *Record) bool {
		times = append(times, r.Timestamp)
		return true
	})
	if err != nil || !slices.Equal(times, []int64{now, now, now}) {
		t.Errorf("the times are %v, with error %v", times, err)
	}
}

func TestASnappyHeaderCannotClaimMemory(t *testing.T) {
	claim := snappy.Encode(nil, make([]byte, 4<<20))[:40]
	b := append(newDraft().encode(t, Snappy)[:HeaderSize], claim...).finish()
	if _, err := admit(b, lenient()); !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("got %v, want %v", err, kerr.MessageTooLarge)
	}
}

func TestAMarkerIsKafkasControlRecord(t *testing.T) {
	want := Marker{Commit: true, CoordinatorEpoch: 258}
	b := NewMarker(now, Producer{7, 2}, want)
	var record kmsg.Record
	if err := record.ReadFrom(b[HeaderSize:]); err != nil || string(record.Key) != "\x00\x00\x00\x01" || string(record.Value) != "\x00\x00\x00\x00\x01\x02" {
		t.Errorf("its record is %+v, with error %v", record, err)
	}
	if got, ok := b.Marker(); !ok || got != want || !b.IsTransactional() || !b.IsIntact() || b.End() != 1 {
		t.Errorf("it reads back as %+v", got)
	}
}

// FuzzAdmit checks that whatever is admitted can be read, and needs no more mending.
func FuzzAdmit(f *testing.F) {
	for codec := range Zstd + 1 {
		f.Add([]byte(newDraft().encode(f, codec)), uint8(codec))
	}
	codecs := NewCodecs(new(buffers.Pool))
	f.Fuzz(func(t *testing.T, data []byte, target uint8) {
		rules := lenient()
		rules.Codec = Codec(target%6) + AsProduced
		_, _ = codecs.Admit(slices.Clone(data), &rules, now)
		if len(data) < HeaderSize {
			return
		}
		b, err := codecs.Admit(Batch(slices.Clone(data)).finish(), &rules, now) // Past the checksum.
		if err != nil {
			return
		}
		var next int64
		err = codecs.Walk(b, func(r *Record) bool {
			next++
			return r.Offset == next-1
		})
		if err != nil || next != b.End() {
			t.Fatalf("read %d records of %d, with error %v", next, b.End(), err)
		}
		if again, err := codecs.Admit(slices.Clone(b), &rules, now); err != nil || !bytes.Equal(again, b) {
			t.Fatalf("admitting it again changed it, with error %v", err)
		}
	})
}
