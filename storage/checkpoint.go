package storage

import "slices"

// checkpoint is state derived from a log up to an offset. It is tied to the
// segment that then ended the log, and so loses its force if a truncation or a
// crash takes away any of the batches that it was derived from.
type checkpoint struct {
	checkpointID
	parts    int
	unstored []byte
}

type checkpointID struct {
	Segment uint64
	Offset  int64
}

// Checkpoint returns the newest state that still describes the log, and the
// offset from which to replay. The state is nil if there is none.
func (l *Log) Checkpoint() (state []byte, offset int64, err error) {
	catalog := l.store.catalog
	catalog.mu.Lock() // A flush may be carrying the state from memory to disk.
	defer catalog.mu.Unlock()
	if len(catalog.pending) > 0 { // Or one may have failed on the way.
		if err := l.store.flushLocked(); err != nil {
			return nil, 0, err
		}
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	if len(l.checkpoints) == 0 {
		return nil, l.start, nil
	}
	c := l.checkpoints[len(l.checkpoints)-1]
	if state = c.unstored; state == nil {
		state, err = catalog.table.readBlob(checkpointKey(l.id, c.checkpointID))
	}
	return state, c.Offset, err
}

// addCheckpoint records state for the log's present end. Offsets below
// committed will not be truncated.
func (l *Log) addCheckpoint(state []byte, committed int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := checkpointID{l.last().ID, l.last().End}
	if id.Segment == 0 || slices.ContainsFunc(l.checkpoints, func(c *checkpoint) bool { return c.checkpointID == id }) {
		return
	}
	// Beside the new one, keep one that cannot be lost, and the next to become so.
	safe := l.safeCheckpoint(committed)
	kept := slices.Clone(l.checkpoints[max(safe, 0):min(safe+2, len(l.checkpoints))])
	l.dropCheckpoints(func(c *checkpoint) bool { return !slices.Contains(kept, c) })
	l.checkpoints = append(l.checkpoints, &checkpoint{id, blobParts(len(state)), state})
	l.store.markDirty(l)
}

// safeCheckpoint is the index of the newest checkpoint that neither a
// truncation nor a crash can undo, or -1.
func (l *Log) safeCheckpoint(committed int64) int {
	for i, c := range slices.Backward(l.checkpoints) {
		if s := l.segmentOf(c); c.Offset <= committed && (s.isSealed() || !s.volume.row.Caching) {
			return i
		}
	}
	return -1
}

// segmentOf returns nil if the log no longer holds what c was derived from.
func (l *Log) segmentOf(c *checkpoint) *segment {
	for _, s := range slices.Backward(l.segments) {
		if s.Absorbs <= c.Segment {
			if c.Segment <= s.ID && c.Offset <= s.End {
				return s
			}
			break
		}
	}
	return nil
}

func (l *Log) dropCheckpoints(doomed func(*checkpoint) bool) {
	l.checkpoints = slices.DeleteFunc(l.checkpoints, func(c *checkpoint) bool {
		if !doomed(c) {
			return false
		}
		if c.unstored == nil {
			l.obsolete = deleteBlob(l.obsolete, checkpointKey(l.id, c.checkpointID), c.parts)
			l.store.markDirty(l)
		}
		return true
	})
}
