package testbed

import "syscall"

// Windows has no such signals: sending these fails as unsupported.
const (
	pauseSignal  = syscall.Signal(-1)
	resumeSignal = syscall.Signal(-1)
)
