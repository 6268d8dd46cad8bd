package storage

import (
	"errors"
	"os"

	"github.com/dgraph-io/badger/v4"
	"golang.org/x/sys/unix"
)

// preallocate claims disk blocks without changing the file's length.
func preallocate(f *os.File, from, length int64) error {
	switch err := unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, from, length); {
	case errors.Is(err, unix.EINTR):
		return preallocate(f, from, length)
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return ErrDiskFull
	case errors.Is(err, unix.EOPNOTSUPP):
		return nil
	default:
		return os.NewSyscallError("fallocate", err)
	}
}

// syncValues makes a volume's value log durable. Linux writes mapped pages
// through any descriptor of the file, so the write-ahead log, which recovery
// never reads, is spared.
func syncValues(_ *badger.DB, values *os.File) error {
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(values.Fd())))
}

// loadSmallPages brings a range into the page cache as single pages. Left to
// itself, Linux maps a growing file in ever larger folios, and writes a whole
// one back however little of it changed.
func loadSmallPages(f *os.File, from, length int64) {
	const step = 128 << 10 // A larger request is cut to the device's read-ahead.
	for at := from; at < from+length; at += step {
		_ = unix.Fadvise(int(f.Fd()), at, step, unix.FADV_WILLNEED) // Only a hint.
	}
}

// dropPages forgets whatever Linux has read ahead, from an offset onwards.
func dropPages(f *os.File, from int64) {
	_ = unix.Fadvise(int(f.Fd()), from, 0, unix.FADV_DONTNEED) // Only a hint.
}
