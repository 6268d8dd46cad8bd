package storage

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
)

// A volume is sealed before its one value log or its one memtable fills, so
// Badger never rotates, flushes or compacts behind our back.
const (
	maxVolumeBytes   = 256 << 20
	maxVolumeEntries = 64 << 10
	maxValueLogBytes = maxVolumeBytes * 5 / 4
	memTableBytes    = 8 << 20

	// minValueBytes sends every value of ours to the value log, and keeps out
	// the shorter one with which Badger ends a transaction.
	minValueBytes = 32

	// maxOpenVolumes bounds the sealed volumes that are open for reading.
	maxOpenVolumes = 64
)

// errVolumeGone tells a reader to look up its segment again.
var errVolumeGone = errors.New("the volume has been closed")

// volume is one write-once Badger database. Its value log is the truth; the
// index directory beside it can be made again from that.
type volume struct {
	store *Store
	id    uint64

	row      volumeRow    // Guarded by store.mu.
	sealed   atomic.Bool  // Mirrors row.Sealed, for those who hold a Log's lock.
	segments atomic.Int64 // How many live segments it holds, and readers that need it kept.
	lastRead atomic.Int64
	// era counts the requested rolls before its first write.
	era atomic.Int64
	// written is how much of an active volume is used.
	written  atomic.Int64
	surveyed int64 // What that was when Reclaim last looked.
	// scrubbed is when it was last checked, or created, in this run.
	scrubbed time.Time

	// mu is held for reading by every user of db, since Badger panics if it is
	// closed under them.
	mu      sync.RWMutex
	db      *badger.DB
	retired bool
}

func (s *Store) volumesDir() string { return filepath.Join(s.path, "volumes") }

func (v *volume) dir() string        { return filepath.Join(v.store.volumesDir(), fmt.Sprintf("%08d", v.id)) }
func (v *volume) indexDir() string   { return filepath.Join(v.dir(), "index") }
func (v *volume) valuesPath() string { return filepath.Join(v.dir(), "000001.vlog") }
func (v *volume) walPath() string    { return filepath.Join(v.indexDir(), "00001.mem") }

func volumeOptions(indexDir, valuesDir string, logger *slog.Logger) badger.Options {
	return leanOptions(indexDir, badgerLogger{logger, slog.LevelDebug}). // We report a volume's errors ourselves.
										WithValueDir(valuesDir).
										WithMemTableSize(memTableBytes).
										WithNumCompactors(0).
										WithValueThreshold(minValueBytes).
										WithValueLogFileSize(maxValueLogBytes)
}

// view lends the database to read, opening it if it is sealed and closed.
func (v *volume) view(read func(*badger.DB) error) error {
	v.lastRead.Store(v.store.openVolumes.clock.Load())
	for {
		v.mu.RLock()
		if v.db != nil {
			defer v.mu.RUnlock()
			return guarded(func() error { return read(v.db) })
		}
		v.mu.RUnlock()
		if err := v.openForReading(); err != nil {
			return err
		}
	}
}

func (v *volume) openForReading() error {
	if oldest := v.store.openVolumes.admit(v); oldest != nil {
		if err := oldest.closeDB(); err != nil {
			return err
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.retired {
		return errVolumeGone
	} else if v.db != nil {
		return nil
	}
	if err := v.ensureIndex(); err != nil {
		return err
	}
	db, err := v.store.openManaged(v.indexDir(), v.dir(), true)
	v.db = db
	return err
}

// closeDB waits for readers. Later ones open the volume again.
func (v *volume) closeDB() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	db := v.db
	if v.db = nil; db == nil {
		return nil
	}
	return db.Close()
}

// retire closes the volume for good.
func (v *volume) retire() error {
	v.mu.Lock()
	v.retired = true
	v.mu.Unlock()
	return v.closeDB()
}

// openVolumes tracks the sealed volumes that are open for reading.
type openVolumes struct {
	clock atomic.Int64 // Ticks whenever one is opened.

	mu      sync.Mutex
	volumes []*volume
}

// admit adds v, and returns the least recently read volume if it must make way.
func (o *openVolumes) admit(v *volume) (evicted *volume) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if slices.Contains(o.volumes, v) {
		return nil
	}
	v.lastRead.Store(o.clock.Add(1))
	if len(o.volumes) == maxOpenVolumes {
		evicted = slices.MinFunc(o.volumes, func(a, b *volume) int { return int(a.lastRead.Load() - b.lastRead.Load()) })
		o.volumes = slices.DeleteFunc(o.volumes, func(open *volume) bool { return open == evicted })
	}
	o.volumes = append(o.volumes, v)
	return evicted
}
