// Package meter reads what processes and disks have used. Only Linux says;
// elsewhere every reading fails with errors.ErrUnsupported.
package meter

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

const sampleInterval = 100 * time.Millisecond

// Processes are process ids. Their readings are summed.
type Processes []int

// Self returns this process.
func Self() Processes { return Processes{os.Getpid()} }

// CPU returns the user and system time used so far.
func (p Processes) CPU() (time.Duration, error) { return sum(p, cpuTime) }

// CompilerCPU returns the part of CPU that a JVM's just-in-time compilers used.
func (p Processes) CompilerCPU() (time.Duration, error) { return sum(p, compilerTime) }

// ReadBytes returns the bytes fetched from storage so far, by reads or through mappings.
func (p Processes) ReadBytes() (int64, error) { return sum(p, readBytes) }

// AnonymousMemory returns the resident bytes that no file backs. That leaves
// out the page cache, mapped or not, which the kernel can take back.
func (p Processes) AnonymousMemory() (int64, error) { return sum(p, anonymousMemory) }

// DirtiedBytes returns the bytes of page cache made dirty so far, by writes or
// through mappings. It misses what the file system's journal adds.
func (p Processes) DirtiedBytes() (int64, error) { return sum(p, dirtiedBytes) }

func sum[T ~int64](pids Processes, read func(pid int) (T, error)) (T, error) {
	if len(pids) == 0 {
		return 0, errors.ErrUnsupported
	}
	var total T
	for _, pid := range pids {
		value, err := read(pid)
		if err != nil {
			return 0, err
		}
		total += value
	}
	return total, nil
}

// PeakMemory samples anonymous memory until stop is called, which returns the most it saw.
func (p Processes) PeakMemory() (stop func() (int64, error)) {
	var peak int64
	var sampling errgroup.Group
	stopped := make(chan struct{})
	sampling.Go(func() error {
		for {
			memory, err := p.AnonymousMemory()
			if err != nil {
				return err
			}
			peak = max(peak, memory)
			select {
			case <-stopped:
				return nil
			case <-time.After(sampleInterval):
			}
		}
	})
	return func() (int64, error) {
		close(stopped)
		err := sampling.Wait()
		return peak, err
	}
}

// SettledMemory returns anonymous memory once it has stayed within 1% for the
// quiet period, or else what it is at the limit.
func (p Processes) SettledMemory(ctx context.Context, quiet, limit time.Duration) (int64, error) {
	start := time.Now()
	level, levelSince := int64(0), start
	for ; ctx.Err() == nil; time.Sleep(sampleInterval) {
		memory, err := p.AnonymousMemory()
		if err != nil {
			return 0, err
		}
		if max(memory-level, level-memory) > level/100 {
			level, levelSince = memory, time.Now()
		}
		if time.Since(levelSince) >= quiet || time.Since(start) >= limit {
			return memory, nil
		}
	}
	return 0, context.Cause(ctx)
}

// AwaitQuiet waits until the processes use under a tenth of a core each, or until the limit.
func (p Processes) AwaitQuiet(ctx context.Context, limit time.Duration) error {
	for start := time.Now(); time.Since(start) < limit && ctx.Err() == nil; {
		cpu := Growth(p.CPU)
		time.Sleep(sampleInterval)
		if used, err := cpu(); err != nil || used < time.Duration(len(p))*sampleInterval/10 {
			return err
		}
	}
	return context.Cause(ctx)
}

// Growth reads a counter now, and returns a function that says how much it has grown since.
func Growth[T ~int64](read func() (T, error)) func() (T, error) {
	before, errBefore := read()
	return func() (T, error) {
		after, err := read()
		return after - before, errors.Join(errBefore, err)
	}
}
