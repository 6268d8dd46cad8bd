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
	patience = 20 * time.Second
)

// A Run is one trace: a span for a scenario on a broker, with those of its
// sampled records beneath. A Collector has one Run at a time.
type Run struct {
	collector        *Collector
	scenario, broker string
	sampler          *sampler
}

// Begin starts a trace.
func (c *Collector) Begin(ctx context.Context, scenario, broker string) *Run {
	tracer := c.provider.Tracer(scope)
	_, span := tracer.Start(ctx, scenario+" on "+broker, trace.WithNewRoot(),
		trace.WithAttributes(attribute.String("bench.scenario", scenario), attribute.String("bench.broker", broker)))
	return &Run{c, scenario, broker, &sampler{
		run: span, tracer: tracer, producer: client.TraceProducer(c.provider), consumer: client.TraceConsumer(c.provider),
	}}
}

// ClientOptions make a producer sample records for the run, and a consumer note their receipt.
func (r *Run) ClientOptions() []kgo.Opt { return []kgo.Opt{kgo.WithHooks(r.sampler)} }

// End saves the trace and says where the time went, or returns nil if no record
// was sampled. It first awaits the spans of as many replicas as report to the
// collector, which may be none. The breakdown is valid even if saving fails.
func (r *Run) End(ctx context.Context, replicas int) (*report.Breakdown, error) {
	r.sampler.run.End()
	batches, journeys, err := r.gather(ctx, replicas)
	saveErr := r.collector.save(ctx, batches)
	if err != nil || len(journeys) == 0 {
		return nil, errors.Join(err, saveErr)
	}
	breakdown := breakDown(journeys, replicas)
	breakdown.Scenario, breakdown.Broker = r.scenario, r.broker
	breakdown.TraceID = r.sampler.run.SpanContext().TraceID().String()
	return breakdown, saveErr
}

func (r *Run) gather(ctx context.Context, replicas int) (batches []*tracepb.ResourceSpans, journeys []journey, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		flushErr := r.collector.provider.ForceFlush(ctx)
		batches = append(batches, r.collector.inbox.take()...)
		journeys = join(batches, r.sampler.run.SpanContext().TraceID())
		if flushErr == nil && !slices.ContainsFunc(journeys, func(j journey) bool { return !j.whole(replicas) }) {
			return batches, journeys, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return batches, nil, fmt.Errorf("await the brokers' spans: %w", ctx.Err())
		}
	}
}
