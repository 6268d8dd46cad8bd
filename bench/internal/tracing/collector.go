// Package tracing follows sampled records through the client and the brokers,
// as OpenTelemetry spans, and works out where their time went.
package tracing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	// maxRequestBytes is far above the 512 spans that a broker sends at once.
	maxRequestBytes = 8 << 20
	// queuedSpans is several times what one process makes in a run.
	queuedSpans = 1 << 16
)

// A Collector gathers the spans of the generator, and those that brokers send
// to it by OTLP.
type Collector struct {
	inbox    inbox
	provider *sdktrace.TracerProvider
	server   *http.Server
	url      string
	outlets  []otlptrace.Client
}

// NewCollector listens on loopback. It writes each run's spans to file, as
// lines of OTLP JSON, and sends them to the endpoint URL too unless that is empty.
func NewCollector(ctx context.Context, file io.Writer, endpoint string) (*Collector, error) {
	c := &Collector{outlets: newOutlets(file, endpoint)}
	exporter, err := otlptrace.New(ctx, &c.inbox)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for the brokers' spans: %w", err)
	}
	c.provider = sdktrace.NewTracerProvider(
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "troupe-bench"))),
		sdktrace.WithSampler(sdktrace.AlwaysSample()),
		sdktrace.WithBatcher(exporter, sdktrace.WithMaxQueueSize(queuedSpans)))
	c.url, c.server = "http://"+listener.Addr().String(), &http.Server{Handler: &c.inbox}
	go func() { _ = c.server.Serve(listener) }() // If it stops early, runs report their missing spans.
	return c, nil
}

// BrokerEnv is the environment in which Troupe sends its spans to c. With a nil
// Collector it sends nothing anywhere, whatever the user's own variables say.
func (c *Collector) BrokerEnv() []string {
	if c == nil {
		return []string{"OTEL_SDK_DISABLED=true"}
	}
	return []string{
		"OTEL_SDK_DISABLED=false",
		"OTEL_METRICS_EXPORTER=none",
		"OTEL_TRACES_EXPORTER=otlp",
		"OTEL_TRACES_SAMPLER=always_on",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + c.url + "/v1/traces",
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
		"OTEL_EXPORTER_OTLP_TRACES_COMPRESSION=none",
		"OTEL_BSP_SCHEDULE_DELAY=100",
		fmt.Sprint("OTEL_BSP_MAX_QUEUE_SIZE=", queuedSpans),
		"OTEL_BSP_EXPORT_TIMEOUT=600000", // The inbox answers only once a run is over.
		"OTEL_EXPORTER_OTLP_TRACES_TIMEOUT=600000",
	}
}

// Close stops listening.
func (c *Collector) Close() error {
	return errors.Join(c.provider.Shutdown(context.Background()), c.server.Close())
}

// An inbox takes spans from brokers as an http.Handler, and from the generator
// as an otlptrace.Client.
type inbox struct {
	mu      sync.Mutex
	batches []*tracepb.ResourceSpans
}

func (*inbox) Start(context.Context) error { return nil }
func (*inbox) Stop(context.Context) error  { return nil }

func (in *inbox) UploadTraces(_ context.Context, batches []*tracepb.ResourceSpans) error {
	in.add(batches)
	return nil
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collectorpb.ExportTraceServiceRequest
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err == nil {
		err = proto.Unmarshal(body, &request)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	in.add(request.ResourceSpans)
}

func (in *inbox) add(batches []*tracepb.ResourceSpans) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.batches = append(in.batches, batches...)
}

// hold keeps every exporter waiting on its first batch until release is called.
// The rest stay queued where they were made, since the bursts of work that
// encode and decode them would show in a run's slowest records.
func (in *inbox) hold() (release func()) {
	in.mu.Lock()
	return in.mu.Unlock
}

// take empties the inbox.
func (in *inbox) take() []*tracepb.ResourceSpans {
	in.mu.Lock()
	defer in.mu.Unlock()
	batches := in.batches
	in.batches = nil
	return batches
}
