package meter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// cpuTime reads the process's CPU clock, as /proc counts only in ticks of 10 ms.
func cpuTime(pid int) (time.Duration, error) {
	const schedulerClock = 2
	clock := int32(^pid<<3 | schedulerClock) // As in clock_getcpuclockid(3).
	var used unix.Timespec
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(used.Nano()), nil
}

func anonymousMemory(pid int) (int64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return int64(status.RssAnon), err
}

func dirtiedBytes(pid int) (int64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	io, err := process.IO()
	return int64(io.WriteBytes), err
}

// Flush writes out all that is dirty on dir's file system.
func Flush(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(file.Fd())), file.Close())
}

// DeviceBytes flushes dir's file system and returns how much its block device
// has been asked to write so far, by any process or by the kernel.
func DeviceBytes(dir string) (int64, error) {
	const (
		sectorsWrittenField = 6
		sectorBytes         = 512 // In these counters, whatever the device's own size.
	)
	var info unix.Stat_t
	if err := errors.Join(Flush(dir), unix.Stat(dir, &info)); err != nil {
		return 0, err
	}
	counters, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(info.Dev), unix.Minor(info.Dev)))
	if errors.Is(err, fs.ErrNotExist) { // Such as tmpfs, overlayfs or Btrfs.
		return 0, fmt.Errorf("%s is on no single block device: %w", dir, errors.ErrUnsupported)
	}
	if err != nil {
		return 0, err
	}
	sectors, err := strconv.ParseInt(strings.Fields(string(counters))[sectorsWrittenField], 10, 64)
	return sectors * sectorBytes, err
}
