package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

// leanOptions turns off what none of our databases needs.
func leanOptions(dir string, logger badgerLogger) badger.Options {
	return badger.DefaultOptions(dir).
		WithLogger(logger).
		WithMetricsEnabled(false).
		WithBypassLockGuard(true). // The data directory's lock covers them all.
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithBloomFalsePositive(0).
		WithDetectConflicts(false).
		WithVerifyValueChecksum(true).
		WithChecksumVerificationMode(options.OnBlockRead)
}

// guarded runs f, which reads Badger's mapped files, and turns a panic over
// damaged bytes, or a memory fault over an unreadable page, into an error.
func guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case trappedExit:
			err = errors.New(string(cause))
		default:
			err = fmt.Errorf("unreadable file: %.200v", cause)
		}
	}()
	return f()
}

// openManaged opens a volume's database. Badger meets a lack of descriptors with
// log.Fatal, so it first looks whether there are some.
func (s *Store) openManaged(indexDir, valuesDir string, readOnly bool) (db *badger.DB, err error) {
	if err := s.space.spareDescriptors(housekeepingDescriptors); err != nil {
		return nil, err
	}
	err = guarded(func() (err error) {
		opened, err := badger.OpenManaged(volumeOptions(indexDir, valuesDir, s.logger).WithReadOnly(readOnly))
		if err == nil {
			db = opened
		}
		return err
	})
	return db, err
}

// TrapExits wraps the output of the standard logger, for a program that owns it.
// Badger's log.Fatal then fails one operation instead of ending the process, as it
// would if the last descriptors went just while it was opening a database.
func TrapExits(output io.Writer) io.Writer { return exitTrap{output} }

type (
	exitTrap    struct{ output io.Writer }
	trappedExit string
)

func (t exitTrap) Write(line []byte) (int, error) {
	if bytes.Contains(debug.Stack(), []byte("badger/v4/y.Check(")) {
		panic(trappedExit(bytes.TrimSpace(line)))
	}
	return t.output.Write(line)
}

type badgerLogger struct {
	*slog.Logger
	errorLevel slog.Level
}

func (l badgerLogger) Errorf(format string, args ...any)   { l.logf(l.errorLevel, format, args) }
func (l badgerLogger) Warningf(format string, args ...any) { l.logf(slog.LevelDebug, format, args) }
func (badgerLogger) Infof(string, ...any)                  {}
func (badgerLogger) Debugf(string, ...any)                 {}

func (l badgerLogger) logf(level slog.Level, format string, args []any) {
	l.Log(context.Background(), level, "badger: "+strings.TrimSpace(fmt.Sprintf(format, args...)))
}

// isShortage reports whether err came of lacking descriptors, memory, space or
// permission, which says nothing about the data. Badger flattens errors to text.
func isShortage(err error) bool {
	return err != nil && slices.ContainsFunc([]error{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOSPC, syscall.EACCES, ErrDiskFull}, func(shortage error) bool {
		return strings.Contains(err.Error(), shortage.Error())
	})
}
