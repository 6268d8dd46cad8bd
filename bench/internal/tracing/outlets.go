package tracing

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

func newOutlets(file io.Writer, endpoint string) []otlptrace.Client {
	// OTLP's JSON is not plain protobuf JSON, and the exporter's encoder is
	// private. So the file is an endpoint too.
	outlets := []otlptrace.Client{otlptracehttp.NewClient(
		otlptracehttp.WithEncoding(otlptracehttp.EncodingJSON),
		otlptracehttp.WithCompression(otlptracehttp.NoCompression),
		otlptracehttp.WithEndpointURL("http://file"),
		otlptracehttp.WithHTTPClient(&http.Client{Transport: lineWriter{file}}),
	)}
	if endpoint == "" {
		return outlets
	}
	return append(outlets, otlptracehttp.NewClient(
		otlptracehttp.WithEndpointURL(endpoint),
		otlptracehttp.WithRetry(otlptracehttp.RetryConfig{Enabled: false}),
	))
}

// A lineWriter answers each request by writing its body as a line.
type lineWriter struct{ io.Writer }

func (w lineWriter) RoundTrip(request *http.Request) (*http.Response, error) {
	defer func() { _ = request.Body.Close() }() // It is in memory.
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	if _, err := w.Write(append(bytes.TrimSpace(body), '\n')); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// save passes spans on in the batches in which they came, which are of a size
// that collectors accept. The file comes first, so it is whole even if the
// endpoint is down.
func (c *Collector) save(ctx context.Context, batches []*tracepb.ResourceSpans) error {
	for _, outlet := range c.outlets {
		for i := range batches {
			if err := outlet.UploadTraces(ctx, batches[i:i+1]); err != nil {
				return fmt.Errorf("save the spans: %w", err)
			}
		}
	}
	return nil
}
