package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// keepMemoryLean tunes the garbage collector until ctx ends. That is the whole
// process's business, so the daemon does it and the library does not.
//
// A broker's live heap is small and its garbage short-lived, so under load it
// pays to collect less often. And Go is slow to give memory back once a process
// has gone idle, so that is done here.
func keepMemoryLean(ctx context.Context) {
	const (
		interval    = time.Second
		idleBytes   = 2 << 20 // Allocated in an interval.
		worthwhile  = 16 << 20
		loadPercent = 150
	)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(loadPercent)
	}
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var previous, atLastTrim uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(allocated)
		total := allocated[0].Value.Uint64()
		if total-previous < idleBytes && total-atLastTrim > worthwhile {
			runtime.GC() // Pooled buffers survive one collection.
			debug.FreeOSMemory()
			atLastTrim = total
		}
		previous = total
	}
}
