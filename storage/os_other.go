//go:build !linux

package storage

import (
	"errors"
	"os"

	"github.com/dgraph-io/badger/v4"
)

// preallocate claims disk blocks for a file.
func preallocate(f *os.File, size int64) error {
	_, err := f.Write(make([]byte, size))
	return err
}

func claimBlocks(string, int64) error { return nil }

// syncValues flushes the mapped pages, then the device's cache.
func syncValues(db *badger.DB, values *os.File) error {
	return errors.Join(db.Sync(), values.Sync())
}

func unmapPages([]byte) {}

func stopReadAhead(*os.File, int64) {}
