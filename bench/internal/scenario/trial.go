package scenario

import (
	"errors"
	"fmt"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/internal/testbed"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// A trial is one run of one scenario, and what it has measured so far.
type trial struct {
	*rig
	Options
	bystanders meter.Processes // Of the other clusters.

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

func (t *trial) recordThroughput(done load.Tally, elapsed time.Duration) {
	t.recordRate(throughput, "records", done.Records, elapsed)
	t.record("values", "MB/s", report.Higher, float64(done.Bytes)/1e6/elapsed.Seconds())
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
	t.meterErr = errors.Join(t.meterErr, ignoreUnsupported(err))
	return err == nil
}

func ignoreUnsupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// recordMemory records a meter's reading of bytes, if there is one.
func (t *trial) recordMemory(name string, read func() (int64, error)) {
	if bytes, err := read(); t.metered(err) {
		t.record(name, "MiB", report.Lower, float64(bytes)/mib)
	}
}

// meterMemory starts sampling memory. The function that it returns records the peak.
func (t *trial) meterMemory() func() {
	stop := t.processes().PeakMemory()
	return func() { t.recordMemory(peakMemory, stop) }
}

// meterCPU starts counting CPU time. The function that it returns records what
// the phase cost, given how many things were done in it. The main phase of a
// trial has no name. What a JVM spends on compiling is counted apart, as a
// broker that has run for days spends none.
func (t *trial) meterCPU(phase, things string) func(count int64) {
	brokers := t.processes()
	compilerCPU, brokerCPU := meter.Growth(brokers.CompilerCPU), meter.Growth(brokers.CPU)
	generatorCPU, bystanderCPU := meter.Growth(meter.Self().CPU), meter.Growth(t.bystanders.CPU)
	start := time.Now()
	return func(count int64) {
		elapsed := time.Since(start)
		recordShare := func(name string, used time.Duration) {
			if phase == "" {
				t.record(name, coreShare, report.Neutral, 100*used.Seconds()/elapsed.Seconds())
			}
		}
		used, err := brokerCPU()
		compiling, compilerErr := compilerCPU()
		if t.metered(errors.Join(err, compilerErr)) {
			// Threads are timed in coarse ticks, and one that ends takes its time along.
			if compiling = max(compiling, 0); compiling < used {
				used -= compiling
			}
			t.record(phase+perCPUSecond, things, report.Higher, float64(count)/used.Seconds())
			recordShare("broker CPU", used)
			if t.broker == testbed.Kafka {
				recordShare(compilers, compiling)
			}
		}
		if used, err := generatorCPU(); t.metered(err) {
			recordShare("generator CPU", used)
		}
		if used, err := bystanderCPU(); err == nil { // One that has died fails its own next trial.
			recordShare(bystanders, used)
		}
	}
}

// limit returns the bounds of a timed load.
func (t *trial) limit() load.Limit {
	return load.Limit{Duration: t.Duration, Bytes: t.MaxBytes / int64(t.setup.nodes())}
}
