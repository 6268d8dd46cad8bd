package storage

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

// leanOptions turns off what none of our databases needs.
func leanOptions(dir string, logger *slog.Logger) badger.Options {
	return badger.DefaultOptions(dir).
		WithLogger(badgerLogger{logger}).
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
		if cause := recover(); cause != nil {
			err = fmt.Errorf("unreadable file: %.200v", cause)
		}
	}()
	return f()
}

type badgerLogger struct{ *slog.Logger }

func (l badgerLogger) Errorf(format string, args ...any)   { l.logf(slog.LevelWarn, format, args) }
func (l badgerLogger) Warningf(format string, args ...any) { l.logf(slog.LevelDebug, format, args) }
func (badgerLogger) Infof(string, ...any)                  {}
func (badgerLogger) Debugf(string, ...any)                 {}

func (l badgerLogger) logf(level slog.Level, format string, args []any) {
	l.Log(context.Background(), level, "badger: "+strings.TrimSpace(fmt.Sprintf(format, args...)))
}

// isShortage reports whether err came of running out of descriptors, memory or
// space, which says nothing about the data. Badger flattens errors to text.
func isShortage(err error) bool {
	return err != nil && slices.ContainsFunc([]error{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOSPC, ErrDiskFull}, func(shortage error) bool {
		return strings.Contains(err.Error(), shortage.Error())
	})
}
