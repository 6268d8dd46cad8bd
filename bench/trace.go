package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/troupe-broker/troupe/bench/internal/tracing"
)

type traceFlags struct {
	on       bool
	endpoint string
}

func (f *traceFlags) addTo(set *pflag.FlagSet) {
	set.BoolVar(&f.on, "trace", true, "follow each workload with a short traced run, and write its spans to traces.jsonl")
	set.StringVar(&f.endpoint, "otlp", "", "also send the spans by OTLP over HTTP to this `URL`, such as http://localhost:4318")
}

// collect lends use a collector that writes to the directory, or nil if tracing is off.
func (f *traceFlags) collect(ctx context.Context, dir string, use func(*tracing.Collector) error) error {
	if !f.on {
		return use(nil)
	}
	file, err := os.Create(filepath.Join(dir, "traces.jsonl"))
	if err != nil {
		return err
	}
	collector, err := tracing.NewCollector(ctx, file, f.endpoint)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	return errors.Join(use(collector), collector.Close(), file.Close())
}
