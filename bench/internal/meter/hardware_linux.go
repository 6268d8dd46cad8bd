package meter

import (
	"errors"
	"fmt"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Hardware describes the processor, the memory and the kernel.
func Hardware() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	var kernel unix.Utsname
	var system unix.Sysinfo_t
	cpus, err := proc.CPUInfo()
	if err := errors.Join(err, unix.Uname(&kernel), unix.Sysinfo(&system)); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s, %.0f GiB of memory, Linux %s",
		cpus[0].ModelName, float64(system.Totalram)*float64(system.Unit)/(1<<30), unix.ByteSliceToString(kernel.Release[:])), nil
}
