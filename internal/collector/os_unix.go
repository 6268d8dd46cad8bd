//go:build unix

package collector

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// shellCommand ends with ctx, together with whatever it has started.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return cmd
}

// openLog does not wait, should the name have become that of a pipe.
func openLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// identify leaves out the device, whose number can change at a reboot.
func identify(file *os.File, info os.FileInfo) (fileID, error) {
	return fileID{Inode: listedInode(info), Born: birthTime(file)}, nil
}

// listedInode is the inode as far as a listing shows it.
func listedInode(info os.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
