// Package export sends a node's telemetry on: by OTLP over HTTP, as the standard
// OTEL_* variables say, and to Prometheus.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// flushTimeout bounds the wait for a collector when a node stops.
const flushTimeout = 2 * time.Second

// Pipeline is the providers of one node.
type Pipeline struct {
	Meters *sdkmetric.MeterProvider
	// Tracers is nil unless traces have somewhere to go.
	Tracers trace.TracerProvider
	// Prometheus answers a scrape.
	Prometheus http.Handler

	shutdowns []func(context.Context) error
}

// Start connects to nothing until there is something to send.
func Start(ctx context.Context, node int32) (*Pipeline, error) {
	sendTraces, tracesErr := wantsOTLP("TRACES")
	sendMetrics, metricsErr := wantsOTLP("METRICS")
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "troupe"), attribute.String("service.instance.id", strconv.Itoa(int(node)))),
		resource.WithFromEnv())
	if err := cmp.Or(tracesErr, metricsErr, err); err != nil {
		return nil, err
	}

	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWithPrefix("troupe_", registry).MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(identity), sdkmetric.WithReader(scraped), sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter)}
	if sendMetrics {
		exporter, err := otlpmetrichttp.New(ctx)
		if err != nil {
			return nil, err
		}
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	p := &Pipeline{Meters: sdkmetric.NewMeterProvider(options...), Prometheus: promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})}
	p.shutdowns = append(p.shutdowns, p.Meters.Shutdown)
	if sendTraces {
		exporter, err := otlptracehttp.New(ctx)
		if err != nil {
			return nil, errors.Join(err, p.Close())
		}
		tracers := sdktrace.NewTracerProvider(sdktrace.WithResource(identity), sdktrace.WithBatcher(exporter))
		p.Tracers, p.shutdowns = tracers, append(p.shutdowns, tracers.Shutdown)
	}
	return p, nil
}

// wantsOTLP departs from the specification in one way: with no variable set,
// nothing is sent, since most nodes have no collector beside them.
func wantsOTLP(signal string) (bool, error) {
	otlp := func(setting string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+setting), os.Getenv("OTEL_EXPORTER_OTLP_"+setting))
	}
	variable := "OTEL_" + signal + "_EXPORTER"
	exporters := strings.Fields(strings.ToLower(strings.ReplaceAll(os.Getenv(variable), ",", " ")))
	for _, name := range exporters {
		if name != "otlp" && name != "none" && (name != "prometheus" || signal != "METRICS") {
			return false, fmt.Errorf("%s is %q, but Troupe has only otlp and none", variable, name)
		}
	}
	wanted := slices.Contains(exporters, "otlp") || len(exporters) == 0 && otlp("ENDPOINT") != ""
	if !wanted || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return false, nil
	}
	if protocol := otlp("PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
		return false, fmt.Errorf("the OTLP protocol is set to %q, but Troupe sends only http/protobuf, which collectors take on port 4318", protocol)
	}
	return true, nil
}

// Close sends what is left.
func (p *Pipeline) Close() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	for _, shutdown := range slices.Backward(p.shutdowns) {
		err = errors.Join(err, shutdown(ctx))
	}
	return err
}
