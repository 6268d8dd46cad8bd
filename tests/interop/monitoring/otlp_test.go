package monitoring

import (
	"context"
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// collector is the OpenTelemetry Collector's own OTLP receiver.
type collector struct {
	url     string
	traces  consumertest.TracesSink
	metrics consumertest.MetricsSink
}

func startCollector(t *testing.T) *collector {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	wire.Check(t, err)
	wire.Check(t, free.Close())
	c, factory := &collector{url: "http://" + free.Addr().String()}, otlpreceiver.NewFactory()
	config, settings := factory.CreateDefaultConfig(), receivertest.NewNopSettings(factory.Type())
	wire.Check(t, confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": free.Addr().String()}).Unmarshal(config))
	_, err = factory.CreateMetrics(t.Context(), settings, config, &c.metrics)
	wire.Check(t, err)
	receiver, err := factory.CreateTraces(t.Context(), settings, config, &c.traces) // One serves both.
	wire.Check(t, err)
	wire.Check(t, receiver.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() { wire.Check(t, receiver.Shutdown(context.Background())) })
	return c
}

// tree lists each span under its parent's name, with the node that sent it.
func (c *collector) tree() (lines []string, traces int) {
	type span struct {
		name   string
		parent pcommon.SpanID
	}
	spans, traceIDs := make(map[pcommon.SpanID]span), make(map[pcommon.TraceID]bool)
	for _, batch := range c.traces.AllTraces() {
		for _, resource := range batch.ResourceSpans().All() {
			suffix := ""
			if node, ok := resource.Resource().Attributes().Get("service.instance.id"); ok {
				suffix = " @" + node.Str()
			}
			for _, scope := range resource.ScopeSpans().All() {
				for _, s := range scope.Spans().All() {
					spans[s.SpanID()], traceIDs[s.TraceID()] = span{s.Name() + suffix, s.ParentSpanID()}, true
				}
			}
		}
	}
	for _, s := range spans {
		lines = append(lines, spans[s.parent].name+" > "+s.name)
	}
	slices.Sort(lines)
	return lines, len(traceIDs)
}

func TestOneTraceFromProducerToConsumer(t *testing.T) {
	c := startCollector(t)
	env := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.url, "OTEL_BSP_SCHEDULE_DELAY=100", "OTEL_METRIC_EXPORT_INTERVAL=500"}
	cluster := startCluster(t, env, func(*testbed.Node) []string { return nil })
	client := newClient(t, cluster, kgo.ConsumeTopics("orders"))
	_, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, 3, nil, "orders")
	wire.Check(t, err)
	exporter, err := otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(c.url+"/v1/traces"))
	wire.Check(t, err)
	application := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter)).Tracer("application")

	ctx, send := application.Start(t.Context(), "send")
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	record := &kgo.Record{Topic: "orders", Headers: []kgo.RecordHeader{{Key: "traceparent", Value: []byte(headers["traceparent"])}}}
	wire.Check(t, client.ProduceSync(ctx, record).FirstErr())
	send.End()
	client.ForceMetadataRefresh()
	consumed := client.PollFetches(t.Context()).Records()[0]
	_, process := application.Start(propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": string(consumed.Headers[0].Value)}), "process")
	process.End()

	leader, _, err := client.PartitionLeader("orders", 0)
	wire.Check(t, err)
	want := []string{" > send", "send > process", fmt.Sprint("send > fetch orders @", leader)}
	for _, n := range cluster.Nodes {
		whole, stages := fmt.Sprint("replicate orders @", n.ID), []string{"queue", "append", "sync"}
		if n.ID == leader {
			whole, stages = fmt.Sprint("produce orders @", n.ID), append(stages, "commit")
		}
		want = append(want, "send > "+whole)
		for _, stage := range stages {
			want = append(want, fmt.Sprint(whole, " > ", stage, " orders @", n.ID))
		}
	}
	slices.Sort(want)
	wire.Await(t, "spans and metrics", func() bool { return c.traces.SpanCount() >= len(want) && c.metrics.DataPointCount() > 0 })
	got, traces := c.tree()
	wire.Expect(t, "spans", got, want)
	wire.Expect(t, "traces", traces, 1)
}
