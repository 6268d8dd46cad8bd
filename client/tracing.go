package client

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

const tracerName = "github.com/troupe-broker/troupe/client"

// sendSpan finds a record's own span, whatever later interceptors start.
type sendSpan struct{}

// TraceProducer gives each record a span from its send to its acknowledgement,
// as a child of the sender's, and writes that into a W3C traceparent header.
func TraceProducer(provider trace.TracerProvider) ProducerInterceptor {
	tracer := provider.Tracer(tracerName)
	return ProducerInterceptor{
		OnSend: func(r *kgo.Record) {
			ctx, span := startSpan(r.Context, tracer, trace.SpanKindProducer, "send", r)
			r.Context = context.WithValue(ctx, sendSpan{}, span)
			propagation.TraceContext{}.Inject(ctx, headerCarrier{r})
		},
		OnAck: func(r *kgo.Record, err error) {
			span, ok := r.Context.Value(sendSpan{}).(trace.Span)
			if !ok {
				return
			}
			if err != nil {
				span.SetStatus(codes.Error, err.Error())
			} else {
				span.SetAttributes(placeAttributes(r)...)
			}
			span.End()
		},
	}
}

// TraceConsumer marks each record's arrival with a span in its producer's trace.
// Spans started from [Record.Context] are that span's children.
func TraceConsumer(provider trace.TracerProvider) ConsumerInterceptor {
	tracer := provider.Tracer(tracerName)
	return ConsumerInterceptor{OnConsume: func(r *kgo.Record) {
		var span trace.Span
		r.Context, span = startSpan(propagation.TraceContext{}.Extract(r.Context, headerCarrier{r}), tracer, trace.SpanKindConsumer, "receive", r)
		span.SetAttributes(placeAttributes(r)...)
		span.End()
	}}
}

func startSpan(ctx context.Context, tracer trace.Tracer, kind trace.SpanKind, operation string, r *kgo.Record) (context.Context, trace.Span) {
	return tracer.Start(ctx, operation+" "+r.Topic, trace.WithSpanKind(kind), trace.WithAttributes(
		attribute.String("messaging.system", "kafka"),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.destination.name", r.Topic)))
}

func placeAttributes(r *kgo.Record) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("messaging.destination.partition.id", strconv.Itoa(int(r.Partition))),
		attribute.Int64("messaging.kafka.offset", r.Offset),
	}
}

// headerCarrier implements propagation.TextMapCarrier.
type headerCarrier struct{ record *kgo.Record }

func (c headerCarrier) Get(key string) string {
	for _, h := range slices.Backward(c.record.Headers) {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}

func (c headerCarrier) Set(key, value string) {
	c.record.Headers = slices.DeleteFunc(c.record.Headers, func(h Header) bool { return h.Key == key })
	c.record.Headers = append(c.record.Headers, Header{Key: key, Value: []byte(value)})
}

func (c headerCarrier) Keys() (keys []string) {
	for _, h := range c.record.Headers {
		keys = append(keys, h.Key)
	}
	return keys
}
