package telemetry

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe-broker/troupe/internal/batch"
)

// maxFlights bounds the batches being traced through a replica that is stuck.
const maxFlights = 256

// The stages of a batch at a replica, in order. A follower's work ends with the sync.
const (
	queueStage = iota
	appendStage
	syncStage
	commitStage
	stages
)

// Flights follows the batches that hold sampled records through one replica.
// It only notes times; spans are made once a batch has arrived.
type Flights struct {
	Tracer    *Tracer
	Partition Partition
	open      []*flight
}

type flight struct {
	records []sampledRecord
	end     int64
	leading bool
	// times holds the beginning of each stage so far, and at last the end of all.
	times []time.Time
}

// Begin is told of each batch that is about to be appended, and reports whether it is traced.
func (f *Flights) Begin(b batch.Batch, leading bool, received, now time.Time) bool {
	if len(f.open) >= maxFlights {
		return false
	}
	records := f.Tracer.sampled(b, 0)
	if records != nil {
		f.open = append(f.open, &flight{records, b.End(), leading, append(make([]time.Time, 0, stages+1), received, now)})
	}
	return records != nil
}

// Advance is told how far the log is written, synced and committed.
func (f *Flights) Advance(now time.Time, written, durable, committed int64) {
	reached := [stages]int64{appendStage: written, syncStage: durable, commitStage: committed}
	f.open = slices.DeleteFunc(f.open, func(b *flight) bool {
		last := syncStage
		if b.leading {
			last = commitStage
		}
		for stage := len(b.times) - 1; stage <= last; stage++ {
			if reached[stage] < b.end {
				return false
			}
			b.times = append(b.times, now)
		}
		f.record(b, "")
		return true
	})
}

// Abandon ends every flight in the stage that it has reached, as a failure.
func (f *Flights) Abandon(now time.Time, reason string) {
	for _, b := range f.open {
		b.times = append(b.times, now)
		f.record(b, reason)
	}
	f.open = nil
}

func (f *Flights) record(b *flight, failure string) {
	names, operation := [stages]string{"queue", "append", "sync", "commit"}, "replicate"
	if b.leading {
		operation = "produce"
	}
	for _, r := range b.records {
		ctx, whole := f.Tracer.begin(operation, f.Partition, r, b.times[0])
		for stage, end := range b.times[1:] {
			_, part := f.Tracer.start(ctx, names[stage], f.Partition, b.times[stage])
			part.End(trace.WithTimestamp(end))
		}
		if failure != "" {
			whole.SetStatus(codes.Error, failure)
		}
		whole.End(trace.WithTimestamp(b.times[len(b.times)-1]))
	}
}
