package storage

import (
	"fmt"
	"log/slog"
	"sync"
)

// Key prefixes in the catalog.
const (
	storePrefix      = 'm' // → storeRow
	volumePrefix     = 'v' // volume id → volumeRow
	startPrefix      = 'l' // LogID → first offset
	segmentPrefix    = 's' // LogID, segment id → Segment
	checkpointPrefix = 'c' // LogID, checkpointID, part → derived state
)

type storeRow struct {
	// Starts forms the high bits of segment ids, so that a segment lost in a
	// crash never shares its id with a later one.
	Starts uint32
	Loss
}

type volumeRow struct {
	Sealed  bool
	Caching bool
	// Damaged volumes are set aside when their time comes, not deleted.
	Damaged bool
	Bytes   int64
	// IndexChecksum covers the files of a sealed volume's index.
	IndexChecksum uint32
}

func volumeKey(id uint64) []byte             { return encode([]byte{volumePrefix}, id) }
func startKey(log LogID) []byte              { return encode([]byte{startPrefix}, log) }
func segmentKey(log LogID, id uint64) []byte { return encode([]byte{segmentPrefix}, log, id) }

func checkpointKey(log LogID, id checkpointID) []byte {
	return encode([]byte{checkpointPrefix}, log, id)
}

// catalog is the database that outlives volumes.
type catalog struct {
	table *table

	mu      sync.Mutex // Held for a whole flush.
	pending []change   // What a failed flush left to write.
	header  storeRow
	volumes map[uint64]volumeRow
	dead    []*volume // Those that no segment on disk refers to.
}

func openCatalog(dir string, space *space, logger *slog.Logger) (*catalog, error) {
	t, err := openTable(dir, space, logger)
	if err != nil {
		return nil, err
	}
	return &catalog{table: t, volumes: make(map[uint64]volumeRow)}, nil
}

// flush brings the catalog up to date, and passes on the volumes that it then no
// longer needs. Callers that arrive during one flush share the next.
func (s *Store) flush() error {
	c := s.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	return s.flushLocked()
}

func (s *Store) flushLocked() error {
	c := s.catalog
	s.mu.Lock()
	var rows []change
	var dead []*volume
	for id, v := range s.volumes {
		if stored, ok := c.volumes[id]; !ok || stored != v.row {
			rows, c.volumes[id] = append(rows, change{volumeKey(id), encode(nil, v.row)}), v.row
		}
		if v.row.Sealed && v.segments.Load() == 0 {
			dead = append(dead, v)
		}
	}
	if c.header != s.header {
		c.pending, c.header = append(c.pending, change{[]byte{storePrefix}, encode(nil, s.header)}), s.header
	}
	dirty := s.dirty
	s.dirty = make(map[*Log]struct{})
	s.mu.Unlock()

	for l := range dirty {
		c.pending = l.collect(c.pending)
	}
	c.pending = append(c.pending, rows...) // Last: a volume is sealed only once its segments are listed.
	if len(c.pending) > 0 {
		if err := c.table.write(c.pending); err != nil {
			return fmt.Errorf("catalog: %w", err)
		}
	}
	if c.pending, c.dead = nil, dead; len(dead) > 0 {
		s.housekeeper.nudge()
	}
	return nil
}
