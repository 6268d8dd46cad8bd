package scenario

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// nativeWarmUp is enough for a broker that has no code to compile.
const nativeWarmUp = time.Second

// Options size the scenarios.
type Options struct {
	Runs     int
	Duration time.Duration // Of each timed load.
	WarmUp   time.Duration // Of each unmeasured load, for each JVM.
	Timeout  time.Duration // For a scenario, beyond the two above.
	MaxBytes int64         // That one load may store, over all replicas.
	Rate     int           // Records per second, where the rate is fixed.
	Dir      string        // Holds the brokers' files.

	warmingUp bool
}

// A runner keeps at most one cluster alive, so that brokers never compete.
type runner struct {
	options  Options
	progress *log.Logger
	results  *report.Results
	bed      *testbed.Bed
	rig      *rig
}

// Run adds to results what the scenarios measure, alternating between the
// targets. A scenario that fails is noted there, and the rest still run.
func Run(ctx context.Context, scenarios []Scenario, targets []Target, options Options, results *report.Results, progress *log.Logger) (err error) {
	bed, err := testbed.Open(options.Dir)
	if err != nil {
		return err
	}
	r := &runner{options: options, progress: progress, results: results, bed: bed}
	defer func() { err = errors.Join(err, r.discardRig(), bed.Close()) }()

	for run := range options.Runs {
		for _, target := range targets {
			progress.Printf("%s, run %d of %d", target.Label, run+1, options.Runs)
			if err := r.runAll(ctx, scenarios, target); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *runner) runAll(ctx context.Context, scenarios []Scenario, target Target) error {
	for _, s := range scenarios {
		if !target.canRun(s) {
			r.progress.Printf("  %s: left out", s.Name)
			continue
		}
		r.progress.Printf("  %s", s.Name)
		err := r.runOne(ctx, s, target)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			r.progress.Printf("    failed: %v%s", err, r.rig.logTails())
			r.results.Fail(s.Name, target.Label, err)
			if err := r.discardRig(); err != nil { // It may be in any state.
				return err
			}
		}
	}
	return r.discardRig()
}

func (r *runner) runOne(ctx context.Context, s Scenario, target Target) error {
	if err := r.useRig(ctx, target, s.setup); err != nil {
		return err
	}
	if s.warmsUp && r.options.WarmUp > 0 && !r.rig.warmed[s.family()] {
		warmUp := r.options
		warmUp.warmingUp = true
		warmUp.Duration = warmUp.WarmUp * time.Duration(s.setup.nodes()) // The JVMs take turns on the cores.
		if target.broker == testbed.Troupe {
			warmUp.Duration = min(warmUp.WarmUp, nativeWarmUp)
		}
		if _, err := r.rig.try(ctx, s, warmUp); err != nil {
			return fmt.Errorf("warm up: %w", err)
		}
		r.rig.warmed[s.family()] = true
	}
	measurements, err := r.rig.try(ctx, s, r.options)
	if err != nil {
		return err
	}
	for _, m := range measurements {
		if m.curve != nil {
			r.results.AddCurve(report.Curve{Scenario: s.Name, Broker: target.Label, Name: m.Name, Points: m.curve})
			continue
		}
		r.results.Add(s.Name, target.Label, m.Metric, m.value)
		r.progress.Printf("    %s: %s %s", m.Name, report.Number(m.value), m.Unit)
	}
	return nil
}

// useRig keeps the present rig if it has the setup, and otherwise replaces it.
func (r *runner) useRig(ctx context.Context, target Target, setup setup) (err error) {
	if r.rig != nil && r.rig.setup == setup {
		return nil
	}
	if err := r.discardRig(); err != nil {
		return err
	}
	r.rig, err = newRig(ctx, r.bed, target, setup)
	return err
}

func (r *runner) discardRig() error {
	if r.rig == nil {
		return nil
	}
	defer func() { r.rig = nil }()
	return r.rig.close()
}
