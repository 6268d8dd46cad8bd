package collector

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// shellCommand hands the line over as it is, since cmd has its own rules of quoting.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /S /C "` + line + `"`}
	return cmd
}

// openLog lets others rename and delete the file, as os.Open does not.
func openLog(path string) (*os.File, error) {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	const shared = syscall.FILE_SHARE_READ | syscall.FILE_SHARE_WRITE | syscall.FILE_SHARE_DELETE
	handle, err := syscall.CreateFile(name, syscall.GENERIC_READ, shared, nil, syscall.OPEN_EXISTING, syscall.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

func identify(file *os.File, _ os.FileInfo) (fileID, error) {
	var info syscall.ByHandleFileInformation
	err := syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &info)
	return fileID{Inode: uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow)}, err
}

// listedInode is zero, since only an open file shows its index.
func listedInode(os.FileInfo) uint64 { return 0 }
