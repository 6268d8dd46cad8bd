package tests

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

func TestPowerCutsLoseAndDoubleNothing(t *testing.T) {
	skipOnKafka(t, "acknowledges records before it syncs them")
	node := newNode(t, nil)
	disk := newLoopDisk(t)
	t.Cleanup(node.kill) // The disk cannot be unmounted while in use.
	node.DataDir = filepath.Join(disk.mountPoint, "data")
	c := node.start()
	stream := startStream(c, node.Addr)

	for range 3 {
		stream.awaitProgress()
		node.kill()
		disk.cutPower()
		c = node.start()
	}
	stream.awaitProgress()
	stream.finish(c)
}

// A loopDisk is a file system on an image file. The image holds only what has
// reached the device, unlike the page cache, which survives a mere kill.
type loopDisk struct {
	t                 *testing.T
	image, mountPoint string
}

func newLoopDisk(t *testing.T) loopDisk {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("mounting a disk image needs root")
	}
	d := loopDisk{t: t, image: filepath.Join(t.TempDir(), "disk.img"), mountPoint: t.TempDir()}
	wire.Check(t, runTool("mkfs.ext4", "-q", d.image, "4G")) // Sparse.
	if err := d.mount(); err != nil {
		t.Skipf("this system cannot mount a disk image: %v", err)
	}
	t.Cleanup(func() { wire.Check(t, runTool("umount", d.mountPoint)) })
	return d
}

// mount turns off the background writes that could change the image while it is copied.
func (d loopDisk) mount() error {
	return runTool("mount", "-o", "loop,commit=600,noinit_itable", d.image, d.mountPoint)
}

// cutPower discards all that was not synced. No process may be using the disk.
func (d loopDisk) cutPower() {
	d.t.Helper()
	canary := filepath.Join(d.mountPoint, "unsynced")
	wire.Check(d.t, os.WriteFile(canary, []byte("lost"), 0o600))

	survivor := d.image + ".cut"
	wire.Check(d.t, runTool("cp", "--sparse=always", d.image, survivor))
	wire.Check(d.t, runTool("umount", d.mountPoint))
	wire.Check(d.t, os.Rename(survivor, d.image))
	wire.Check(d.t, d.mount())

	if content, err := os.ReadFile(canary); err == nil && len(content) > 0 {
		d.t.Fatal("an unsynced file survived, so the cut proves nothing")
	}
}

// runTool takes no context because cleanups need it after the test's has ended.
func runTool(name string, args ...string) error {
	_, err := testbed.Output(testbed.Command(context.Background(), name, args...))
	return err
}
