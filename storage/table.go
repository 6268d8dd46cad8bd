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

	"github.com/dgraph-io/badger/v4"
)

// chunkBytes keeps a blob's parts out of Badger's value log, whose garbage
// collection we do not rely on.
const chunkBytes = 64 << 10

// table is a small, long-lived Badger database whose every write is synced.
type table struct {
	db    *badger.DB
	dir   string
	space *space
}

// change sets a key, or deletes it if value is nil.
type change struct{ key, value []byte }

func openTable(dir string, space *space, logger *slog.Logger) (*table, error) {
	if err := errors.Join(space.ensure(), os.MkdirAll(dir, privateDir), removeEmptyLogs(dir)); err != nil {
		return nil, err
	}
	t := &table{dir: dir, space: space}
	err := guarded(func() (err error) {
		t.db, err = badger.Open(leanOptions(dir, logger).
			WithSyncWrites(true).
			WithMemTableSize(2 << 20).
			WithNumMemtables(2).
			WithNumCompactors(2).
			WithValueThreshold(2 * chunkBytes).
			WithValueLogFileSize(32 << 20))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(dir), err)
	}
	return t, nil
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
	_ = t.space.ensure() // Closing writes a file. If even that finds no room, nothing else will help.
	return t.db.Close()
}

// write applies changes durably and in order. Many of them take several
// transactions, so a crash may keep only a prefix.
func (t *table) write(changes []change) error {
	if err := t.space.ensure(); err != nil {
		return err
	}
	for len(changes) > 0 {
		err := t.db.Update(func(txn *badger.Txn) (err error) {
			for ; len(changes) > 0; changes = changes[1:] {
				if c := changes[0]; c.value == nil {
					err = txn.Delete(c.key)
				} else {
					err = txn.Set(c.key, c.value)
				}
				if errors.Is(err, badger.ErrTxnTooBig) {
					return nil
				} else if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return syncDir(t.dir) // Badger does not, when it starts a new file.
}

// scan visits the keys with a prefix in order. The slices are only lent.
func (t *table) scan(prefix []byte, visit func(key, value []byte) error) error {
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
