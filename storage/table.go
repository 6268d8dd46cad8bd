package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/dgraph-io/badger/v4"
)

// chunkBytes keeps a blob's parts out of Badger's value log, whose garbage
// collection we do not rely on.
const chunkBytes = 64 << 10

// A transaction ends at transactionBytes, well within Badger's limits on both
// its size and its number of rows.
const transactionBytes, rowOverheadBytes = 192 << 10, 128

const (
	tableMemBytes     = 2 << 20
	maxUnmergedTables = 5
)

// table is a small, long-lived Badger database whose every write is synced.
type table struct {
	dir     string
	space   *space
	logger  *slog.Logger
	witness witness

	mu      sync.RWMutex
	db      *badger.DB // Nil after a failed write.
	tally   tally
	claimed string // The write-ahead log that has its blocks.
}

// change sets a key, or deletes it if value is nil.
type change struct{ key, value []byte }

func openTable(dir string, space *space, logger *slog.Logger) (*table, error) {
	if err := errors.Join(space.ensure(), os.MkdirAll(dir, privateDir), removeEmptyLogs(dir)); err != nil {
		return nil, err
	}
	t := &table{dir: dir, space: space, logger: logger}
	err := t.openChecked()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(dir), err)
	}
	if t.witness, err = openWitness(dir); err != nil {
		return nil, errors.Join(err, t.db.Close())
	}
	return t, nil
}

func (t *table) openDB() (err error) {
	t.claimed = ""
	t.db, err = badger.Open(leanOptions(t.dir, badgerLogger{t.logger, slog.LevelWarn}).
		WithSyncWrites(true).
		WithBloomFalsePositive(0.01). // Each write looks up the row that it replaces, and most are new.
		WithMemTableSize(tableMemBytes).
		WithNumMemtables(2).
		WithNumLevelZeroTablesStall(1000).
		WithNumCompactors(0). // They would poll 40 times a second; tend does their work.
		WithValueThreshold(2 * chunkBytes).
		WithValueLogFileSize(32 << 20))
	return err
}

// removeEmptyLogs deletes the zero-length files that a kill can leave, and
// over which Badger refuses to open.
func removeEmptyLogs(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		ext := filepath.Ext(entry.Name())
		if info, statErr := entry.Info(); statErr == nil && info.Size() == 0 && (ext == ".mem" || ext == ".vlog") {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func (t *table) close() error {
	err := t.witness.Close()
	if t.db == nil {
		return err
	}
	// Closing writes a file. With no room for that, it is left as a crash would leave it.
	if shortage := t.space.ensure(); shortage != nil {
		return errors.Join(err, shortage)
	}
	return errors.Join(err, t.db.Close())
}

// reopen opens the database again, if a failed write closed it.
func (t *table) reopen() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.db != nil {
		return nil
	} else if err := errors.Join(t.space.ensure(), removeEmptyLogs(t.dir)); err != nil {
		return err
	}
	return t.openChecked()
}

// write applies changes durably and in order. Many of them take several
// transactions, so a crash may keep only a prefix.
func (t *table) write(changes []change) error {
	if err := errors.Join(t.space.ensure(), t.reopen()); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.tend(); err != nil {
		return err
	}
	for len(changes) > 0 {
		size, fit := 0, 0
		for ; fit < len(changes) && size < transactionBytes; fit++ {
			size += len(changes[fit].key) + len(changes[fit].value) + rowOverheadBytes
		}
		if err := t.commit(changes[:fit]); err != nil {
			// If Badger failed to begin a new memtable, its next write would end the process.
			err, t.db = errors.Join(err, t.db.Close()), nil
			return err
		}
		changes = changes[fit:]
	}
	if err := syncDir(t.dir); err != nil { // Badger does not, when it starts a new file.
		return err
	}
	t.witness.note(t.tally.Commits)
	return nil
}

// tend acts when Badger has begun a new write-ahead log. It gives that its disk
// blocks, and merges the tables that the earlier ones have become.
func (t *table) tend() error {
	entries, err := os.ReadDir(t.dir)
	for _, entry := range slices.Backward(entries) {
		if filepath.Ext(entry.Name()) != ".mem" {
			continue
		} else if entry.Name() != t.claimed {
			err = claimBlocks(filepath.Join(t.dir, entry.Name()), tableMemBytes+2*transactionBytes)
			if err == nil && t.db.Levels()[0].NumTables > maxUnmergedTables {
				err = t.db.Flatten(1)
			}
		}
		if err == nil {
			t.claimed = entry.Name()
		}
		break
	}
	return err
}

func (t *table) commit(changes []change) error {
	next := tally{t.tally.Commits + 1, t.tally.Sum}
	err := t.db.Update(func(txn *badger.Txn) error {
		for _, c := range changes {
			replaced, err := sumOf(txn, c.key)
			if next.Sum -= replaced; c.value == nil {
				err = errors.Join(err, txn.Delete(c.key))
			} else {
				next.Sum += rowSum(c.key, c.value)
				err = errors.Join(err, txn.Set(c.key, c.value))
			}
			if err != nil {
				return err
			}
		}
		return txn.Set([]byte(tallyKey), encode(nil, next))
	})
	if err == nil {
		t.tally = next
	}
	return err
}

// scan visits the keys with a prefix in order. The slices are only lent.
func (t *table) scan(prefix []byte, visit func(key, value []byte) error) error {
	if err := t.reopen(); err != nil {
		return err
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.scanAll(prefix, func(key, value []byte) error {
		if string(key) == tallyKey {
			return nil
		}
		return visit(key, value)
	})
}

func (t *table) scanAll(prefix []byte, visit func(key, value []byte) error) error {
	return guarded(func() error {
		return t.db.View(func(txn *badger.Txn) error {
			it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
			defer it.Close()
			for it.Rewind(); it.Valid(); it.Next() {
				item := it.Item()
				if err := item.Value(func(value []byte) error { return visit(item.Key(), value) }); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// putBlob stores a value of any size, never to be changed, under key followed
// by a part number. Part 0 comes last: a blob that has it is whole.
func putBlob(changes []change, key, blob []byte) []change {
	for part := blobParts(len(blob)) - 1; part >= 0; part-- {
		changes = append(changes, change{partKey(key, part), blob[part*chunkBytes : min(len(blob), (part+1)*chunkBytes)]})
	}
	return changes
}

func deleteBlob(changes []change, key []byte, parts int) []change {
	for part := range parts {
		changes = append(changes, change{key: partKey(key, part)})
	}
	return changes
}

func blobParts(size int) int { return size/chunkBytes + 1 }

func partKey(key []byte, part int) []byte {
	return binary.BigEndian.AppendUint32(slices.Clip(key), uint32(part))
}

func (t *table) readBlob(key []byte) (blob []byte, err error) {
	err = t.scan(key, func(_, part []byte) error {
		blob = append(blob, part...)
		return nil
	})
	return blob, err
}

type blobInfo struct {
	key   []byte
	parts int
	whole bool
}

// listBlobs finds the blobs whose keys have a prefix, in order of key.
func (t *table) listBlobs(prefix []byte) (blobs []blobInfo, err error) {
	err = t.scan(prefix, func(full, _ []byte) error {
		key, part := full[:len(full)-4], int(binary.BigEndian.Uint32(full[len(full)-4:]))
		if len(blobs) == 0 || !bytes.Equal(blobs[len(blobs)-1].key, key) {
			blobs = append(blobs, blobInfo{key: bytes.Clone(key), whole: part == 0})
		}
		blobs[len(blobs)-1].parts = part + 1
		return nil
	})
	return blobs, err
}
