package storage

import (
	"encoding/binary"
	"fmt"

	"github.com/troupe-broker/troupe/internal/batch"
)

// LogID names a partition by its topic's id, since topic names get reused.
type LogID struct {
	Topic     [16]byte
	Partition int32
}

func (id LogID) String() string { return fmt.Sprintf("%x/%d", id.Topic, id.Partition) }

// Segment is one partition's run of offsets in one volume. Times are in Unix
// milliseconds. The catalog stores it field by field, in this order.
type Segment struct {
	// ID rises with every segment that the store begins.
	ID uint64
	// Absorbs is the lowest ID among the segments merged into this one.
	Absorbs uint64
	// Previous is the segment that this one continues or cuts short. If it is
	// zero, this one replaces the whole log.
	Previous uint64
	// Volume is zero once the segment's batches have been dropped.
	Volume         uint64
	Base, End      int64
	Bytes, Batches int64
	MaxTimestamp   int64
	Created        int64
	// Compaction has dealt with the offsets below CleanTo. At Revisit, unless that
	// is zero, something that it kept for the time being can go.
	CleanTo, Revisit int64
}

// segment is a Segment that is part of a Log.
type segment struct {
	Segment
	volume *volume
	stored Segment      // As the catalog has it.
	damage *DamageError // The first that a scrub has found.
}

// segmentHeader is what a volume must say of a segment for recovery to place it.
type segmentHeader struct {
	Log      LogID
	Previous uint64
	Base     int64
	Created  int64
}

func (s *Segment) headerEntry(log LogID) entry {
	return entry{segmentEntry, entryKey{segment: s.ID}, encode(nil, segmentHeader{log, s.Previous, s.Base, s.Created})}
}

// extend adds b to the end of the segment, and returns the entry that stores it.
func (s *Segment) extend(b batch.Batch) entry {
	e := entry{batchEntry, entryKey{s.ID, b.End(), b.MaxTimestamp()}, b}
	if b.BaseOffset() > s.End {
		e.kind = batchAfterHoleEntry
	}
	s.include(e.key, len(b))
	return e
}

func (s *Segment) include(key entryKey, size int) {
	s.End = max(s.End, key.end)
	s.Bytes, s.Batches = s.Bytes+int64(size), s.Batches+1
	s.MaxTimestamp = max(s.MaxTimestamp, key.maxTimestamp)
}

// encode appends values of fixed size, big-endian.
func encode(dst []byte, values ...any) []byte {
	for _, value := range values {
		var err error
		if dst, err = binary.Append(dst, binary.BigEndian, value); err != nil {
			panic(err) // A type without a fixed size is a bug.
		}
	}
	return dst
}

func decode(src []byte, values ...any) error {
	for _, value := range values {
		n, err := binary.Decode(src, binary.BigEndian, value)
		if err != nil {
			return err
		}
		src = src[n:]
	}
	return nil
}
