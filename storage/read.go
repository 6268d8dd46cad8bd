package storage

import (
	"errors"
	"fmt"
	"math"

	"github.com/dgraph-io/badger/v4"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/buffers"
)

// ErrTrimmed reports offsets that have been dropped from the front of a log.
var ErrTrimmed = errors.New("the offset is below the start of the log")

var (
	errSegmentMissing = errors.New("their segment is missing")
	errNotIndexed     = errors.New("its index lacks them")
)

// DamageError reports stored offsets, From up to To, that cannot be read.
type DamageError struct {
	From, To int64
	cause    error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("offsets %d to %d are damaged: %v", e.From, e.To-1, e.cause)
}

// Read appends to dst the batches that hold offsets from up to end, stopping
// before the one that would take it past limit bytes. If always is set, the
// first batch is read whatever its size. It returns the offset to read next,
// and an error only if it could read nothing.
func (l *Log) Read(dst *buffers.Buffer, from, end int64, limit int, always bool) (next int64, err error) {
	s, _ := l.segmentAt(from)
	dst.Reserve(s.estimate(from, end, limit))
	next, err = l.walkWithin(from, end, limit, always, func(c *cursor) (bool, error) {
		return true, c.lend(func(b batch.Batch) { _, _ = dst.Write(b) })
	})
	if next > from {
		return next, nil
	}
	return next, err
}

// walkWithin offers take the batches that Read's limit allows, until it declines
// one or fails. It returns the offset after the last that was taken.
func (l *Log) walkWithin(from, end int64, limit int, always bool, take func(*cursor) (bool, error)) (next int64, err error) {
	next = from
	err = l.walk(from, end, everySegment, func(c *cursor) (bool, error) {
		size := c.size()
		if size > limit && (!always || next > from) {
			return false, nil
		}
		if taken, err := take(c); !taken || err != nil {
			return false, err
		}
		limit, next = limit-size, c.key.end
		return true, nil
	})
	return next, err
}

// estimate guesses the size of a read that begins in the segment.
func (s *Segment) estimate(from, end int64, limit int) int {
	return int(min(int64(limit), (s.Bytes/max(s.End-s.Base, 1)+1)*(end-from)))
}

// Replay lends visit each batch that holds offsets from up to end, until it
// returns false. It must not block, since the volume cannot close meanwhile.
func (l *Log) Replay(from, end int64, visit func(batch.Batch) bool) error {
	return l.walk(from, end, everySegment, func(c *cursor) (more bool, err error) {
		err = c.lend(func(b batch.Batch) { more = visit(b) })
		return more, err
	})
}

// ReplaySince is Replay of only those batches that hold a timestamp at or
// after the given one. It finds them in the index, without reading the others.
func (l *Log) ReplaySince(timestamp, from, end int64, visit func(batch.Batch) bool) error {
	recent := func(s *Segment) bool { return s.MaxTimestamp >= timestamp }
	return l.walk(from, end, recent, func(c *cursor) (more bool, err error) {
		if more = true; c.key.maxTimestamp >= timestamp {
			err = c.lend(func(b batch.Batch) { more = visit(b) })
		}
		return more, err
	})
}

// MaxTimestamp is the greatest timestamp of the batches that hold offsets from
// up to end, or -1.
func (l *Log) MaxTimestamp(from, end int64) (greatest int64, err error) {
	greatest = -1
	// Only a segment that is cut, by the range or by a truncation, can overstate.
	segments := l.Segments()
	for i := len(segments) - 1; i >= 0 && err == nil; i-- {
		if s := segments[i]; s.MaxTimestamp > greatest {
			err = l.walk(max(from, s.Base), min(end, s.End), everySegment, func(c *cursor) (bool, error) {
				greatest = max(greatest, c.key.maxTimestamp)
				return greatest < s.MaxTimestamp, nil
			})
		}
	}
	return greatest, err
}

func everySegment(*Segment) bool { return true }

// walk visits the index entries for offsets from up to end, in those segments
// that are wanted, until visit returns false.
func (l *Log) walk(from, end int64, wanted func(*Segment) bool, visit func(*cursor) (bool, error)) error {
	c := cursor{offset: from}
	for more := true; more && c.offset < end; {
		s, ok := l.segmentAt(c.offset)
		switch start, _ := l.Bounds(); {
		case c.offset < start && (!ok || s.volume == nil || s.Base > c.offset):
			return ErrTrimmed
		case !ok:
			return nil
		case s.Base > c.offset || s.volume == nil:
			return &DamageError{c.offset, max(s.Base, min(c.offset+1, s.End)), errSegmentMissing}
		case !wanted(&s.Segment):
			c.offset = s.End
			continue
		}
		c.segment = s
		err := s.volume.view(func(db *badger.DB) (err error) {
			more, err = c.walkSegment(db, s.ID, min(end, s.End), visit)
			return err
		})
		if errors.Is(err, errVolumeGone) {
			if again, _ := l.segmentAt(c.offset); again.volume != s.volume {
				continue // The segment was moved or dropped meanwhile.
			}
		}
		if err != nil {
			return s.volume.blame(err, c.offset, s.End)
		}
	}
	return nil
}

// blame takes a failure to read some offsets for damage, unless it has another cause.
func (v *volume) blame(err error, from, to int64) error {
	if err == nil || errors.Is(err, errVolumeGone) || isShortage(err) {
		return err
	}
	if v.keepDamaged(); errors.As(err, new(*DamageError)) {
		return err
	}
	return &DamageError{from, to, fmt.Errorf("volume %d: %w", v.id, err)}
}

// cursor is a position in a volume's index.
type cursor struct {
	offset  int64 // The lowest that has not been visited.
	segment segment
	key     entryKey
	item    *badger.Item
}

func (c *cursor) walkSegment(db *badger.DB, id uint64, end int64, visit func(*cursor) (bool, error)) (more bool, err error) {
	txn := db.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	seek := entryKey{segment: id, end: c.offset + 1}.appendTo(make([]byte, 0, keyBytes))
	it := txn.NewIterator(badger.IteratorOptions{Prefix: seek[:8], AllVersions: true})
	defer it.Close()
	for it.Seek(seek); it.Valid(); it.Next() {
		c.item = it.Item()
		if c.key = parseKey(c.item.Key()); c.key.end > end {
			c.offset = end
			return true, nil
		}
		if more, err := visit(c); !more || err != nil {
			return false, err
		}
		if c.offset = c.key.end; c.offset == end {
			return true, nil
		}
	}
	return false, errNotIndexed
}

// size is that of the batch, known without reading it.
func (c *cursor) size() int { return valueBytes(c.item.EstimatedSize()) }

// lend passes the batch to use, if it is sound. The bytes are the mapped file.
func (c *cursor) lend(use func(batch.Batch)) error {
	return c.item.Value(func(value []byte) error {
		// Badger has checked the entry's CRC, and gives no value if that failed.
		b, rest, ok := batch.Split(value)
		if !ok || len(rest) > 0 || b.End() != c.key.end {
			return &DamageError{c.offset, c.key.end, errors.New("their batch fails its checksum")}
		}
		if b.BaseOffset() > c.offset && entryKind(c.item.UserMeta()) != batchAfterHoleEntry {
			return &DamageError{c.offset, b.BaseOffset(), errors.New("their batches are missing")}
		}
		use(b)
		return nil
	})
}
