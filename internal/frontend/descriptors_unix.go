//go:build unix

package frontend

import "syscall"

// connectionRoom leaves a quarter of the process's descriptors, or at most 4,096,
// to storage and the cluster. The Go runtime has already raised the limit.
func connectionRoom() int {
	const plenty = 1 << 30
	limit := syscall.Rlimit{Cur: plenty}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It fails only for an unknown resource.
	descriptors := int(min(limit.Cur, plenty))
	return descriptors - min(descriptors/4, 4096)
}
