package main

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/troupe-broker/troupe/bench/internal/tracing"
)

const tracesPath = "/v1/traces"

type traceFlags struct {
	on       bool
	endpoint string
}

func (f *traceFlags) addTo(command *cobra.Command) {
	set := command.Flags()
	set.BoolVar(&f.on, "trace", true, "follow each workload with a short traced run, and write its spans to traces.jsonl")
	set.Func("otlp", "also send the spans by OTLP over HTTP to this `URL`, such as http://localhost:4318", f.setEndpoint)
	command.PreRunE = func(*cobra.Command, []string) error {
		if !f.on && f.endpoint != "" {
			return errors.New("--otlp has nothing to send with --trace=false")
		}
		return nil
	}
}

func (f *traceFlags) setEndpoint(text string) error {
	base, err := url.Parse(text)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return errors.New("want a URL such as http://localhost:4318")
	}
	base.Path = strings.TrimSuffix(base.Path, tracesPath)
	f.endpoint = base.JoinPath(tracesPath).String()
	return nil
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
