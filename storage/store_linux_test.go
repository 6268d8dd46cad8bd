package storage

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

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

func onSmallDisk(t *testing.T) *rig {
	t.Helper()
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=100m"); err != nil {
		t.Skip("mounting a small disk needs root:", err)
	}
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return openRig(t, Options{Dir: dir, NodeID: 1, Logger: slog.New(slog.DiscardHandler), sealDelay: time.Nanosecond})
}

// hog takes all the free space, as another program might, and returns its file.
func (r *rig) hog() string {
	r.t.Helper()
	path := filepath.Join(r.path, "hog")
	if err := os.WriteFile(path, make([]byte, 100<<20), privateFile); !errors.Is(err, unix.ENOSPC) {
		r.t.Fatalf("filling the disk: %v", err)
	}
	return path
}

func TestADiskThatFillsWhileATableIsWrittenIsAnError(t *testing.T) {
	t.Parallel()
	r := onSmallDisk(t)
	written := r.fill(0, 3, 100)
	v := r.synced.active
	hog := r.hog()
	if err := v.flush(v.writable); !errors.Is(err, ErrDiskFull) {
		t.Fatalf("writing the table: %v", err)
	}
	r.expect(0, written)

	check(t, os.Remove(hog))
	r.seal()
	if r.expect(0, written); !v.sealed.Load() {
		t.Error("the volume was not sealed once there was room")
	}
	r.reopen().expect(0, written)
}

func TestADiskThatFillsDuringARewriteLosesNothing(t *testing.T) {
	t.Parallel()
	r := onSmallDisk(t)
	written := r.fill(0, 3, 100)
	r.seal()
	check(t, os.Remove(r.space.ballast()))
	var hog string
	err := r.Rewrite(&r.pool, func(w *Rewriter) error {
		defer func() { hog = r.hog() }()
		return w.Copy(t.Context(), Run{Log: r.log(0), Segments: r.log(0).Segments()})
	})
	if !errors.Is(err, ErrDiskFull) {
		t.Errorf("the rewrite: %v", err)
	}
	_ = r.tidy() // It closes the unwanted copy, whether or not it can write the catalog.
	r.expect(0, written)
	check(t, os.Remove(hog))
	r.reopen().expect(0, written)
}

// Badger alone would meet a full disk with SIGBUS, also while sealing.
func TestAFullDiskIsAnErrorAndPasses(t *testing.T) {
	t.Parallel()
	r := onSmallDisk(t)
	written := r.fill(0, 3, 100)

	hog := r.hog()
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
