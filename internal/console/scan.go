package console

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/seek"
)

const (
	// pollInterval is the longest that a scan goes without reporting.
	pollInterval = 250 * time.Millisecond
	fetchBytes   = 4 << 20
)

// cursor is how far a scan has got in each partition of one topic.
type cursor []seek.Place

// left counts the offsets that are still to be read.
func (c cursor) left() (count int64) {
	for _, p := range c {
		count += max(0, p.End-p.At)
	}
	return count
}

// String is the form in which an address carries the cursor.
func (c cursor) String() string {
	var parts []string
	for _, p := range c {
		parts = append(parts, fmt.Sprint(p.Partition, ".", p.At))
	}
	return strings.Join(parts, "_")
}

// resume moves to where a String says, within the logs' present bounds.
func (c cursor) resume(text string) error {
	offsets := make(map[string]int64)
	for part := range strings.SplitSeq(text, "_") {
		partition, digits, _ := strings.Cut(part, ".")
		offset, err := strconv.ParseInt(digits, 10, 64)
		if offsets[partition] = offset; err != nil {
			return invalid("The address does not say where to resume.")
		}
	}
	for i, p := range c {
		c[i].At = min(max(offsets[fmt.Sprint(p.Partition)], p.Start), p.End)
	}
	return nil
}

// step is what a scan does after a record.
type step int

const (
	proceed step = iota
	leavePartition
	finish
)

// scan passes records to take, and moves the cursor past them, until every
// partition is at its End or the visit's time is up. If polled is given, it is
// called now and then, even while there are no records.
func (v *visit) scan(c cursor, take func(*kgo.Record) step, polled func()) error {
	open, offsets := make(map[int32]*seek.Place), make(map[int32]kgo.Offset)
	for i, p := range c {
		if p.At < p.End {
			open[p.Partition], offsets[p.Partition] = &c[i], kgo.NewOffset().At(p.At)
		}
	}
	if len(open) == 0 {
		return nil
	}
	// Markers are kept, or a log that ends in one would never seem to end.
	client, err := v.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{v.Topic(): offsets}), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxWait(pollInterval), kgo.DisableFetchSessions())
	if err != nil {
		return err
	}
	defer client.Close()
	for len(open) > 0 {
		ctx, cancel := context.WithTimeout(v.ctx, pollInterval)
		fetches := client.PollFetches(ctx)
		cancel()
		var left []int32
		for r := range fetches.RecordsAll() {
			p, next := open[r.Partition], proceed
			if p == nil {
				continue
			} else if r.Offset < p.End && !r.Attrs.IsControl() {
				next = take(r)
			}
			if err := v.ctx.Err(); err != nil {
				return err // The record may not have had its turn.
			} else if p.At = r.Offset + 1; next == finish {
				return nil
			} else if next == leavePartition || p.At >= p.End {
				delete(open, r.Partition)
				left = append(left, r.Partition)
			}
		}
		if len(left) > 0 && len(open) > 0 { // Each call takes time for all the partitions.
			client.RemoveConsumePartitions(map[string][]int32{v.Topic(): left})
		}
		if err := fetches.Err(); err != nil && (v.ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded)) {
			return err
		} else if polled != nil {
			polled()
		}
	}
	return nil
}
