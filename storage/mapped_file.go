package storage

import (
	"os"
)

const (
	pageBytes = 4 << 10
	// zeroBytes is the most that one call writes ahead of a commit.
	zeroBytes = 512 << 10
)

// mappedFile is a second handle on a file that Badger writes through mapped memory.
//
// Just before each commit, zeros are written over the pages that it will fill.
// That claims their disk blocks, so a full disk is an error and not a fault. It
// also makes Linux cache them in folios that fit the commit. Left to read ahead,
// it picks ever larger ones, and writes a whole one back at each sync.
type mappedFile struct {
	*os.File
	zeros   []byte
	covered int64
}

func (f *mappedFile) open(path string, zeros []byte) (err error) {
	if f.File, err = os.OpenFile(path, os.O_RDWR, 0); err == nil {
		f.zeros, f.covered = zeros, pageBytes // Badger has written its header.
		stopReadAhead(f.File, pageBytes)
	}
	return err
}

func (f *mappedFile) cover(end int64) error {
	end = (end + pageBytes - 1) / pageBytes * pageBytes
	for f.covered < end {
		n, err := f.WriteAt(f.zeros[:min(end-f.covered, zeroBytes-f.covered%zeroBytes)], f.covered)
		if err != nil {
			return err
		}
		f.covered += int64(n)
	}
	return nil
}
