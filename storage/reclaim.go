package storage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
)

const (
	// maxBloat is how much larger than their live contents sealed volumes may be, in all.
	maxBloat = 1.4
	// Volumes under a sixteenth of the full size are merged once there are this many.
	maxSmallVolumes = 16
)

// usage is what one volume holds that is still wanted.
type usage struct {
	volume    *volume
	size      int64
	live      int64
	runs      []Run
	untouched bool // An active volume that has not grown since the last look.
}

// Reclaim frees the space that a few live segments pin in mostly dead volumes,
// by copying them out. Volumes that are wholly dead need no help.
func (w *Rewriter) Reclaim(ctx context.Context) error {
	sealed, active := w.store.survey()
	worthSealing := func(u *usage) bool { return u.untouched && u.size-u.live > max(u.size/2, w.store.volumeBytes/256) }
	if slices.ContainsFunc(active, worthSealing) { // On a quiet node it would never fill.
		w.SealActive()
		return nil // Retention must first let go of what it can.
	}

	var size, live int64
	var small []*usage
	for _, u := range sealed {
		if size, live = size+u.size, live+u.live; u.size < w.store.volumeBytes/16 {
			small = append(small, u)
		}
	}
	if len(small) <= maxSmallVolumes {
		small = nil
	}
	chosen := small
	slices.SortFunc(sealed, func(a, b *usage) int {
		return cmp.Compare(float64(a.live)/float64(a.size), float64(b.live)/float64(b.size))
	})
	for _, u := range sealed {
		if float64(size-w.store.volumeBytes/256) <= maxBloat*float64(live) {
			break
		}
		if size -= u.size - u.live; !slices.Contains(small, u) {
			chosen = append(chosen, u)
		}
	}

	var failures error
	for _, u := range chosen {
		for _, run := range u.runs {
			err := w.Copy(ctx, run)
			if _, damaged := errors.AsType[*DamageError](err); damaged {
				failures = errors.Join(failures, err)
			} else if err != nil && !errors.Is(err, ErrTrimmed) {
				return errors.Join(failures, err)
			}
		}
		if w.store.Writable() != nil { // There is no room to put off freeing the old volume.
			failures = errors.Join(failures, w.commit())
		}
	}
	return failures
}

// survey leaves out volumes that are damaged, or dead already.
func (s *Store) survey() (sealed, active []*usage) {
	s.mu.Lock()
	logs := slices.Collect(maps.Values(s.logs))
	byVolume := make(map[*volume]*usage, len(s.volumes))
	for _, v := range s.volumes {
		u := &usage{volume: v, size: v.row.Bytes}
		switch {
		case !v.row.Sealed:
			u.size = v.written.Load()
			u.untouched, v.surveyed = u.size == v.surveyed, u.size
			active = append(active, u)
		case v.row.Damaged || v.segments.Load() == 0 || u.size == 0:
			continue
		default:
			sealed = append(sealed, u)
		}
		byVolume[v] = u
	}
	s.mu.Unlock()

	for _, l := range logs {
		l.mu.RLock()
		for _, seg := range l.segments {
			if u := byVolume[seg.volume]; u != nil {
				floor := l.floor
				if !seg.isSealed() {
					floor = l.start // Sealing brings a checkpoint, and then the floor follows.
				}
				u.live += seg.footprint(floor)
				u.runs = append(u.runs, Run{Log: l, Segments: []Segment{seg.Segment}})
			}
		}
		l.mu.RUnlock()
	}
	return sealed, active
}

// footprint estimates what a copy of the segment from an offset on would take.
func (s *Segment) footprint(from int64) int64 {
	whole := s.Bytes + s.Batches*entryBytes(0)
	if from > s.Base && s.End > s.Base {
		whole = int64(float64(whole) * float64(max(s.End-from, 0)) / float64(s.End-s.Base))
	}
	return whole + entryBytes(2*minValueBytes)
}
