package tracing

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe-broker/troupe/client"
)

const (
	// samplesPerSecond gives the 99th percentile of a two-second run ten records above it.
	samplesPerSecond = 500
	// leadIn is left unsampled: it gives a first estimate of the rate.
	leadIn = 50 * time.Millisecond
)

type unsampled struct{}

// Unsampled returns a context whose records are no part of the load, and so are not traced.
func Unsampled(ctx context.Context) context.Context { return context.WithValue(ctx, unsampled{}, true) }

// A sampler is a set of franz-go hooks that trace some of a run's records.
// Those are the only records with a header.
type sampler struct {
	run      trace.Span
	tracer   trace.Tracer
	producer client.ProducerInterceptor
	consumer client.ConsumerInterceptor

	mu         sync.Mutex
	began      time.Time
	seen, next int64
}

// choose picks records by count, so that a stall weighs as much among the
// samples as among all records. Strides are random, or they would keep falling
// on the same partitions.
func (s *sampler) choose(now func() time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen++; s.seen == 1 {
		s.began = now()
	}
	if s.seen < s.next {
		return false
	}
	elapsed := now().Sub(s.began)
	if elapsed < leadIn {
		return false
	}
	stride := int64(float64(s.seen) / elapsed.Seconds() / samplesPerSecond)
	s.next = s.seen + 1 + rand.Int64N(max(1, 2*stride-1))
	return true
}

func (s *sampler) OnProduceRecordBuffered(r *kgo.Record) {
	if r.Context.Value(unsampled{}) != nil || !s.choose(time.Now) {
		return
	}
	// A record's timestamp is when it was due, which latencies are counted from.
	ctx, due := s.tracer.Start(trace.ContextWithSpan(r.Context, s.run), "due "+r.Topic, trace.WithTimestamp(r.Timestamp))
	due.End()
	r.Context = ctx
	s.producer.OnSend(r)
}

func (s *sampler) OnProduceRecordUnbuffered(r *kgo.Record, err error) {
	if len(r.Headers) > 0 {
		s.producer.OnAck(r, err)
		r.Headers, r.Context = nil, nil // The generator uses the record again.
	}
}

func (s *sampler) OnFetchRecordUnbuffered(r *kgo.Record, polled bool) {
	if polled && len(r.Headers) > 0 {
		r.Context = context.Background()
		s.consumer.OnConsume(r)
	}
}
