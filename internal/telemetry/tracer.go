package telemetry

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe-broker/troupe/internal/batch"
)

const (
	traceParent, traceState = "traceparent", "tracestate"
	// maxTracedPerBatch keeps a producer that samples everything from making
	// spans the greater part of a node's work.
	maxTracedPerBatch = 32

	nodeKey = attribute.Key("troupe.node.id")
)

// Tracer adds a node's spans to the traces that records carry. Each node finds
// the header in the record itself, so nothing extra travels between them.
type Tracer struct {
	tracer trace.Tracer
	codecs *batch.Codecs
	node   int32
}

// NewTracer returns nil if provider is nil. Callers check for that, and then do nothing.
func NewTracer(provider trace.TracerProvider, codecs *batch.Codecs, node int32) *Tracer {
	if provider == nil {
		return nil
	}
	return &Tracer{provider.Tracer(scope), codecs, node}
}

// Partition names where records are.
type Partition struct {
	Topic string
	Index int32
}

// sampledRecord is a record that belongs to a trace being recorded.
type sampledRecord struct {
	parent trace.SpanContext
	offset int64
}

// sampled finds the first record from an offset on of each span that is sampled.
func (t *Tracer) sampled(b batch.Batch, from int64) (found []sampledRecord) {
	if b.IsControl() || b.Codec() == batch.Uncompressed && !bytes.Contains(b, []byte(traceParent)) {
		return nil
	}
	_ = t.codecs.Walk(b, func(r *batch.Record) bool { // What cannot be read is not traced.
		header := r.Header(traceParent)
		if header == nil || r.Offset < from {
			return true
		}
		carrier := propagation.MapCarrier{traceParent: string(header), traceState: string(r.Header(traceState))}
		parent := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
		if parent.IsSampled() && !slices.ContainsFunc(found, func(s sampledRecord) bool { return s.parent.Equal(parent) }) {
			found = append(found, sampledRecord{parent, r.Offset})
		}
		return len(found) < maxTracedPerBatch
	})
	return found
}

// begin starts the node's topmost span for a record.
func (t *Tracer) begin(operation string, p Partition, r sampledRecord, at time.Time) (context.Context, trace.Span) {
	return t.start(trace.ContextWithRemoteSpanContext(context.Background(), r.parent), operation, p, at,
		trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(systemKey.String("kafka"), topicKey.String(p.Topic), partitionKey.String(strconv.Itoa(int(p.Index))), offsetKey.Int64(r.offset)))
}

func (t *Tracer) start(ctx context.Context, operation string, p Partition, at time.Time, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	options = append(options, trace.WithTimestamp(at), trace.WithAttributes(operationKey.String(operation), nodeKey.Int(int(t.node))))
	return t.tracer.Start(ctx, operation+" "+p.Topic, options...)
}

// Fetched traces the records, from an offset on, that were sent to a consumer.
func (t *Tracer) Fetched(p Partition, batches []byte, from int64, began, sent time.Time) {
	for b := range batch.All(batches) {
		for _, r := range t.sampled(b, from) {
			_, span := t.begin("fetch", p, r, began)
			span.End(trace.WithTimestamp(sent))
		}
	}
}
