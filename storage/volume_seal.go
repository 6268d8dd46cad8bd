package storage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dgraph-io/badger/v4"
	sstable "github.com/dgraph-io/badger/v4/table"
)

// Badger writes a table through mapped memory, into a file that it insists on
// creating itself, so its blocks cannot be claimed beforehand. If the disk fills
// at that moment the write faults, and on a goroutine of Badger's that ends the
// process. Only DropPrefix writes the table on its caller's goroutine, where the
// fault can be caught. So each volume has a key that is there to be dropped, and
// a directory in the place of its second memtable, which stops DropPrefix once
// the table is written.
const (
	keyToDrop     = "\xff"
	secondWALName = "00002.mem"
)

// prepareFlush adds those two while there is room for them.
func (v *activeVolume) prepareFlush() error {
	if err := os.Mkdir(v.secondWALPath(), privateDir); err != nil {
		return err
	}
	txn := v.writable.NewTransactionAt(1, true)
	defer txn.Discard()
	return errors.Join(txn.Set([]byte(keyToDrop), nil), txn.CommitAt(1, nil))
}

func (v *volume) secondWALPath() string { return filepath.Join(v.indexDir(), secondWALName) }

// seal turns the memtable into the volume's index. The value log must be synced.
// After a shortage the volume is still readable, and seal may be called again.
func (v *activeVolume) seal() error {
	ensureRoom := v.store.space.ensure
	if v.flushed { // Badger's state allows no second try, so now Close writes the table.
		ensureRoom = v.store.space.ensureSteady
	}
	if err := ensureRoom(); err != nil {
		return err
	}
	v.closeFiles()
	v.mu.Lock()
	defer v.mu.Unlock()
	db := v.writable
	if db == nil { // An earlier attempt failed part of the way. A reader will make the index again.
		return nil
	}
	if !v.flushed {
		if err := v.flush(db); err != nil {
			return err
		}
	}
	v.db, v.writable = nil, nil // Lets go of the memtable.
	return errors.Join(db.Close(), os.Remove(v.secondWALPath()), v.noteIndex())
}

// flush leaves db with no memtable, and good only for closing, unless it fails.
func (v *activeVolume) flush(db *badger.DB) error {
	v.flushed = true
	err := guarded(func() error { return db.DropPrefix([]byte(keyToDrop)) })
	if err == nil || strings.Contains(err.Error(), secondWALName) {
		return nil
	}
	unfinished := sstable.NewFilename(1, v.indexDir())
	_, _ = os.Truncate(unfinished, 0), os.Remove(unfinished) // Badger keeps it mapped, if it got that far.
	return fmt.Errorf("%w, or failing: %w", ErrDiskFull, err)
}

// abandon closes a volume that holds nothing of value, without writing a table.
func (v *activeVolume) abandon() {
	v.closeFiles()
	v.mu.Lock()
	defer v.mu.Unlock()
	if db := v.writable; db != nil {
		v.db, v.writable = nil, nil
		_ = guarded(db.DropAll) // It too stops at the second memtable.
		_ = guarded(db.Close)
	}
}
