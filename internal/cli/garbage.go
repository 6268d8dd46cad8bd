package cli

import (
	"os"
	"runtime/debug"
)

// collectLessOften trades some memory for the time that the garbage collector
// takes from commands that make a little garbage for each of millions of records.
func collectLessOften() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	previous := debug.SetGCPercent(400)
	return func() { debug.SetGCPercent(previous) }
}
