package storage

import (
	"slices"
	"sort"
	"sync"
)

// Log is one partition's batches. Any goroutine may read it; changes go
// through its one Writer.
type Log struct {
	store *Store
	id    LogID

	mu          sync.RWMutex
	segments    []*segment // In order of both ID and offset.
	start       int64
	floor       int64         // Nothing below it will be read again, not even by a replay.
	checkpoints []*checkpoint // Oldest first.

	storedStart int64
	obsolete    []change // Deletions that the catalog has yet to see.
}

// Bounds returns the first offset that may be read, and the offset after the
// last one written.
func (l *Log) Bounds() (start, end int64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.start, l.last().End
}

// Segments lists the segments that hold anything from the log's start onwards.
func (l *Log) Segments() []Segment {
	l.mu.RLock()
	defer l.mu.RUnlock()
	var live []Segment
	for _, s := range l.segments {
		if s.End > max(s.Base, l.start) {
			live = append(live, s.Segment)
		}
	}
	return live
}

// Size is how many bytes of batches those segments hold.
func (l *Log) Size() (size int64) {
	for _, s := range l.Segments() {
		size += s.Bytes
	}
	return size
}

func (l *Log) last() Segment {
	if len(l.segments) == 0 {
		return Segment{}
	}
	return l.segments[len(l.segments)-1].Segment
}

// segmentAt finds the first segment that ends after offset.
func (l *Log) segmentAt(offset int64) (segment, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].End > offset })
	if i == len(l.segments) {
		return segment{}, false
	}
	return *l.segments[i], true
}

// publish shows readers a segment that has grown, or a new one.
func (l *Log) publish(s Segment, v *volume) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last().ID == s.ID {
		l.segments[len(l.segments)-1].Segment = s
	} else {
		l.adopt(&segment{Segment: s, volume: v})
	}
}

// adopt ends the log with s, which supersedes everything from its base on.
// That one rule is truncation, both live and in recovery.
func (l *Log) adopt(s *segment) {
	for len(l.segments) > 0 && (s.Previous == 0 || l.last().Base > s.Base || l.last().ID >= s.Absorbs) {
		l.drop(l.segments[len(l.segments)-1])
		l.segments = l.segments[:len(l.segments)-1]
	}
	if s.Previous == 0 { // Otherwise, whatever is missing before it was lost to damage.
		l.start = max(l.start, s.Base)
	} else if l.last().End > s.Base {
		l.segments[len(l.segments)-1].End = s.Base
		l.store.markDirty(l)
	}
	l.segments = append(l.segments, s)
	if s.volume != nil {
		s.volume.segments.Add(1)
	}
	l.dropCheckpoints(func(c *checkpoint) bool { return l.segmentOf(c) == nil })
}

// drop forgets a segment that the caller removes from the list.
func (l *Log) drop(s *segment) {
	if s.stored.ID != 0 {
		l.obsolete = append(l.obsolete, change{key: segmentKey(l.id, s.ID)})
	}
	l.release(s)
}

// release lets a segment's volume go, which the next flush may then delete.
func (l *Log) release(s *segment) {
	l.store.markDirty(l) // First, so that a flush which sees the volume empty also sees why.
	if s.volume != nil {
		s.volume.segments.Add(-1)
	}
	s.volume, s.Volume, s.Bytes, s.Batches = nil, 0, 0, 0
}

// collect adds to changes what the catalog lacks of this log. Deletions come
// last, so that any prefix of the changes describes a whole log.
func (l *Log) collect(changes []change) []change {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.start != l.storedStart {
		changes = append(changes, change{startKey(l.id), encode(nil, l.start)})
		l.storedStart = l.start
	}
	for _, c := range l.checkpoints {
		if c.unstored != nil {
			changes = putBlob(changes, checkpointKey(l.id, c.checkpointID), c.unstored)
			c.unstored = nil
		}
	}
	for _, s := range l.segments {
		if s.Segment != s.stored && s.isSealed() {
			changes = append(changes, change{segmentKey(l.id, s.ID), encode(nil, s.Segment)})
			s.stored = s.Segment
		}
	}
	changes, l.obsolete = append(changes, l.obsolete...), nil
	return changes
}

func (s *segment) isSealed() bool { return s.volume == nil || s.volume.sealed.Load() }

// Delete removes logs, whose Writers must be closed, and frees their space.
func (s *Store) Delete(ids ...LogID) error {
	for _, id := range ids {
		l := s.Log(id)
		l.mu.Lock()
		for _, seg := range slices.Backward(l.segments) {
			l.drop(seg)
		}
		l.dropCheckpoints(func(*checkpoint) bool { return true })
		l.segments, l.storedStart = nil, l.start
		l.obsolete = append(l.obsolete, change{key: startKey(id)})
		l.mu.Unlock()

		s.mu.Lock()
		delete(s.logs, id)
		s.dirty[l] = struct{}{}
		s.mu.Unlock()
	}
	return s.flush()
}
