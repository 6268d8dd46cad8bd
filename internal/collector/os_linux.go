package collector

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// birthTime is zero on a filesystem that keeps none.
func birthTime(file *os.File) int64 {
	var stat unix.Statx_t
	if unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano()
}
