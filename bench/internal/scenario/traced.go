package scenario

import (
	"context"
	"errors"
	"log"
	"slices"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/bench/internal/tracing"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// tracedDuration is long enough for a thousand samples.
const tracedDuration = 2 * time.Second

// Trace runs once more, briefly, those scenarios that follow records, and adds
// to results where the time went. This is a pass of its own because a broker
// that traces looks through every batch, which only one side would pay for.
func Trace(ctx context.Context, scenarios []Scenario, targets []Target, options Options, collector *tracing.Collector, results *report.Results, progress *log.Logger) error {
	options.Runs, options.Duration = 1, min(options.Duration, tracedDuration)
	scenarios = slices.DeleteFunc(slices.Clone(scenarios), func(s Scenario) bool { return !s.traceable() })
	if len(scenarios) == 0 {
		return nil
	}
	for _, target := range targets {
		progress.Printf("Tracing %s", target.Label)
		target.collector = collector
		pass := tracedPass{target: target}
		var traced report.Results
		err := Run(ctx, pass.wrap(scenarios), []Target{target}, options, &traced, progress)
		for _, breakdown := range pass.breakdowns {
			results.AddBreakdown(breakdown, &traced)
		}
		for _, failure := range traced.Failures {
			failure.Scenario = "Tracing " + failure.Scenario
			results.Failures = append(results.Failures, failure)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Scenario) traceable() bool {
	return slices.Contains([]string{"throughput", "replicated", "producers", "latency"}, s.family())
}

type tracedPass struct {
	target     Target
	breakdowns []*report.Breakdown
}

// wrap returns scenarios that make a trace of each run but the warm-up.
func (p *tracedPass) wrap(scenarios []Scenario) []Scenario {
	wrapped := slices.Clone(scenarios)
	for i, s := range scenarios {
		wrapped[i].run = func(ctx context.Context, t *trial) error {
			if t.warmingUp {
				return s.run(ctx, t)
			}
			return p.run(ctx, s, t)
		}
	}
	return wrapped
}

func (p *tracedPass) run(ctx context.Context, s Scenario, t *trial) error {
	run := p.target.collector.Begin(ctx, s.Name, p.target.Label)
	t.clientOptions = run.ClientOptions()
	defer func() { t.clientOptions = nil }()
	if err := s.run(ctx, t); err != nil {
		_, saveErr := run.End(ctx, 0) // The spans of a failure are worth keeping, but not worth waiting for.
		return errors.Join(err, saveErr)
	}
	reporting := 0
	if t.cluster != nil && t.broker == testbed.Troupe {
		reporting = t.setup.nodes()
	}
	breakdown, err := run.End(ctx, reporting)
	if breakdown != nil {
		p.breakdowns = append(p.breakdowns, breakdown)
	}
	return err
}
