package storage

import (
	"slices"
	"sync"
	"time"

	"github.com/troupe-broker/troupe/internal/batch"
)

const (
	// maxCommitBytes lets the first sync of a large backlog overlap the rest.
	maxCommitBytes = 4 << 20
	// maxQueuedBytes is where WaitForRoom begins to block.
	maxQueuedBytes = 16 << 20
	// A caching volume is synced every writeBackBytes, though nobody waits for
	// that. All at once, when it is full, would hold up every other sync.
	writeBackBytes = 16 << 20
)

type opKind uint8

const (
	appendOp     opKind = iota
	cutOp               // Begins an empty segment at offset, after previous.
	checkpointOp        // Records data; offset is how far the log is committed.
	flushOp             // Closes done, after a sync if awaited.
	rollOp              // Ends the active volume, and closes done once it is sealed. It has no writer.
)

type op struct {
	kind     opKind
	awaited  bool
	writer   *Writer
	data     []byte
	offset   int64
	previous uint64
	done     chan struct{}

	tail Segment // The writer's last segment once the op is done.
}

// stream carries the writes of many logs into one volume after another. It has
// three stages, each a goroutine, so that none waits for the next:
//
//	commit   folds all that is queued into one Badger transaction
//	sync     makes all that is committed durable with one call
//	seal     closes a full volume and enters it in the catalog
//
// A node has one stream for synced logs and one for caching logs, since a sync
// writes back every dirty page of its file.
type stream struct {
	store   *Store
	caching bool

	mu          sync.Mutex
	work, room  sync.Cond
	queue       []op
	queuedBytes int
	closing     bool

	// These belong to the commit stage.
	volumes volumeSupply
	active  *activeVolume
	writers map[*Writer]struct{} // Those with a segment in the active volume.
	entries []entry
	era     int64

	syncer *syncer
}

func newStream(store *Store, caching bool) *stream {
	s := &stream{
		store:   store,
		caching: caching,
		volumes: volumeSupply{store: store, caching: caching},
		writers: make(map[*Writer]struct{}),
		syncer:  startSyncer(store),
	}
	s.work.L, s.room.L = &s.mu, &s.mu
	if !caching {
		s.volumes.prepare()
	}
	go s.run()
	return s
}

func (s *stream) enqueue(o op) {
	s.mu.Lock()
	s.queue = append(s.queue, o)
	s.queuedBytes += len(o.data)
	s.mu.Unlock()
	s.work.Signal()
}

// roll seals the active volumes, both at one instant: each write is wholly on
// one side of it, and so is everything that waited for that write.
// Volumes written after it are of the era that it returns, or a later one.
// The caller holds the rewriting lock.
func (s *Store) roll() (era int64) {
	streams := []*stream{s.synced, s.caching}
	var sealed []chan struct{}
	for _, st := range streams {
		st.mu.Lock()
		sealed = append(sealed, make(chan struct{}))
		st.queue = append(st.queue, op{kind: rollOp, done: sealed[len(sealed)-1]})
	}
	for _, st := range streams {
		st.mu.Unlock()
		st.work.Signal()
	}
	for _, done := range sealed {
		<-done
	}
	s.era++
	return s.era
}

func (s *stream) waitForRoom() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.queuedBytes > maxQueuedBytes {
		s.room.Wait()
	}
}

func (s *stream) close() error {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.work.Signal()
	return s.syncer.wait()
}

func (s *stream) run() {
	for ops := s.take(nil); len(ops) > 0; ops = s.take(ops) {
		for rest := ops; len(rest) > 0; {
			rest = s.commitSome(rest)
		}
	}
	s.roll()
	s.active = s.volumes.leftover()
	s.roll()
	s.syncer.finish()
}

// take swaps a finished queue for the waiting one. It returns none once closed.
func (s *stream) take(finished []op) []op {
	clear(finished)
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) == 0 && !s.closing {
		s.work.Wait()
	}
	ops := s.queue
	s.queue, s.queuedBytes = finished[:0], 0
	s.room.Broadcast()
	return ops
}

// commitSome makes one commit of the first ops, and returns the rest.
func (s *stream) commitSome(ops []op) (rest []op) {
	if ops[0].kind == rollOp {
		s.roll()
		s.era++
		s.syncer.add(syncJob{sealed: ops[0].done})
		return ops[1:]
	}
	if at := slices.IndexFunc(ops, func(o op) bool { return o.kind == rollOp }); at >= 0 {
		return ops[at-len(s.commitSome(ops[:at])):]
	}
	if err := s.makeRoom(&ops[0]); err != nil {
		ops[0].writer.fail(err)
	}
	now, size := time.Now().UnixMilli(), int64(0)
	for i := range ops {
		o := &ops[i]
		if !o.writes() {
			continue
		}
		if size += o.roomNeeded(); i > 0 && (size > maxCommitBytes || len(s.entries)+2 > maxCommitEntries ||
			s.active == nil || !s.active.hasRoom(len(s.entries)+2, size)) {
			ops, rest = ops[:i], ops[i:]
			break
		}
		s.stage(o, now)
	}
	if len(s.entries) > 0 {
		err := s.store.Appendable()
		if err == nil {
			err = s.active.commit(s.entries)
		}
		if err != nil {
			for i := range ops {
				ops[i].writer.fail(err)
			}
		}
		clear(s.entries)
		s.entries = s.entries[:0]
	}
	s.complete(ops)
	return rest
}

// writes reports whether the op adds entries to a volume.
func (o *op) writes() bool { return o.kind <= cutOp && o.writer.err() == nil }

// roomNeeded allows for the header of a new segment.
func (o *op) roomNeeded() int64 { return entryBytes(len(o.data)) + entryBytes(2*minValueBytes) }

// makeRoom sees to it that the active volume can take o.
func (s *stream) makeRoom(o *op) (err error) {
	if !o.writes() {
		return nil
	}
	if logFileHeaderBytes+o.roomNeeded() > s.store.volumeBytes {
		return errTooLarge
	}
	if s.active != nil && s.active.hasRoom(2, o.roomNeeded()) {
		// Opening one takes several syncs, which on a busy disk last most of a volume.
		// Small batches keep no disk busy, so for them it can wait, and spare the memory.
		if !s.active.hasRoom(maxVolumeEntries/4, s.store.volumeBytes/8*7) {
			s.volumes.prepare()
		}
		return nil
	}
	s.roll()
	if s.active, err = s.volumes.next(); err == nil {
		s.active.era.Store(s.era)
	}
	return err
}

// stage adds the entries for o to the commit being built.
func (s *stream) stage(o *op, nowMillis int64) {
	w := o.writer
	if o.kind == cutOp {
		s.beginSegment(w, o.previous, o.offset, nowMillis)
	} else {
		b := batch.Batch(o.data)
		if w.needsSegment(s.active, b, nowMillis) {
			s.beginSegment(w, w.tail.ID, w.tail.End, nowMillis)
		}
		if w.tail.Bytes == 0 {
			w.firstTimestamp = b.MaxTimestamp()
		}
		s.entries = append(s.entries, w.tail.extend(b))
	}
	o.tail = w.tail
}

func (s *stream) beginSegment(w *Writer, previous uint64, base, nowMillis int64) {
	id := s.store.lastSegment.Add(1)
	w.tail = Segment{ID: id, Absorbs: id, Previous: previous, Volume: s.active.id, Base: base, End: base, MaxTimestamp: -1, Created: nowMillis}
	s.entries = append(s.entries, w.tail.headerEntry(w.log.id))
	s.active.logs[w.log], s.writers[w] = struct{}{}, struct{}{}
}

// complete shows committed ops to readers, and passes on those that need a sync.
func (s *stream) complete(ops []op) {
	var job syncJob
	for i := range ops {
		switch o, w := &ops[i], ops[i].writer; {
		case o.kind == flushOp && o.awaited:
			job.marks = append(job.marks, syncMark{w, w.written.Load(), o.done})
		case o.kind == flushOp:
			close(o.done)
		case w.err() != nil:
		case o.kind == checkpointOp:
			w.log.addCheckpoint(o.data, o.offset)
		default:
			w.log.publish(o.tail, s.active.volume)
			w.written.Store(o.tail.End)
			if s.caching {
				w.durable.Store(o.tail.End)
			} else {
				job.marks = append(job.marks, syncMark{writer: w, end: o.tail.End})
			}
			if s.caching || o.awaited {
				w.poke()
			}
		}
	}
	if v := s.active; len(job.marks) > 0 || v != nil && v.position-v.syncAsked >= writeBackBytes {
		if job.volume = v; v != nil {
			job.position, v.syncAsked = v.position, v.position
		}
		s.syncer.add(job)
	}
}

// roll passes the active volume on to be sealed.
func (s *stream) roll() {
	if s.active == nil {
		return
	}
	for w := range s.writers {
		w.checkpointDue.Store(true)
		w.poke()
	}
	clear(s.writers)
	s.syncer.add(syncJob{volume: s.active, position: s.active.position, full: true})
	s.active = nil
}
