package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/bench/internal/scenario"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// trustedRuns is the fewest runs whose median is worth quoting.
const trustedRuns = 3

type flags struct {
	scenario.Options
	only     string
	brokers  []string
	jsonFile string
	list     bool
}

func newCommand() *cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:   "bench [SCENARIO]...",
		Short: "Measure Troupe and Apache Kafka side by side",
		Long: `Bench starts Troupe and Apache Kafka in turn, gives both the same load, and
prints a Markdown table. Kafka needs Java 17 and Maven.

A SCENARIO is any parts of a name in --list. With none, all are run.`,
		Example: `  go run ./bench --runs 3
  go run ./bench --only troupe throughput/synced latency
  go run ./bench --brokers 127.0.0.1:9092`,
		SilenceUsage: true,
		RunE: func(command *cobra.Command, patterns []string) error {
			return f.run(command.Context(), patterns, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	set := command.Flags()
	set.BoolVar(&f.list, "list", false, "describe the scenarios and run none")
	set.StringVar(&f.only, "only", "", "start only this `broker`: troupe or kafka")
	set.StringSliceVar(&f.brokers, "brokers", nil, "measure the running cluster at these `addresses`, and start none")
	set.IntVar(&f.Runs, "runs", 1, "how often to run everything, alternating between the brokers")
	set.DurationVar(&f.Duration, "duration", 4*time.Second, "length of each timed load")
	set.DurationVar(&f.WarmUp, "warm-up", 8*time.Second, "unmeasured load before each family of scenarios, per JVM (Troupe gets at most 1s)")
	set.DurationVar(&f.Timeout, "timeout", 6*time.Minute, "how long a scenario may take beyond its load")
	set.Int64Var(&f.MaxBytes, "max-bytes", 4<<30, "end a load early once it has stored this much, over all replicas")
	set.IntVar(&f.Rate, "rate", 5000, "records per second in the latency scenarios")
	set.StringVar(&f.Dir, "dir", "", "where brokers keep their data (default: the user's cache directory)")
	set.StringVar(&f.jsonFile, "json", "", "also write every run's values to this `file`")
	command.MarkFlagsMutuallyExclusive("only", "brokers")
	return command
}

func (f *flags) run(ctx context.Context, patterns []string, stdout, stderr io.Writer) error {
	scenarios, err := scenario.Select(patterns)
	if err != nil {
		return err
	}
	if f.list {
		return list(stdout, scenarios)
	}
	if err := f.complete(); err != nil {
		return err
	}
	targets, err := f.targets(ctx)
	if err != nil {
		return err
	}
	results := &report.Results{Notes: f.notes()}
	for _, target := range targets {
		results.Brokers = append(results.Brokers, target.Label)
	}
	err = scenario.Run(ctx, scenarios, targets, f.Options, results, log.New(stderr, "", log.Ltime))
	if err == nil && len(results.Failures) > 0 {
		err = errors.New("some scenarios failed")
	}
	return errors.Join(err, f.write(stdout, results)) // Even an interrupted run has figures worth seeing.
}

func list(stdout io.Writer, scenarios []scenario.Scenario) error {
	for _, s := range scenarios {
		if _, err := fmt.Fprintf(stdout, "%-26s %s\n", s.Name, s.About); err != nil {
			return err
		}
	}
	return nil
}

// complete checks the flags and fills in the directory.
func (f *flags) complete() (err error) {
	if f.Runs < 1 || f.Rate < 1 || f.Duration < 100*time.Millisecond || f.MaxBytes < 1<<20 {
		return errors.New("--runs and --rate must be at least 1, --duration 100ms and --max-bytes 1048576")
	}
	if f.Dir == "" {
		// The temporary directory is often in memory, where a sync costs nothing.
		if f.Dir, err = os.UserCacheDir(); err != nil {
			return err
		}
	}
	return os.MkdirAll(f.Dir, 0o700)
}

func (f *flags) targets(ctx context.Context) ([]scenario.Target, error) {
	switch {
	case len(f.brokers) > 0:
		target, err := scenario.Running(ctx, f.brokers)
		return []scenario.Target{target}, err
	case f.only != "":
		var broker testbed.Broker
		if err := broker.Set(f.only); err != nil {
			return nil, err
		}
		return []scenario.Target{scenario.Started(broker)}, nil
	default:
		return []scenario.Target{scenario.Started(testbed.Troupe), scenario.Started(testbed.Kafka)}, nil
	}
}

func (f *flags) notes() []string {
	runs := fmt.Sprintf("Each figure is the median of %d runs, ± half their range.", f.Runs)
	if f.Runs < trustedRuns {
		runs = fmt.Sprintf("Runs: %d. Quote only figures from `--runs %d` or more.", f.Runs, trustedRuns)
	}
	machine := fmt.Sprintf("Loads last up to %v, on %s/%s with %d cores.", f.Duration, runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if len(f.brokers) > 0 {
		return []string{runs, machine, "The cluster keeps its own settings for groups and for its internal topics."}
	}
	return []string{
		runs,
		machine + " The generator and the brokers share them.",
		"Synced is Troupe's default and Kafka's `flush.messages=1`. Cached is Troupe's `write.caching=true` and Kafka's default.",
		"Broker CPU and memory are summed over the nodes. Kafka is version " + testbed.KafkaVersion + " with the heap of its start script.",
	}
}

func (f *flags) write(stdout io.Writer, results *report.Results) error {
	if _, err := io.WriteString(stdout, results.Markdown()); err != nil || f.jsonFile == "" {
		return err
	}
	encoded, err := json.MarshalIndent(results, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(f.jsonFile, append(encoded, '\n'), 0o666)
}
