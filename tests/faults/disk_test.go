//go:build linux

package faults

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/troupe-broker/troupe/internal/testbed"
)

const diskBytes = 2 << 30

// disk is an ext4 file system on a loop device. Its image is sparse.
type disk struct {
	t          *testing.T
	image, dir string
}

func newDisk(t *testing.T) *disk {
	parent := t.TempDir()
	d := &disk{t, filepath.Join(parent, "image"), filepath.Join(parent, "mount")}
	must(t, errors.Join(os.Mkdir(d.dir, 0o700), os.WriteFile(d.image, nil, 0o600), os.Truncate(d.image, diskBytes)))
	d.run("mkfs.ext4", "-q", "-m", "0", "-E", "lazy_journal_init", d.image)
	d.mount()
	t.Cleanup(func() { _ = unix.Unmount(d.dir, unix.MNT_DETACH) }) // It ends with the namespace in any case.
	return d
}

func (d *disk) mount() { d.run("mount", "-o", "loop,noinit_itable", d.image, d.dir) }

func (d *disk) run(name string, args ...string) {
	_, err := testbed.Output(testbed.Command(context.Background(), name, args...))
	must(d.t, err)
}

// cutPower makes the file system drop all that has not reached the device:
// dirty pages, and the journal's open transaction. Call remount afterwards.
func (d *disk) cutPower() {
	const shutdown, withoutFlushingTheJournal = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN
	root, err := os.Open(d.dir)
	must(d.t, err)
	must(d.t, errors.Join(unix.IoctlSetPointerInt(int(root.Fd()), shutdown, withoutFlushingTheJournal), root.Close()))
}

func (d *disk) remount() {
	await(d.t, "the disk to be released", func(context.Context) error { return unix.Unmount(d.dir, 0) })
	d.mount()
}

func (d *disk) filler() string { return filepath.Join(d.dir, "filler") }

// fill takes every free block, as another program on the same disk might.
func (d *disk) fill() {
	f, err := os.OpenFile(d.filler(), os.O_WRONLY|os.O_CREATE, 0o600)
	must(d.t, err)
	size, err := f.Seek(0, io.SeekEnd)
	must(d.t, err)
	for step := int64(64 << 20); step >= 4<<10; {
		if unix.Fallocate(int(f.Fd()), 0, size, step) == nil {
			size += step
		} else {
			step /= 4
		}
	}
	must(d.t, errors.Join(f.Sync(), f.Close()))
}

func (d *disk) free() { must(d.t, os.RemoveAll(d.filler())) }
