package storage

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/troupe-broker/troupe/internal/batch"
)

// WriterOptions says how a log is written.
type WriterOptions struct {
	// Caching counts a batch as durable once it is in the page cache.
	Caching bool
	// A segment ends before it would pass this size or age.
	SegmentBytes, SegmentMillis int64
	// Notify is called, from another goroutine, when Progress has changed. It
	// must not block, and is not called again until Progress has been read.
	Notify func()
}

// Progress is how far a Writer's appends have got.
type Progress struct {
	// Written offsets can be read. Durable ones survive what the log promises.
	Written, Durable int64
	// CheckpointDue is set once after each volume that the log wrote to fills.
	CheckpointDue bool
	// Err ends the Writer: every later append is dropped.
	Err error
}

// Writer changes a Log. Its methods are for one goroutine at a time.
type Writer struct {
	log    *Log
	stream *stream
	notify func()

	segmentBytes, segmentMillis atomic.Int64
	written, durable            atomic.Int64
	checkpointDue, notified     atomic.Bool
	failure                     atomic.Pointer[error]

	unflushed bool // Belongs to the caller.

	// These belong to the stream. The tail includes what is being committed.
	tail           Segment
	firstTimestamp int64
}

// OpenWriter returns the log's Writer. Any earlier one must be closed.
func (l *Log) OpenWriter(opts WriterOptions) *Writer {
	w := &Writer{log: l, stream: l.store.synced, notify: opts.Notify}
	if opts.Caching {
		w.stream = l.store.caching
	}
	l.mu.RLock()
	w.tail = l.last()
	l.mu.RUnlock()
	w.written.Store(w.tail.End)
	w.durable.Store(w.tail.End)
	w.LimitSegments(opts.SegmentBytes, opts.SegmentMillis)
	return w
}

// LimitSegments changes the size and age at which segments end.
func (w *Writer) LimitSegments(bytes, millis int64) {
	w.segmentBytes.Store(bytes)
	w.segmentMillis.Store(millis)
}

// Append queues a stamped batch, whose memory the caller must leave alone until
// it is Written. If awaited is set, that is notified without waiting for the sync.
func (w *Writer) Append(b batch.Batch, awaited bool) {
	w.enqueue(op{kind: appendOp, data: b, awaited: awaited})
}

// Checkpoint queues state that was derived from everything appended so far.
// Offsets below committed must never be truncated. The state must not be empty.
func (w *Writer) Checkpoint(state []byte, committed int64) {
	w.stream.enqueue(op{kind: checkpointOp, writer: w, data: state, offset: committed})
}

// Truncate durably drops the offsets from end onwards.
func (w *Writer) Truncate(end int64) error {
	if err := w.Flush(); err != nil {
		return err
	}
	var previous uint64
	w.log.mu.RLock()
	for _, s := range slices.Backward(w.log.segments) {
		if s.Base <= end {
			previous = s.ID
			break
		}
	}
	w.log.mu.RUnlock()
	w.enqueue(op{kind: cutOp, offset: end, previous: previous})
	return w.Flush()
}

// Reset durably replaces the log with an empty one that starts at the given
// offset, and whose derived state is as given.
func (w *Writer) Reset(start int64, state []byte) error {
	w.enqueue(op{kind: cutOp, offset: start})
	w.Checkpoint(state, start)
	if err := w.Flush(); err != nil {
		return err
	}
	w.log.mu.Lock()
	w.log.start, w.log.floor = start, start
	w.log.mu.Unlock()
	w.log.store.markDirty(w.log)
	return w.log.store.flush()
}

// Flush waits until all that was queued is synced, even if the log is caching.
// It also ends a Writer: once it has returned, another may be opened.
func (w *Writer) Flush() error {
	done := make(chan struct{})
	w.stream.enqueue(op{kind: flushOp, writer: w, awaited: w.unflushed, done: done})
	<-done
	w.unflushed = false
	return w.err()
}

// Progress reports how far the appends have got.
func (w *Writer) Progress() Progress {
	w.notified.Store(false)
	durable := w.durable.Load() // First, so that it is never above Written.
	return Progress{w.written.Load(), durable, w.checkpointDue.Swap(false), w.err()}
}

func (w *Writer) enqueue(o op) {
	o.writer, w.unflushed = w, true
	w.stream.enqueue(o)
}

func (w *Writer) poke() {
	if w.notified.CompareAndSwap(false, true) {
		w.notify()
	}
}

func (w *Writer) fail(err error) {
	w.failure.CompareAndSwap(nil, &err)
	w.poke()
}

func (w *Writer) err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// needsSegment reports whether b must begin a new one.
func (w *Writer) needsSegment(v *activeVolume, b batch.Batch, nowMillis int64) bool {
	t := &w.tail
	if t.Volume != v.id || t.Bytes == 0 {
		return t.Volume != v.id
	}
	// Age counts by the records' clock as well as ours, since retention goes by theirs.
	age := nowMillis - t.Created
	if w.firstTimestamp >= 0 {
		age = max(age, b.MaxTimestamp()-w.firstTimestamp)
	}
	// An expired segment that grew would keep its old records' size and age.
	start, _ := w.log.Bounds()
	return t.End <= start || t.Bytes+int64(len(b)) > w.segmentBytes.Load() || age > w.segmentMillis.Load()
}

var errTooLarge = errors.New("the batch is larger than a volume")
