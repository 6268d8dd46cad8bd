package storage

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
)

// found is a segment that the catalog lists, or that a scan turned up.
type found struct {
	log     LogID
	segment *segment
}

// recover loads the catalog, and seals every volume that a crash left open.
// None is ever appended to again.
func (s *Store) recover() error {
	if err := os.MkdirAll(s.volumesDir(), privateDir); err != nil {
		return err
	}
	segments, err := s.loadCatalog()
	if err != nil {
		return fmt.Errorf("catalog: %w", err)
	}
	if err := s.setAsideUnlisted(); err != nil {
		return err
	}
	for _, v := range s.volumes {
		if !v.row.Sealed {
			salvaged, err := s.recoverVolume(v)
			if err != nil {
				return fmt.Errorf("recover volume %d: %w", v.id, err)
			}
			segments = append(segments, salvaged...)
		}
	}
	s.assemble(segments)
	if err := s.loadCheckpoints(); err != nil {
		return fmt.Errorf("catalog: %w", err)
	}
	s.header.Starts++
	s.lastSegment.Store(uint64(s.header.Starts) << 36)
	return errors.Join(s.flush(), syncDir(s.path))
}

func (s *Store) loadCatalog() (segments []found, err error) {
	c := s.catalog
	err = errors.Join(
		c.table.scan([]byte{storePrefix}, func(_, value []byte) error { return decode(value, &s.header) }),
		c.table.scan([]byte{volumePrefix}, func(key, value []byte) error {
			v := &volume{store: s}
			err := errors.Join(decode(key[1:], &v.id), decode(value, &v.row))
			v.sealed.Store(v.row.Sealed)
			s.volumes[v.id], c.volumes[v.id] = v, v.row
			s.lastVolume.Store(v.id)
			return err
		}),
		c.table.scan([]byte{startPrefix}, func(key, value []byte) error {
			var id LogID
			err := decode(key[1:], &id)
			l := s.Log(id)
			err = errors.Join(err, decode(value, &l.start))
			l.storedStart = l.start
			return err
		}),
		c.table.scan([]byte{segmentPrefix}, func(key, value []byte) error {
			f := found{segment: new(segment)}
			if err := errors.Join(decode(key[1:], &f.log), decode(value, &f.segment.stored)); err != nil {
				return err
			}
			f.segment.Segment, f.segment.volume = f.segment.stored, s.volumes[f.segment.stored.Volume]
			switch {
			case f.segment.Volume != 0 && f.segment.volume == nil:
				return fmt.Errorf("a segment of %v names volume %d, which is not listed", f.log, f.segment.Volume)
			case f.segment.isSealed():
				segments = append(segments, f)
			default: // Sealing was cut short, and the scan will find the segment again.
				c.pending = append(c.pending, change{key: segmentKey(f.log, f.segment.ID)})
			}
			return nil
		}),
	)
	return segments, err
}

// setAsideUnlisted deals with volumes that the catalog does not know. One that
// a crash caught being created is empty; any other means a damaged catalog.
func (s *Store) setAsideUnlisted() error {
	dirs, err := os.ReadDir(s.volumesDir())
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		id, err := strconv.ParseUint(dir.Name(), 10, 64)
		if err != nil || s.volumes[id] != nil {
			continue
		}
		v := &volume{store: s, id: id}
		contents, err := scanValues(v.valuesPath(), 0)
		if err != nil {
			return err
		}
		if len(contents.entries) > 0 {
			s.header.Damage = true
			err = s.setAside(v.dir())
		} else {
			err = os.RemoveAll(v.dir())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recoverVolume seals a volume with what can be read of it, and returns its segments.
func (s *Store) recoverVolume(v *volume) ([]found, error) {
	synced, err := readWitness(v.dir())
	if err != nil {
		return nil, err
	}
	contents, err := scanValues(v.valuesPath(), synced)
	if err != nil {
		return nil, err
	}
	s.header.Cache = s.header.Cache || v.row.Caching
	if contents.damaged {
		s.logger.Error("a volume is damaged: its files are kept, and what can be read of it is served", "path", v.dir())
		s.header.Damage, v.row.Damaged = true, true
	}
	if len(contents.entries) > 0 {
		if err := errors.Join(v.settleValues(contents), v.rebuildIndex(contents.wal)); err != nil {
			return nil, err
		}
	}
	s.markSealed(v, contents.end, nil)

	byID := make(map[uint64]*segment)
	var segments []found
	for _, e := range contents.entries { // Within a commit, entries come in any order.
		if h, id := e.header, e.key.segment; e.kind == segmentEntry {
			byID[id] = &segment{volume: v, Segment: Segment{
				ID: id, Absorbs: id, Previous: h.Previous, Volume: v.id, Base: h.Base, End: h.Base, MaxTimestamp: -1, Created: h.Created,
			}}
			segments = append(segments, found{h.Log, byID[id]})
		}
	}
	for _, e := range contents.entries {
		if seg := byID[e.key.segment]; seg != nil && e.kind != segmentEntry {
			seg.include(e.key, e.size)
		}
	}
	return segments, nil
}

// settleValues cuts off the torn tail, and syncs what a killed process may have
// left in the page cache, which is about to count as durable.
func (v *volume) settleValues(contents scanned) error {
	f, err := os.OpenFile(v.valuesPath(), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if !contents.damaged {
		err = f.Truncate(contents.end)
	}
	return errors.Join(err, f.Sync(), f.Close())
}

// assemble puts segments together into logs, in the order they were begun.
func (s *Store) assemble(segments []found) {
	slices.SortFunc(segments, func(a, b found) int { return cmp.Compare(a.segment.ID, b.segment.ID) })
	for _, f := range segments {
		l := s.Log(f.log)
		if salvaged := f.segment.stored.ID == 0; salvaged {
			// A power cut may keep a volume's head and lose the tail of the one
			// before. Such a segment was never acknowledged as synced.
			if !s.header.Damage && !l.leadsUpTo(&f.segment.Segment) {
				continue
			}
			s.dirty[l] = struct{}{}
		}
		l.adopt(f.segment)
	}
	for _, l := range s.logs {
		if end := l.last().End; end < l.start { // Caching lost records that were already trimmed.
			id := l.last().ID + 1
			l.adopt(&segment{Segment: Segment{ID: id, Absorbs: id, Base: l.start, End: l.start, MaxTimestamp: -1}})
			s.dirty[l] = struct{}{}
		}
	}
}

// leadsUpTo reports whether the log holds all that came before s.
func (l *Log) leadsUpTo(s *Segment) bool {
	return s.Previous == 0 || l.segmentOf(&checkpoint{checkpointID: checkpointID{s.Previous, s.Base}}) != nil
}

func (s *Store) loadCheckpoints() error {
	blobs, err := s.catalog.table.listBlobs([]byte{checkpointPrefix})
	for _, blob := range blobs {
		var id LogID
		c := &checkpoint{parts: blob.parts}
		err = errors.Join(err, decode(blob.key[1:], &id, &c.checkpointID))
		if l := s.logs[id]; l != nil && blob.whole && l.segmentOf(c) != nil {
			l.checkpoints = append(l.checkpoints, c)
		} else {
			s.catalog.pending = deleteBlob(s.catalog.pending, blob.key, blob.parts)
		}
	}
	return err
}
