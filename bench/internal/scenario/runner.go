package scenario

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/bench/internal/tracing"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// defaultPartitions is the number that the descriptions and the targets speak of.
const defaultPartitions = 10_000

// Options size the scenarios.
type Options struct {
	Runs       int
	Duration   time.Duration // Of each timed load.
	WarmUp     time.Duration // Of the unmeasured load on a new cluster, for each JVM.
	Timeout    time.Duration // For a run, beyond its load. Those known to be long get ten times as much.
	MaxBytes   int64         // That one load may store, over all replicas.
	Rate       int           // Records per second where the rate is fixed. Zero is half of the peak.
	Stored     int64         // Bytes that a node holds when it is restarted.
	Partitions int           // Where there are many.
	Seed       uint64        // Draws the untuned shape.
	Dir        string        // Holds the brokers' files.
	// Save, if set, is called whenever the results have gained a scenario.
	Save func() error
	// Collector, if set, gets the spans of a traced run after each workload.
	Collector *tracing.Collector

	warmingUp bool
	lastRun   bool
}

// A runner has at most one cluster for each target, and loads one at a time.
type runner struct {
	options  Options
	progress *log.Logger
	results  *report.Results
	bed      *testbed.Bed
	rigs     map[string]*rig // By the label of the target.
}

// Run adds to results what the scenarios measure, alternating between the
// targets. A scenario that fails is noted there, and the rest still run.
func Run(ctx context.Context, scenarios []Scenario, targets []Target, options Options, results *report.Results, progress *log.Logger) (err error) {
	bed, err := testbed.Open(options.Dir)
	if err != nil {
		return err
	}
	r := &runner{options: options, progress: progress, results: results, bed: bed, rigs: map[string]*rig{}}
	defer func() {
		for label := range r.rigs {
			err = errors.Join(err, r.discardRig(label))
		}
		err = errors.Join(err, bed.Close())
	}()

	steps := plan(scenarios, targets, options.Runs)
	start := time.Now()
	for i, s := range steps {
		progress.Printf("[%d of %d, about %v left] %s on %s, run %d", i+1, len(steps),
			timeLeft(steps[:i], steps[i:], time.Since(start), options), s.Name, s.target.Label, s.round)
		if err := r.take(ctx, s); err != nil {
			return err
		}
		if options.Save != nil && (i+1 == len(steps) || steps[i+1].Name != s.Name) {
			if err := options.Save(); err != nil {
				return err
			}
		}
	}
	return nil
}

// timeLeft corrects the estimate of what is to do by how that of what is done turned out.
func timeLeft(done, toDo []step, elapsed time.Duration, options Options) time.Duration {
	const ballast = 2 * time.Minute // Keeps the first few steps from swaying it.
	estimate := func(steps []step) (total time.Duration) {
		for _, s := range steps {
			total += s.estimate(options)
		}
		return total
	}
	pace := float64(elapsed+ballast) / float64(estimate(done)+ballast)
	return time.Duration(pace * float64(estimate(toDo))).Round(time.Second)
}

// take fails only if no more steps can be taken.
func (r *runner) take(ctx context.Context, s step) error {
	label := s.target.Label
	var err error
	if r.results.Failed(s.Name, label) {
		r.progress.Print("    left out, as it has failed")
	} else {
		err = r.measure(ctx, s)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		r.progress.Printf("    failed: %v%s", err, r.rigs[label].logTails())
		r.results.Fail(s.Name, label, err)
	}
	if err != nil || s.last { // After a failure it may be in any state.
		return r.discardRig(label)
	}
	return nil
}

func (r *runner) measure(ctx context.Context, s step) (err error) {
	options := r.options
	options.lastRun = s.round == options.Runs
	if s.pacedBy != "" && options.Rate == 0 {
		if options.Rate, err = halfPeak(r.results, s.pacedBy); err != nil {
			return err
		}
	}
	rig, err := r.rigFor(ctx, s)
	if err != nil {
		return err
	}
	measurements, err := rig.try(ctx, s.Scenario, options, r.bystanders(rig))
	if err != nil {
		return err
	}
	var headlines []string
	for _, m := range measurements {
		if m.curve != nil {
			r.results.AddCurve(report.Curve{Scenario: s.Name, Broker: s.target.Label, Name: m.Name, Points: m.curve})
			continue
		}
		r.results.Add(s.Name, s.target.Label, m.Metric, m.value)
		if brief := s.workload != nil || s.pacedBy != "" || s.target.baseline != ""; !brief || isHeadline(m.Metric) {
			headlines = append(headlines, fmt.Sprintf("%s: %s %s", m.Name, report.Number(m.value), m.Unit))
		}
	}
	r.progress.Printf("    %s", strings.Join(headlines, "; "))
	r.trace(ctx, s, rig, options)
	return nil
}

// halfPeak returns half of Kafka's median rate in the scenario, or without Kafka the first broker's.
func halfPeak(results *report.Results, scenario string) (int, error) {
	for _, broker := range append([]string{Started(testbed.Kafka).Label}, results.Brokers...) {
		if runs := results.Find(scenario, broker, throughputMetric()); runs != nil {
			return max(1, int(runs.Median()/2)), nil
		}
	}
	return 0, fmt.Errorf("%s gave no peak rate; see --rate", scenario)
}

// bystanders returns the processes of the clusters that wait while this one works.
func (r *runner) bystanders(working *rig) (pids meter.Processes) {
	for _, other := range slices.Collect(maps.Values(r.rigs)) {
		if other != working {
			pids = append(pids, other.processes()...)
		}
	}
	return pids
}

// rigFor returns the target's rig, making and warming one if it has none.
func (r *runner) rigFor(ctx context.Context, s step) (*rig, error) {
	if rig := r.rigs[s.target.Label]; rig != nil {
		return rig, nil
	}
	rig, err := newRig(ctx, r.bed, s.target, s.setup)
	if err != nil {
		return nil, err
	}
	r.rigs[s.target.Label] = rig
	loads, duration := s.warmUps(r.options)
	if duration == 0 {
		return rig, nil
	}
	r.progress.Printf("    warming up for %v", duration)
	if err := rig.warm(ctx, loads, duration, r.options); err != nil {
		return nil, fmt.Errorf("warm up: %w", err)
	}
	return rig, nil
}

func (r *runner) discardRig(label string) error {
	rig := r.rigs[label]
	if rig == nil {
		return nil
	}
	delete(r.rigs, label)
	return rig.close()
}
