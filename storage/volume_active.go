package storage

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
)

const (
	// maxCommitEntries keeps a commit within Badger's limit on transactions.
	maxCommitEntries = 4096
	// walBytesPerEntry covers an entry's pointer and a commit's closing entry.
	walBytesPerEntry = 112
	// measureEveryBytes is how much is written between looks at the free space.
	measureEveryBytes = 1 << 20
)

// activeVolume is a volume that takes writes. One goroutine commits to it, and
// one other may sync it meanwhile.
type activeVolume struct {
	*volume
	writable    *badger.DB
	values, wal mappedFile
	witness     witness
	caching     bool

	position  int64        // Where the next entry goes in the value log.
	synced    atomic.Int64 // How much of the value log is durable.
	syncAsked int64        // How much of it will be.
	entries   int
	logs      map[*Log]struct{} // Those with a segment here.
	mapping   mapping           // Belongs to whoever syncs.
	rewritten map[uint64]bool   // The segments that a Rewriter has put here.
	flushed   bool              // Writing its table has been tried.
}

// entry is one key and value of a commit.
type entry struct {
	kind  entryKind
	key   entryKey
	value []byte
}

func (s *Store) createVolume(caching bool) (_ *activeVolume, err error) {
	if err := s.space.ensure(); err != nil {
		return nil, err
	}
	v := &activeVolume{
		volume:   &volume{store: s, id: s.lastVolume.Add(1), row: volumeRow{Caching: caching}, scrubbed: time.Now()},
		caching:  caching,
		position: logFileHeaderBytes,
		logs:     make(map[*Log]struct{}),
	}
	defer func() {
		if err != nil {
			v.abandon()
			err = fmt.Errorf("create volume %d: %w", v.id, errors.Join(err, os.RemoveAll(v.dir())))
		}
	}()
	if err := os.MkdirAll(v.indexDir(), privateDir); err != nil {
		return nil, err
	}
	if v.writable, err = s.openManaged(v.indexDir(), v.dir(), false); err != nil {
		return nil, err
	}
	v.db = v.writable
	if err := errors.Join(v.values.open(v.valuesPath(), s.zeros), v.wal.open(v.walPath(), s.zeros)); err != nil {
		return nil, err
	}
	if v.witness, err = openWitness(v.dir()); err != nil {
		return nil, err
	}
	if err := errors.Join(v.prepareFlush(), v.values.Sync(), syncDir(v.dir()), syncDir(s.volumesDir())); err != nil {
		return nil, err
	}
	return v, nil
}

func (v *activeVolume) closeFiles() {
	_, _, _ = v.values.Close(), v.wal.Close(), v.witness.Close() // Nothing written through them counts.
}

// hasRoom reports whether a commit of this size would fit.
func (v *activeVolume) hasRoom(entries int, bytes int64) bool {
	return v.entries+entries <= maxVolumeEntries && v.position+bytes <= v.store.volumeBytes
}

// commit writes entries as one Badger transaction. It does not sync.
func (v *activeVolume) commit(entries []entry) error {
	var size int64
	for i := range entries {
		size += entryBytes(len(entries[i].value))
	}
	note := commitNote{synced: v.synced.Load(), end: v.position + size}
	err := errors.Join(v.values.cover(note.end), v.wal.cover(int64(v.entries+len(entries)+1)*walBytesPerEntry))
	if err != nil || note.end/measureEveryBytes != v.position/measureEveryBytes {
		v.store.space.measure()
	}
	if err != nil {
		return err
	}

	txn := v.writable.NewTransactionAt(note.version(), true)
	defer txn.Discard()
	keys := make([]byte, 0, len(entries)*keyBytes)
	staged := make([]badger.Entry, len(entries))
	for i, e := range entries {
		keys = e.key.appendTo(keys)
		staged[i] = badger.Entry{Key: keys[i*keyBytes:], Value: e.value, UserMeta: byte(e.kind)}
		if err := txn.SetEntry(&staged[i]); err != nil {
			return err
		}
	}
	v.position, v.entries = note.end, v.entries+len(entries)
	v.written.Store(v.position)
	return txn.CommitAt(note.version(), nil)
}

// sync makes durable every commit that ended at or before position.
func (v *activeVolume) sync(position int64) error {
	if v.synced.Load() >= position {
		return nil
	}
	began := time.Now()
	v.unmap(v.synced.Load(), position)
	if err := syncValues(v.writable, v.values.File); err != nil {
		return fmt.Errorf("sync volume %d: %w", v.id, err)
	}
	v.store.syncs.Add(1)
	v.store.syncTime.Add(int64(time.Since(began)))
	v.synced.Store(position)
	v.witness.note(position)
	return nil
}
