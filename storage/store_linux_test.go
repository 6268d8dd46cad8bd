package storage

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func TestASmallSyncedCommitDirtiesFewPagesEvenAfterLargeOnes(t *testing.T) {
	dirtied := func() uint64 {
		self, err := procfs.Self()
		check(t, err)
		counters, err := self.IO()
		check(t, err)
		return counters.WriteBytes
	}
	r := newRig(t, 0)
	r.fill(0, 30, 1<<20)
	r.fill(0, 300, 1<<10) // These may share the last large commit's folio.
	const commits = 200
	before := dirtied()
	r.fill(0, commits, 1<<10)
	if each := (dirtied() - before) / commits; each > 16<<10 {
		t.Errorf("each commit of 1 KiB dirtied %d bytes", each)
	}
}

// Badger alone would meet a full disk with SIGBUS, also while sealing.
func TestAFullDiskIsAnErrorAndPasses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=100m"); err != nil {
		t.Skip("mounting a small disk needs root:", err)
	}
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	r := openRig(t, Options{Dir: dir, NodeID: 1, Logger: slog.New(slog.DiscardHandler)})
	written := r.fill(0, 3, 100)

	hog := filepath.Join(dir, "hog")
	if err := os.WriteFile(hog, make([]byte, 100<<20), privateFile); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	r.writer(0).Append(recordAt(3, 1<<20, 0), false)
	if err := r.writer(0).Flush(); err == nil || !errors.Is(r.Writable(), ErrDiskFull) {
		t.Errorf("a write got %v, and Writable says %v", err, r.Writable())
	}
	r.expect(0, written)

	r = r.reopen() // Sealing lives on the ballast.
	r.expect(0, written)
	check(t, os.Remove(hog))
	check(t, r.Writable())
	r.expect(0, append(written, r.fill(0, 1, 1<<20)...))
}
