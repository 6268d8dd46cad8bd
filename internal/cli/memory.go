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
func keepMemoryLean(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		paceCollections(ctx, 0)
	}
	trimWhenIdle(ctx)
}

// paceCollections lets garbage grow in proportion to what a collection has to
// scan. Go would go by the whole live heap, but most of a broker's is records,
// which cost nothing to keep: that would only multiply the memory they take.
func paceCollections(ctx context.Context, current uint64) {
	const leastGarbage, mostPercent, step = 48 << 20, 150, 15
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(heap)
	live, scanned := max(heap[0].Value.Uint64(), 1), heap[1].Value.Uint64()
	percent := min(max(max(100*leastGarbage, mostPercent*scanned)/live/step*step, step), mostPercent)
	if percent != current { // A change stops the world.
		debug.SetGCPercent(int(percent))
	}
	if ctx.Err() == nil { // Again after the next collection.
		runtime.AddCleanup(new(*byte), func(percent uint64) { paceCollections(ctx, percent) }, percent)
	}
}

// trimWhenIdle gives memory back, which Go is slow to do.
func trimWhenIdle(ctx context.Context) {
	const (
		interval   = time.Second
		idleBytes  = 2 << 20 // Allocated in an interval.
		worthwhile = 16 << 20
	)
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

// collectLessOften trades some memory for the time that the garbage collector
// takes from commands that make a little garbage for each of millions of records.
func collectLessOften() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	previous := debug.SetGCPercent(400)
	return func() { debug.SetGCPercent(previous) }
}
