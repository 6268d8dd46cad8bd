package storage

import (
	"context"
	"errors"
	"slices"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/buffers"
)

// rewriteChunkBytes is read, written and synced at a time. Small syncs keep a
// rewrite from holding up those that producers wait for.
const rewriteChunkBytes = 1 << 20

// Run is consecutive sealed segments of one log, to be rewritten as one.
type Run struct {
	Log      *Log
	Segments []Segment
	// Filter, if set, returns what to keep of each batch, which may be nil.
	Filter func(b batch.Batch, last bool) (batch.Batch, error)
	// Finish, if set, may amend the new segment's CleanTo and Revisit.
	Finish func(*Segment)
	// Valid, if set, is asked just before the new segment takes effect.
	Valid func() bool
}

// Fits reports whether the run is sure to have room for another segment.
func (r *Run) Fits(s Segment, maxBytes int64) bool {
	bytes, batches := r.size()
	return bytes+s.Bytes <= min(maxBytes, r.Log.store.volumeBytes/4) && batches+s.Batches <= maxVolumeEntries/4
}

func (r *Run) size() (bytes, batches int64) {
	for _, s := range r.Segments {
		bytes, batches = bytes+s.Bytes, batches+s.Batches
	}
	return bytes, batches
}

// Rewriter copies runs of segments into new volumes. The order is: sync the new
// volume, swap the segments, commit the catalog, let readers finish, delete the
// old volumes. A crash at any point leaves each run wholly old or wholly new.
type Rewriter struct {
	store  *Store
	chunk  *buffers.Buffer
	volume *activeVolume
	copied []copiedRun
}

type copiedRun struct {
	Run
	result Segment
}

// Rewrite lends a Rewriter to work, and commits what it has copied. Only one
// runs at a time.
func (s *Store) Rewrite(pool *buffers.Pool, work func(*Rewriter) error) error {
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	w := &Rewriter{store: s, chunk: pool.Get(rewriteChunkBytes)}
	defer w.chunk.Release()
	err := work(w)
	return errors.Join(err, w.commit())
}

// SealActive seals the volumes being written, so that their segments can be rewritten.
func (w *Rewriter) SealActive() { w.store.roll() }

// IsSealed reports whether a segment can be rewritten.
func (w *Rewriter) IsSealed(s Segment) bool {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	v := w.store.volumes[s.Volume]
	return v != nil && v.row.Sealed
}

// Copy rewrites a run. If it fails, the run stays as it is.
func (w *Rewriter) Copy(ctx context.Context, run Run) error {
	if err := w.makeRoom(&run); err != nil {
		return err
	}
	first, last := run.Segments[0], run.Segments[len(run.Segments)-1]
	run.Log.mu.RLock()
	base := min(max(first.Base, run.Log.floor), last.End)
	run.Log.mu.RUnlock()
	result := Segment{
		ID: last.ID, Absorbs: first.Absorbs, Previous: first.Previous, Volume: w.volume.id,
		Base: base, End: base, MaxTimestamp: -1, Created: last.Created, CleanTo: last.CleanTo, Revisit: last.Revisit,
	}
	entries := []entry{result.headerEntry(run.Log.id)}
	for next := base; next < last.End; entries = entries[:0] {
		w.chunk.B = w.chunk.B[:0]
		after, err := run.Log.Read(w.chunk, next, last.End, rewriteChunkBytes, true)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		} else if after == next {
			after = last.End
		}
		for b := range batch.All(w.chunk.B) {
			if run.Filter != nil {
				if b, err = run.Filter(b, b.End() == last.End); err != nil {
					return err
				}
			}
			if b != nil {
				entries = append(entries, result.extend(b))
			}
		}
		if next = after; next == last.End && result.End < last.End {
			// A truncation ended the run inside a hole. An entry beyond its end says so.
			entries = append(entries, entry{batchAfterHoleEntry, entryKey{result.ID, last.End + 1, -1}, make([]byte, minValueBytes)})
		}
		if err := w.write(entries); err != nil {
			return err
		}
	}
	if result.End = last.End; run.Finish != nil {
		run.Finish(&result)
	}
	w.copied = append(w.copied, copiedRun{run, result})
	return nil
}

func (w *Rewriter) write(entries []entry) error {
	for chunk := range slices.Chunk(entries, maxCommitEntries) {
		var size int64
		for _, e := range chunk {
			size += entryBytes(len(e.value))
		}
		// Filtering can make batches grow, so a rewritten volume has spare room.
		if w.volume.position+size > maxValueLogBytes || w.volume.entries+len(chunk) > maxVolumeEntries+2 {
			return errTooLarge
		}
		if err := w.store.space.ensure(); err != nil { // It must leave room to close the volume.
			return err
		} else if err := w.volume.commit(chunk); err != nil {
			return err
		}
	}
	if w.volume.position-w.volume.synced.Load() < rewriteChunkBytes {
		return nil
	}
	return w.volume.sync(w.volume.position)
}

// makeRoom also sees to it that no segment id is written twice to one volume.
func (w *Rewriter) makeRoom(run *Run) (err error) {
	bytes, batches := run.size()
	id := run.Segments[len(run.Segments)-1].ID
	if w.volume != nil && w.volume.hasRoom(int(batches)+2, bytes+(batches+2)*entryBytes(0)*2) && !w.volume.rewritten[id] {
		w.volume.rewritten[id] = true
		return nil
	}
	if err := w.commit(); err != nil {
		return err
	}
	if w.volume, err = w.store.createVolume(false); err != nil {
		return err
	}
	// Listed as sealed from the start, it is simply deleted after a crash. The
	// count of one keeps it until its segments do.
	w.volume.segments.Store(1)
	w.volume.rewritten = map[uint64]bool{id: true}
	w.store.markSealed(w.volume.volume, 0, nil)
	if err := w.store.enlist(w.volume); err != nil {
		w.volume.segments.Store(0)
		w.volume = nil
		return err
	}
	return nil
}

func (w *Rewriter) commit() error {
	v, copied := w.volume, w.copied
	if w.volume, w.copied = nil, nil; v == nil {
		return nil
	}
	err := errors.Join(v.sync(v.position), v.seal())
	if err == nil {
		w.store.markSealed(v.volume, v.position, nil)
		for _, c := range copied {
			if c.Valid == nil || c.Valid() {
				c.Log.replace(c.Segments, &segment{Segment: c.result, volume: v.volume})
			}
		}
	}
	v.abandon() // Unless it is sealed.
	v.segments.Add(-1)
	return errors.Join(err, w.store.flush())
}

// replace swaps segments for their copy, unless they have changed meanwhile.
func (l *Log) replace(old []Segment, merged *segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	from := slices.IndexFunc(l.segments, func(s *segment) bool { return s.ID == old[0].ID })
	to := slices.IndexFunc(l.segments, func(s *segment) bool { return s.ID == merged.ID }) + 1
	if from < 0 || to <= from {
		return
	}
	present := slices.DeleteFunc(slices.Clone(l.segments[from:to]), func(s *segment) bool { return s.Base == s.End })
	if !slices.EqualFunc(present, old, func(s *segment, was Segment) bool { return s.Segment == was }) {
		return
	}
	merged.volume.segments.Add(1)
	for _, s := range l.segments[from:to] {
		if s.ID == merged.ID {
			merged.stored = s.stored // Its row is overwritten.
			l.release(s)
		} else {
			l.drop(s)
		}
	}
	l.segments = slices.Replace(l.segments, from, to, merged)
}

// CleanTo is the offset below which compaction has dealt with the whole log.
func (l *Log) CleanTo() int64 {
	clean, _ := l.Bounds()
	for _, s := range l.Segments() {
		if clean = max(clean, s.CleanTo); s.CleanTo < s.End {
			break
		}
	}
	return clean
}
