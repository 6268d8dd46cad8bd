package storage

import (
	"errors"
	"os"

	"github.com/dgraph-io/badger/v4"
	"golang.org/x/sys/unix"
)

// preallocate claims disk blocks for a file.
func preallocate(f *os.File, size int64) error {
	return os.NewSyscallError("fallocate", unix.Fallocate(int(f.Fd()), 0, 0, size))
}

// claimBlocks is preallocate for a sparse file that someone else writes.
func claimBlocks(path string, size int64) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err = preallocate(f, size); errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, f.Close())
}

// syncValues makes a volume's value log durable. Linux writes mapped pages
// through any descriptor of the file, so the write-ahead log, which recovery
// never reads, is spared.
func syncValues(_ *badger.DB, values *os.File) error {
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(values.Fd())))
}

// unmapPages has them mapped again when they are next used. They stay in the page cache.
func unmapPages(shared []byte) {
	_ = unix.Madvise(shared, unix.MADV_DONTNEED) // Only a saving.
}

// stopReadAhead drops what Linux has read ahead from an offset on, and with it
// the mark that would set off more.
func stopReadAhead(f *os.File, from int64) {
	_ = unix.Fadvise(int(f.Fd()), from, 0, unix.FADV_DONTNEED) // Only a hint.
}
