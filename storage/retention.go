package storage

import "slices"

// Retention says how much of a log to keep. A negative limit is no limit.
type Retention struct {
	Millis int64
	Bytes  int64
}

// Expired returns the offset at which the log should start at the given time.
// Segments expire whole and oldest first, and only once they are committed.
func (l *Log) Expired(keep Retention, nowMillis, committed int64) int64 {
	start, _ := l.Bounds()
	size := l.Size()
	for _, s := range l.Segments() {
		newest := s.MaxTimestamp
		if newest < 0 { // Records need not have timestamps.
			newest = s.Created
		}
		size -= s.Bytes
		tooOld, tooMuch := keep.Millis >= 0 && nowMillis-newest > keep.Millis, keep.Bytes >= 0 && size >= keep.Bytes
		if s.End > committed || !tooOld && !tooMuch {
			break
		}
		start = s.End
	}
	return start
}

// Trim raises the log's start, and frees what it can below it. The catalog
// follows soon, or with SyncCatalog.
func (l *Log) Trim(start, committed int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	raised := start > l.start
	if raised {
		l.start = start
		l.store.markDirty(l)
	}
	if freed := l.dropTrimmed(committed); raised || freed {
		l.store.housekeeper.nudge()
	}
}

// SyncCatalog makes every Trim so far durable.
func (s *Store) SyncCatalog() error { return s.flush() }

// dropTrimmed lets go of segments below the start. Those that a replay from
// the safe checkpoint would read stay. So does the record, without its batches,
// of a segment that the checkpoint is tied to or that an unsealed one continues.
// An emptied log therefore still knows its end.
func (l *Log) dropTrimmed(committed int64) (freed bool) {
	safe := l.safeCheckpoint(committed)
	if safe < 0 {
		return false
	}
	anchor := l.checkpoints[safe]
	l.dropCheckpoints(func(c *checkpoint) bool { return c.Segment < anchor.Segment })
	holder, below := l.segmentOf(anchor), min(l.start, anchor.Offset)
	l.floor = max(l.floor, below)
	dead := 0
	for i, s := range l.segments {
		if s.End > below || !s.isSealed() {
			break
		}
		freed = freed || s.volume != nil
		if s == holder || !l.segments[i+1].isSealed() {
			l.release(s)
			break
		}
		l.drop(s)
		dead++
	}
	l.segments = slices.Delete(l.segments, 0, dead)
	return freed
}
