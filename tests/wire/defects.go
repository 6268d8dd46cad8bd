package wire

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A Defect is a partition's worth of produced bytes that Kafka refuses.
type Defect struct {
	Name    string
	Records []byte
	// Error is Kafka's answer.
	Error *kerr.Error
}

// Defects returns one example of each way in which produced bytes can be wrong.
func Defects() []Defect { return slices.Concat(framingDefects(), headerDefects(), recordDefects()) }

func twoRecords() Batch { return Values("first", "second") }

func framingDefects() []Defect {
	good := twoRecords().Bytes()
	tooShort := slices.Clone(good)
	binary.BigEndian.PutUint32(tooShort[lengthEnd-4:], 5)
	return []Defect{
		{"flipped bit", twoRecords().Corrupted(), kerr.CorruptMessage},
		{"length shorter than a header", tooShort, kerr.CorruptMessage},
		{"no batch", []byte{}, kerr.InvalidRecord},
		{"cut-off batch", good[:len(good)-1], kerr.InvalidRecord},
		{"two batches", slices.Concat(good, good), kerr.InvalidRecord},
	}
}

func headerDefects() []Defect {
	edited := func(edit func(*Batch)) []byte { return twoRecords().Edited(edit).Bytes() }
	return []Defect{
		{"old magic", edited(func(b *Batch) { b.Magic = 1 }), kerr.InvalidRecord},
		{"unknown magic", edited(func(b *Batch) { b.Magic = 3 }), kerr.CorruptMessage},
		{"base offset above zero", edited(func(b *Batch) { b.FirstOffset = 7 }), kerr.InvalidRecord},
		{"no records", NewBatch().Bytes(), kerr.InvalidRecord},
		{"negative count", edited(func(b *Batch) { b.NumRecords = -1 }), kerr.InvalidRecord},
		{"last offset beyond the count", edited(func(b *Batch) { b.LastOffsetDelta = 5 }), kerr.InvalidRecord},
		{"control bit", edited(func(b *Batch) { b.Attributes |= ControlBit }), kerr.InvalidRecord},
		{"producer id without a sequence", twoRecords().From(Producer{ID: 1}, -1).Bytes(), kerr.InvalidRecord},
		{"unknown codec", edited(func(b *Batch) { b.Attributes |= 5 }), kerr.UnknownServerError},
	}
}

// recordDefects all have a true CRC, so only a walk over the records finds them.
func recordDefects() []Defect {
	var (
		missing = twoRecords().Edited(func(b *Batch) { b.NumRecords, b.LastOffsetDelta = 3, 2 })
		surplus = twoRecords().Edited(func(b *Batch) { b.NumRecords, b.LastOffsetDelta = 1, 0 })
		cut     = func(b *Batch) { b.Records = b.Records[:len(b.Records)/2+1] }
		garbage = func(codec Codec) []byte {
			return twoRecords().Edited(func(b *Batch) { b.Attributes |= int16(codec) }).Bytes()
		}
	)
	return []Defect{
		{"fewer records than the count", missing.Bytes(), kerr.InvalidRecord},
		{"more records than the count", surplus.Bytes(), kerr.InvalidRecord},
		{"fewer compressed records than the count", missing.Compressed(Gzip).Bytes(), kerr.InvalidRecord},
		{"more compressed records than the count", surplus.Compressed(Gzip).Bytes(), kerr.InvalidRecord},
		{"cut-off record", twoRecords().Edited(cut).Bytes(), kerr.InvalidRecord},
		{"negative record length", twoRecords().Edited(func(b *Batch) { b.Records[0] = 1 }).Bytes(), kerr.InvalidRecord},
		{"cut-off gzip", twoRecords().Compressed(Gzip).Edited(cut).Bytes(), kerr.UnknownServerError},
		{"not gzip", garbage(Gzip), kerr.UnknownServerError},
		{"not snappy", garbage(Snappy), kerr.UnknownServerError},
		{"not lz4", garbage(LZ4), kerr.UnknownServerError},
		{"not zstd", garbage(Zstd), kerr.UnknownServerError},
	}
}
