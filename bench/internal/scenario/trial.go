package scenario

import (
	"errors"
	"fmt"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/bench/internal/report"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// A trial is one run of one scenario, and what it has measured so far.
type trial struct {
	*rig
	Options

	measurements []measurement
	meterErr     error
}

type measurement struct {
	report.Metric
	value float64
	curve []report.Point // In place of a value.
}

func (t *trial) record(name, unit string, better report.Direction, value float64) {
	t.measurements = append(t.measurements, measurement{Metric: report.Metric{Name: name, Unit: unit, Better: better}, value: value})
}

func (t *trial) recordRate(name, things string, count int64, elapsed time.Duration) {
	t.record(name, things+"/s", report.Higher, float64(count)/elapsed.Seconds())
}

func (t *trial) recordTime(name string, took time.Duration) {
	t.record(name, "ms", report.Lower, float64(took)/float64(time.Millisecond))
}

func (t *trial) recordLatencies(name string, latencies load.Latencies) {
	for _, p := range []float64{50, 99, 99.9} {
		t.recordTime(fmt.Sprintf("%s p%v", name, p), latencies.Percentile(p))
	}
	if curve := report.NewPoints(len(latencies), latencies.Percentile); curve != nil {
		t.measurements = append(t.measurements, measurement{Metric: report.Metric{Name: name}, curve: curve})
	}
}

// metered reports whether a meter gave a reading. One that this system or
// cluster cannot give is left out; any other error fails the trial at its end.
func (t *trial) metered(err error) bool {
	if !errors.Is(err, errors.ErrUnsupported) {
		t.meterErr = errors.Join(t.meterErr, err)
	}
	return err == nil
}

// recordMemory records a meter's reading of bytes, if there is one.
func (t *trial) recordMemory(name string, read func() (int64, error)) {
	if bytes, err := read(); t.metered(err) {
		t.record(name, "MiB", report.Lower, float64(bytes)/mib)
	}
}

// meterCPU starts counting CPU time. The function that it returns records what
// the phase cost, given how many things were done in it.
func (t *trial) meterCPU(phase, things string) func(count int64) {
	brokerCPU, generatorCPU := meter.Growth(t.processes().CPU), meter.Growth(meter.Self().CPU)
	return func(count int64) {
		if used, err := brokerCPU(); t.metered(err) {
			t.record(phase+" per broker CPU-second", things, report.Higher, float64(count)/used.Seconds())
			t.record(phase+": broker CPU", "s", report.Neutral, used.Seconds())
		}
		if used, err := generatorCPU(); t.metered(err) {
			t.record(phase+": generator CPU", "s", report.Neutral, used.Seconds())
		}
	}
}

// limit returns the bounds of a timed load.
func (t *trial) limit() load.Limit {
	return load.Limit{Duration: t.Duration, Bytes: t.MaxBytes / int64(t.setup.nodes())}
}
