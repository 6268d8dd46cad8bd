package storage

import (
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
)

// ensureIndex makes a sealed volume's index again if it is not as it was sealed.
// Badger must never see a damaged one: it would hide keys, or panic in a
// goroutine of its own, where nothing can recover.
func (v *volume) ensureIndex() error {
	s := v.store
	s.mu.Lock()
	row := v.row
	s.mu.Unlock()
	if checksum, err := v.indexChecksum(); isShortage(err) || err == nil && checksum == row.IndexChecksum {
		return err
	}
	s.logger.Warn("rebuilding a damaged index from its volume", "path", v.dir())
	contents, err := scanValues(v.valuesPath(), row.Bytes)
	if err != nil {
		return err
	}
	defer s.housekeeper.nudge()
	return v.rebuildIndex(contents.wal)
}

// noteIndex records the index as it now is.
func (v *volume) noteIndex() error {
	checksum, err := v.indexChecksum()
	v.store.mu.Lock()
	defer v.store.mu.Unlock()
	v.row.IndexChecksum = checksum
	return err
}

func (v *volume) indexChecksum() (uint32, error) {
	files, err := os.ReadDir(v.indexDir())
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	for _, file := range files {
		f, err := os.Open(filepath.Join(v.indexDir(), file.Name()))
		if err != nil {
			return 0, err
		}
		_, err = io.Copy(sum, f)
		if err := errors.Join(err, f.Close()); err != nil {
			return 0, err
		}
	}
	return sum.Sum32(), err
}

// rebuildIndex has Badger make a table from a write-ahead log. The value log is
// kept out of its sight, so that it can neither cut it nor add another.
func (v *volume) rebuildIndex(wal []byte) error {
	scratch := filepath.Join(v.indexDir(), "scratch")
	if err := errors.Join(os.RemoveAll(v.indexDir()), v.store.space.ensureSteady()); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(scratch, privateDir), os.WriteFile(v.walPath(), wal, privateFile)); err != nil {
		return err
	}
	db, err := v.store.openManaged(v.indexDir(), scratch, false)
	if err != nil {
		return err
	}
	return errors.Join(db.Close(), os.RemoveAll(scratch), syncDir(v.dir()), v.noteIndex())
}
