package storage

import (
	"github.com/dgraph-io/badger/v4"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/buffers"
)

// A Span is consecutive batches that have been measured but not yet read. A
// volume is written once, so they stay as measured, and it is kept until Release.
type Span struct {
	// Bytes is how much is left to read.
	Bytes int

	volume    *volume
	segment   uint64
	from, end int64
}

// WorthMeasuring reports whether a Read would be large, and of large batches, so
// that a second pass over the index costs little beside it.
func (l *Log) WorthMeasuring(from, end int64, limit int) bool {
	const leastBytes, leastBatchBytes = 64 << 10, 2 << 10
	s, _ := l.segmentAt(from)
	return s.estimate(from, end, limit) >= leastBytes && s.Bytes >= s.Batches*leastBatchBytes
}

// Measure is Read, but looks only at the index, and appends to spans. It stops
// short of anything that may be unreadable, which is for Read to report.
func (l *Log) Measure(spans []Span, from, end int64, limit int, always bool) (_ []Span, next int64) {
	next, _ = l.walkWithin(from, end, limit, always, func(c *cursor) (bool, error) {
		if last := len(spans) - 1; last < 0 || spans[last].volume != c.segment.volume || spans[last].segment != c.segment.ID {
			if c.segment.volume.isDamaged() {
				return false, nil
			}
			c.segment.volume.segments.Add(1)
			spans = append(spans, Span{volume: c.segment.volume, segment: c.segment.ID, from: c.offset})
		}
		span := &spans[len(spans)-1]
		span.Bytes, span.end = span.Bytes+c.size(), c.key.end
		return true, nil
	})
	return spans, next
}

// Read appends the span's next batches to dst until that holds at least fill
// bytes. It fails if they are damaged, or if their volume went just as they were measured.
func (s *Span) Read(dst *buffers.Buffer, fill int) error {
	c, before := cursor{offset: s.from}, s.Bytes
	err := s.volume.view(func(db *badger.DB) error {
		_, err := c.walkSegment(db, s.segment, s.end, func(c *cursor) (bool, error) {
			err := c.lend(func(b batch.Batch) {
				_, _ = dst.Write(b)
				s.Bytes, s.from = s.Bytes-len(b), b.End()
			})
			return len(dst.B) < fill, err
		})
		return err
	})
	if err == nil && s.Bytes == before { // The index has been rebuilt from a damaged volume.
		err = errNotIndexed
	}
	return s.volume.blame(err, s.from, s.end)
}

// Release lets the span's volume be deleted. It must be called once.
func (s *Span) Release() {
	if s.volume.segments.Add(-1) == 0 {
		s.volume.store.housekeeper.nudge()
	}
}
