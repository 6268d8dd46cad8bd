package scenario

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// tracedDuration is long enough for a thousand samples.
const tracedDuration = 2 * time.Second

// traceable reports whether the scenario is one stream of records, with one way
// to follow, on a topic that is quick to make again.
func (s Scenario) traceable() bool {
	return s.pacedBy != "" || s.workload != nil && !s.workload.mixed && s.lasts == 0
}

// trace follows a scenario's last run with a short one that is traced. The
// measured runs are not: a broker that traces looks through every batch, and
// only Troupe would pay for that.
func (r *runner) trace(ctx context.Context, s step, measured *rig, options Options) {
	if options.Collector == nil || !options.lastRun || !s.traceable() {
		return
	}
	r.progress.Print("    tracing")
	options.Duration = min(options.Duration, tracedDuration)
	if err := r.traceOnce(ctx, s, measured, options); err != nil && ctx.Err() == nil {
		r.progress.Printf("    failed: %v", err)
		r.results.FailTracing(s.Name, s.target.Label, err)
	}
}

func (r *runner) traceOnce(ctx context.Context, s step, measured *rig, options Options) (err error) {
	if measured.cluster == nil || measured.broker != testbed.Troupe {
		return r.follow(ctx, s, measured, options, 0) // Only the client changes, so the warm cluster will do.
	}
	s.target.collector = options.Collector
	traced, err := newRig(ctx, r.bed, s.target, s.setup)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, traced.close(), measured.settle(ctx, options.Dir)) }()
	s.sharing = []Scenario{s.Scenario}
	if loads, duration := s.warmUps(options); duration > 0 {
		if err := traced.warm(ctx, loads, duration, options); err != nil {
			return err
		}
	}
	return r.follow(ctx, s, traced, options, s.setup.nodes())
}

// follow runs the step as one trace, to which so many replicas add their spans.
func (r *runner) follow(ctx context.Context, s step, rig *rig, options Options, replicas int) error {
	traced := s.Scenario
	traced.run = func(ctx context.Context, t *trial) error {
		run := options.Collector.Begin(ctx, s.Name, s.target.Label)
		t.clientOptions = run.ClientOptions()
		defer func() { t.clientOptions = nil }()
		if err := s.run(ctx, t); err != nil {
			_, saveErr := run.End(ctx, 0) // The spans of a failure are worth keeping, but not worth waiting for.
			return errors.Join(err, saveErr)
		}
		breakdown, err := run.End(ctx, replicas)
		if breakdown != nil {
			breakdown.Distortion = r.distortion(s, t.measurements)
			r.results.Breakdowns = append(r.results.Breakdowns, breakdown)
		}
		return err
	}
	_, err := rig.try(ctx, traced, options, nil)
	return err
}

// distortion sets a traced run's throughput, or at a fixed rate its median latency, beside the measured runs'.
func (r *runner) distortion(s step, traced []measurement) *report.Distortion {
	i := slices.IndexFunc(traced, func(m measurement) bool { return m.Metric == throughputMetric() || m.Name == endToEnd+" p50" })
	if i < 0 {
		return nil
	}
	untraced := r.results.Find(s.Name, s.target.Label, traced[i].Metric)
	return &report.Distortion{Metric: traced[i].Metric, Traced: traced[i].value, Untraced: untraced.Median()}
}
