package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/bench/internal/report"
)

const recordBytes = 100

// A trial follows one broker from its first start to its second.
type trial struct {
	Broker, Dir string
	Records     int
	Quiet       time.Duration

	Figures []figure
}

type figure struct {
	report.Metric
	Value float64
}

func (t *trial) record(name, unit string, value float64) {
	t.Figures = append(t.Figures, figure{report.Metric{Name: name, Unit: unit, Better: report.Lower}, value})
}

func (t *trial) recordSince(name string, start time.Time) {
	t.record(name, "ms", time.Since(start).Seconds()*1e3)
}

func (t *trial) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if err := meter.Flush(t.Dir); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	began := time.Now()
	b, err := start(ctx, t.Broker, t.Dir)
	if err != nil {
		return err
	}
	t.recordSince("ready, on an empty directory", began)
	if err := errors.Join(t.recordMemory(ctx, "idle memory"), t.exchange(ctx, b), b.close()); err != nil {
		return err
	}
	began = time.Now()
	if b, err = start(ctx, t.Broker, t.Dir); err != nil {
		return err
	}
	t.recordSince("ready, after a restart", began)
	return b.close()
}

func (t *trial) recordMemory(ctx context.Context, name string) error {
	bytes, err := meter.Self().SettledMemory(ctx, t.Quiet, 4*t.Quiet)
	if err == nil {
		t.record(name, "MiB", float64(bytes)/(1<<20))
	} else if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// exchange times records one at a time, from the send until a waiting consumer has each.
func (t *trial) exchange(ctx context.Context, b broker) error {
	type arrival struct {
		number uint64
		at     time.Time
	}
	arrivals := make(chan arrival, 1)
	began := time.Now()
	send, err := b.connect(ctx, func(value []byte) { arrivals <- arrival{binary.BigEndian.Uint64(value), time.Now()} })
	if err != nil {
		return err
	}
	warmUp := 1 + t.Records/10
	var latencies load.Latencies
	for number := range uint64(warmUp + t.Records) {
		value := make([]byte, recordBytes)
		binary.BigEndian.PutUint64(value, number)
		sent := time.Now()
		if err := send(value); err != nil {
			return err
		}
		select {
		case got := <-arrivals:
			if got.number != number {
				return fmt.Errorf("record %d arrived in place of %d", got.number, number)
			}
			latencies = append(latencies, got.at.Sub(sent))
		case <-ctx.Done():
			return ctx.Err()
		}
		if number == 0 {
			t.recordSince("new topic to first record consumed", began)
		}
	}
	for _, p := range []float64{50, 99} {
		t.record(fmt.Sprintf("produce to consume p%v", p), "µs", latencies[warmUp:].Percentile(p).Seconds()*1e6)
	}
	return t.recordMemory(ctx, "idle memory after that, clients included")
}
