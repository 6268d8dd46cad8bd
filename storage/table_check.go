package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	sstable "github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

// tallyKey sorts after every key of a table's user, who never sees it.
const tallyKey = "\xff"

// tally is stored with each of a table's transactions. Badger takes damage for a
// torn write, and opens with whatever came before it; the tally gives that away.
type tally struct {
	Commits int64
	// Sum adds up the checksums of all the rows.
	Sum uint32
}

func rowSum(key, value []byte) uint32 { return checksum(key)*31 + checksum(value) }

// sumOf returns what the row with a key adds to the tally, if there is one.
func sumOf(txn *badger.Txn, key []byte) (sum uint32, err error) {
	item, err := txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	err = item.Value(func(value []byte) error {
		sum = rowSum(key, value)
		return nil
	})
	return sum, err
}

// openChecked opens a table only if it holds all that it ever committed. If not,
// the files stay as they were found, for whoever can make more of them.
func (t *table) openChecked() error {
	witnessed, err := readWitness(t.dir)
	found, findErr := readFiles(t.dir)
	if err := errors.Join(err, findErr); err != nil {
		return err
	}
	err = guarded(func() error {
		if err := checkSortedFiles(t.dir); err != nil {
			return err
		}
		return t.openDB()
	})
	if err == nil {
		if err = t.checkTally(witnessed); err != nil {
			err, t.db = errors.Join(err, t.db.Close()), nil
		}
	}
	if err == nil || isShortage(err) {
		return err
	}
	return errors.Join(fmt.Errorf("it is damaged (%.300w), and nothing has been deleted. "+
		"In a cluster, move the directory aside and start with an empty one, which the other nodes will fill; "+
		"otherwise restore a backup", err), writeFiles(t.dir+".as-found", found))
}

func (t *table) checkTally(witnessed int64) error {
	var sum uint32
	err := t.scanAll(nil, func(key, value []byte) error {
		if string(key) == tallyKey {
			return decode(value, &t.tally)
		}
		sum += rowSum(key, value)
		return nil
	})
	switch {
	case err != nil:
		return err
	case t.tally.Commits < witnessed:
		return fmt.Errorf("only %d of %d commits can be read", t.tally.Commits, witnessed)
	case t.tally.Sum != sum:
		return errors.New("some rows are missing or changed")
	}
	return nil
}

// checkSortedFiles opens them before Badger does, since it would panic over a
// damaged one in a goroutine of its own.
func checkSortedFiles(dir string) error {
	listed, err := listedFiles(dir)
	for id := range listed {
		file, err := z.OpenMmapFile(sstable.NewFilename(id, dir), os.O_RDONLY, 0)
		if err != nil {
			return err
		}
		sorted, err := sstable.OpenTable(file, sstable.Options{ChkMode: options.OnTableAndBlockRead})
		if err != nil {
			return err
		} else if err := sorted.Close(-1); err != nil {
			return err
		}
	}
	return err
}

// listedFiles leaves out a sorted file that a crash caught being written.
func listedFiles(dir string) (map[uint64]badger.TableManifest, error) {
	f, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	manifest, _, err := badger.ReplayManifestFile(f, 0, badger.DefaultOptions(dir).WithLogger(nil))
	return manifest.Tables, errors.Join(err, f.Close())
}

// readFiles reads those that Badger may cut or delete while it opens.
func readFiles(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(dir)
	files := make(map[string][]byte)
	for _, entry := range entries {
		if name := entry.Name(); err == nil && (filepath.Ext(name) == ".mem" || filepath.Ext(name) == ".sst" || name == badger.ManifestFilename) {
			files[name], err = os.ReadFile(filepath.Join(dir, name))
		}
	}
	return files, err
}

// writeFiles leaves alone what an earlier attempt to start has saved.
func writeFiles(dir string, files map[string][]byte) error {
	err := os.Mkdir(dir, privateDir)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	for name, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, privateFile))
	}
	return err
}
