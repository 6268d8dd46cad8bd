//go:build linux

package faults

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/troupe-broker/troupe/internal/sleep"
)

// patience bounds a wait for something that is promised, but not by any time.
const patience = time.Minute

// maxOverload keeps the stopwatch from all but stopping.
const maxOverload = 5

// stopwatch measures the time that a machine with nothing else to do would have
// taken. While more threads want a core or the disk than there are cores, it
// runs slower by that ratio. It ends ctx when it reaches the limit.
func stopwatch(parent context.Context, limit time.Duration) (ctx context.Context, stop func() time.Duration) {
	ctx, cancel := context.WithCancel(parent)
	result := make(chan time.Duration, 1)
	go func() {
		var elapsed time.Duration
		for last := time.Now(); elapsed < limit && sleep.For(ctx, 50*time.Millisecond) == nil; last = time.Now() {
			elapsed += time.Duration(float64(time.Since(last)) / overload())
		}
		cancel()
		result <- elapsed
	}()
	return ctx, func() time.Duration {
		cancel()
		return <-result
	}
}

func overload() float64 {
	proc, _ := procfs.NewDefaultFS() // With no reading, time runs at full speed.
	stat, _ := proc.Stat()
	others := float64(stat.ProcessesRunning+stat.ProcessesBlocked) - 1
	return min(max(1, others/float64(runtime.NumCPU())), maxOverload)
}

// retry repeats an attempt until it succeeds, or ctx ends.
func retry(ctx context.Context, attempt func(context.Context) error) error {
	for before := error(nil); ; {
		err := attempt(ctx)
		if err == nil {
			return nil
		} else if sleep.For(ctx, 100*time.Millisecond) != nil {
			return errors.Join(before, err) // The last may say only that time ran out.
		}
		before = err
	}
}

func await(t *testing.T, what string, attempt func(context.Context) error) {
	t.Helper()
	ctx, stop := stopwatch(context.Background(), patience)
	defer stop()
	if err := retry(ctx, attempt); err != nil {
		t.Fatalf("gave up waiting for %s: %v", what, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
