package meter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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

// compilerTime sums the threads that HotSpot names "C1 CompilerThread0" and so on.
func compilerTime(pid int) (time.Duration, error) {
	threads, err := procfs.AllThreads(pid)
	if err != nil {
		return 0, err
	}
	var total time.Duration
	for _, thread := range threads {
		if name, err := thread.Comm(); err != nil || !strings.Contains(name, " CompilerThre") {
			continue // An error means that the thread has ended.
		}
		if stat, err := thread.Stat(); err == nil {
			total += time.Duration(stat.CPUTime() * float64(time.Second))
		}
	}
	return total, nil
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
	io, err := ioCounters(pid)
	return int64(io.WriteBytes), err
}

func readBytes(pid int) (int64, error) {
	io, err := ioCounters(pid)
	return int64(io.ReadBytes), err
}

func ioCounters(pid int) (procfs.ProcIO, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcIO{}, err
	}
	return process.IO()
}

// Evict drops the files under dir from the page cache, except for pages that a process has mapped.
func Evict(dir string) error {
	if err := Flush(dir); err != nil { // Only clean pages can go.
		return err
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = evictFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // A running broker deletes files.
			return nil
		}
		return err
	})
}

func evictFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}

// FreeBytes returns the space that is left on dir's file system.
func FreeBytes(dir string) (int64, error) {
	var info unix.Statfs_t
	err := unix.Statfs(dir, &info)
	return int64(info.Bavail * uint64(info.Bsize)), err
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
