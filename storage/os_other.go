//go:build !linux

package storage

import (
	"errors"
	"os"

	"github.com/dgraph-io/badger/v4"
)

func preallocate(*os.File, int64, int64) error { return nil }

// syncValues flushes the mapped pages, then the device's cache.
func syncValues(db *badger.DB, values *os.File) error {
	return errors.Join(db.Sync(), values.Sync())
}

func loadSmallPages(*os.File, int64, int64) {}

func dropPages(*os.File, int64) {}
