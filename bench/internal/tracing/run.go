package tracing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/client"
)

const (
	scope = "github.com/troupe-broker/troupe/bench"
	// patience is how long brokers get to send their last spans.
	patience = 10 * time.Second
)

// A Run is one trace: a span for a scenario on a broker, with those of its
// sampled records beneath. A Collector has one Run at a time.
type Run struct {
	collector        *Collector
	scenario, broker string
	sampler          *sampler
	release          func()
}

// Begin starts a trace, which must be ended.
func (c *Collector) Begin(ctx context.Context, scenario, broker string) *Run {
	tracer := c.provider.Tracer(scope)
	_, span := tracer.Start(ctx, scenario+" on "+broker, trace.WithNewRoot(),
		trace.WithAttributes(attribute.String("bench.scenario", scenario), attribute.String("bench.broker", broker)))
	return &Run{c, scenario, broker, &sampler{
		run: span, tracer: tracer, producer: client.TraceProducer(c.provider), consumer: client.TraceConsumer(c.provider),
	}, c.inbox.hold()}
}

// ClientOptions make a producer sample records for the run, and a consumer note their receipt.
func (r *Run) ClientOptions() []kgo.Opt { return []kgo.Opt{kgo.WithHooks(r.sampler)} }

// End saves the trace and says where the time went, or returns nil if no record
// was sampled. It first awaits the spans of as many replicas as report to the
// collector, which may be none. A breakdown is valid even if saving fails.
func (r *Run) End(ctx context.Context, replicas int) (*report.Breakdown, error) {
	r.sampler.run.End()
	r.release()
	batches, journeys, incomplete := r.gather(ctx, replicas)
	err := r.collector.save(ctx, batches)
	if len(journeys) == 0 {
		if incomplete > 0 {
			err = errors.Join(err, fmt.Errorf("the brokers' spans of all %d sampled records are incomplete", incomplete))
		}
		return nil, err
	}
	breakdown := breakDown(journeys, replicas)
	breakdown.Scenario, breakdown.Broker, breakdown.Incomplete = r.scenario, r.broker, incomplete
	breakdown.TraceID = r.sampler.run.SpanContext().TraceID().String()
	return breakdown, err
}

// gather returns the journeys that are whole in time, and counts the rest. A
// record that met a change of leader, for one, never gets all its spans.
func (r *Run) gather(ctx context.Context, replicas int) (batches []*tracepb.ResourceSpans, whole []journey, incomplete int) {
	_ = r.collector.provider.ForceFlush(ctx) // The inbox never fails, so this can only be ctx, which saving reports.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		batches = append(batches, r.collector.inbox.take()...)
		all := join(batches, r.sampler.run.SpanContext().TraceID())
		whole = slices.DeleteFunc(all, func(j journey) bool { return !j.whole(replicas) })
		if incomplete = len(all) - len(whole); incomplete == 0 || ctx.Err() != nil {
			return batches, whole, incomplete
		}
		time.Sleep(50 * time.Millisecond)
	}
}
