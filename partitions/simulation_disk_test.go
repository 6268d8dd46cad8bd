package partitions_test

import (
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/partitions"
)

// disk models one log in storage.
type disk struct {
	// batches go back to offset zero. The checks may see those below the start;
	// the replica never does.
	batches []batch.Batch
	// So many of them are readable, and so many would survive a power cut.
	written, synced int
	start           int64
	// origin is where the log was last started afresh, which may be mid-batch.
	origin      int64
	blank       bool // It lost its ledger there.
	checkpoints []checkpoint
}

// checkpoint is an encoded ledger that has taken in the first count batches.
type checkpoint struct {
	count int
	state []byte
}

func countBelow(batches []batch.Batch, offset int64) int {
	return sort.Search(len(batches), func(i int) bool { return batches[i].End() > offset })
}

// end is the offset after the first so many batches.
func (d *disk) end(count int) int64 {
	if count == 0 {
		return d.origin
	}
	return max(d.origin, d.batches[count-1].End())
}

// durable is how many batches the log has promised to keep, or least if that is more.
func (d *disk) durable(caching bool, least int) int {
	if caching {
		return max(least, d.written)
	}
	return max(least, d.synced)
}

// keep syncs the first so many batches, and drops the rest.
func (d *disk) keep(count int) {
	d.batches, d.written, d.synced = slices.Clip(d.batches[:count]), count, count
	d.checkpoints = slices.DeleteFunc(d.checkpoints, func(c checkpoint) bool { return c.count > count })
}

// recover keeps the first so many batches. If those end below the log's start,
// storage starts the log afresh there, with nothing derived from it.
func (d *disk) recover(count int) {
	if d.end(count) >= d.start {
		d.keep(count)
		return
	}
	d.reset(partitions.Cut{End: d.start, Origin: partitions.NewLedger(d.start).Encode()}, d.batches)
	d.blank = true
}

func (d *disk) reset(cut partitions.Cut, past []batch.Batch) {
	count := countBelow(past, cut.End)
	*d = disk{batches: past, start: cut.End, origin: cut.End, checkpoints: []checkpoint{{count, cut.Origin}}}
	d.keep(count)
}

func (d *disk) checkpoint(ledger *partitions.Ledger) {
	d.checkpoints = append(d.checkpoints, checkpoint{len(d.batches), ledger.Encode()})
}

func (d *disk) load(t *testing.T) *partitions.Ledger {
	ledger, from := partitions.NewLedger(0), 0
	if len(d.checkpoints) > 0 {
		newest := d.checkpoints[len(d.checkpoints)-1]
		var err error
		if ledger, err = partitions.DecodeLedger(newest.state); err != nil {
			t.Fatal(err)
		}
		from = newest.count
	}
	for _, b := range d.batches[from:] {
		ledger.Apply(b, time.Time{})
	}
	return ledger
}

func (d *disk) read(from, end int64, limit int) (run []byte) {
	if from < d.start {
		return nil
	}
	wanted := d.batches[countBelow(d.batches, from):countBelow(d.batches[:d.written], end)]
	for _, b := range wanted[:min(limit, len(wanted))] {
		run = append(run, b...)
	}
	return run
}
