package storage

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/troupe-broker/troupe/internal/batch"
)

// scrubInterval is how long a sealed volume goes unchecked, within one run.
const scrubInterval = 7 * 24 * time.Hour

// Scrub looks for damage that no reader has met, while there are still healthy
// copies to repair it from. Each call checks about one full volume's worth of
// those that are due: all at a start, and then each once a week.
//
// It returns the first damage of each log that has any, until that is cut away,
// and whether more volumes are due.
func (s *Store) Scrub(now time.Time) (damaged map[LogID]*DamageError, more bool, err error) {
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	s.space.measure() // On an idle node, nothing else would restore the ballast.
	s.mu.Lock()
	logs, due := slices.Collect(maps.Values(s.logs)), make(map[*volume]int64)
	for _, v := range s.volumes {
		if v.row.Sealed && v.segments.Load() > 0 && now.Sub(v.scrubbed) > scrubInterval {
			due[v] = v.row.Bytes
		}
	}
	s.mu.Unlock()

	budget := s.volumeBytes
	for _, v := range slices.SortedFunc(maps.Keys(due), func(a, b *volume) int { return cmp.Compare(a.id, b.id) }) {
		if more = budget <= 0; more {
			break
		}
		budget -= due[v]
		if failure := v.scrub(due[v], logs); failure != nil {
			err = errors.Join(err, failure)
		} else {
			v.scrubbed = now
		}
	}
	damaged = make(map[LogID]*DamageError)
	for _, l := range logs {
		if damage := l.knownDamage(); damage != nil {
			damaged[l.id] = damage
		}
	}
	return damaged, more || err != nil, err
}

// scrub reads the value log as a file, which keeps it out of the node's memory.
// Only if that finds fault does it go on to read each segment, to see whose it is.
func (v *volume) scrub(size int64, logs []*Log) error {
	contents, err := scanValues(v.valuesPath(), size)
	err = errors.Join(err, v.view(func(*badger.DB) error { return nil }))
	if errors.Is(err, errVolumeGone) || err == nil && !contents.damaged {
		return nil
	} else if isShortage(err) {
		return err
	}
	for _, l := range logs {
		for _, s := range l.Segments() {
			if s.Volume != v.id {
				continue
			}
			start, _ := l.Bounds()
			err := l.Replay(max(s.Base, start), s.End, func(batch.Batch) bool { return true })
			if damage, ok := errors.AsType[*DamageError](err); ok {
				l.noteDamage(s.ID, damage)
			} else if isShortage(err) {
				return err
			}
		}
	}
	return nil
}

func (l *Log) noteDamage(segment uint64, damage *DamageError) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		if s.ID == segment {
			s.damage = damage
		}
	}
}

// knownDamage is the first that a scrub has found, or the first gap between segments.
func (l *Log) knownDamage() *DamageError {
	l.mu.RLock()
	defer l.mu.RUnlock()
	next := l.start
	for _, s := range l.segments {
		if s.Base > next {
			return &DamageError{next, s.Base, errSegmentMissing}
		} else if d := s.damage; d != nil && d.From >= l.start && d.From < s.End {
			return d
		}
		next = max(next, s.End)
	}
	return nil
}

func (v *volume) isDamaged() bool {
	v.store.mu.Lock()
	defer v.store.mu.Unlock()
	return v.row.Damaged
}

// keepDamaged has a volume set aside, not deleted, once nothing needs it.
func (v *volume) keepDamaged() {
	s := v.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if !v.row.Damaged {
		v.row.Damaged = true
		s.housekeeper.nudge()
	}
}
