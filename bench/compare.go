package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/bench/internal/scenario"
	"github.com/troupe-broker/troupe/bench/internal/tracing"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// trustedRuns is the fewest runs whose median is worth quoting.
const trustedRuns = 3

type flags struct {
	scenario.Options
	only      string
	baselines bool
	brokers   []string
	out       string

	trace traceFlags
}

func newCompareCommand() *cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:   "compare [SCENARIO]...",
		Short: "Give Troupe and Apache Kafka the same load in turn, and report",
		Long: `Compare starts Troupe and Apache Kafka, gives them the same load in turn, prints
a table, and writes a report. Kafka needs Java 17 and Maven.

` + aboutPatterns + ` With none,
the standard ones are run.`,
		Example: `  go run ./bench compare
  go run ./bench compare standard/1-node untuned/1-node --seed 7
  go run ./bench compare --only troupe --runs 1 keyed/synced
  go run ./bench compare --brokers 127.0.0.1:9092`,
		RunE: func(command *cobra.Command, patterns []string) error {
			return f.run(command.Context(), patterns, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	set := command.Flags()
	set.StringVar(&f.only, "only", "", "start only this `broker`: troupe or kafka")
	set.StringSliceVar(&f.brokers, "brokers", nil, "measure the running cluster at these `addresses`, and start none")
	set.BoolVar(&f.baselines, "baselines", true, "beside both brokers, measure NATS JetStream and a bare copy from TCP to files")
	set.StringVar(&f.out, "out", "bench-results", "write the table, the JSON and the report to this `directory`")
	set.IntVar(&f.Runs, "runs", trustedRuns, "how often to run each scenario, alternating between the brokers")
	set.DurationVar(&f.Duration, "duration", 1500*time.Millisecond, "length of each timed load")
	set.DurationVar(&f.WarmUp, "warm-up", 45*time.Second, "unmeasured load on each new cluster, per JVM (Troupe gets at most 1s)")
	set.DurationVar(&f.Timeout, "timeout", 90*time.Second, "how long a run may take beyond its load (long scenarios get ten times as much)")
	set.Int64Var(&f.MaxBytes, "max-bytes", 1536<<20, "end a load early once it has stored this much, over all replicas")
	set.IntVar(&f.Rate, "rate", 0, "records per second in the tailing scenarios (default: half of Kafka's peak)")
	set.Int64Var(&f.Stored, "stored", 20e9, "`bytes` that each broker holds in the stored scenarios")
	set.IntVar(&f.Partitions, "partitions", 10_000, "how many there are in the partitions scenarios")
	set.StringVar(&f.Dir, "dir", "", "where brokers keep their data (default: the user's cache directory)")
	f.trace.addTo(command)
	addSeedFlag(command, &f.Options)
	command.MarkFlagsMutuallyExclusive("only", "brokers")
	return command
}

func (f *flags) run(ctx context.Context, patterns []string, stdout, stderr io.Writer) error {
	scenarios, err := scenario.Select(patterns, f.Options)
	if err != nil {
		return err
	}
	if err := f.complete(); err != nil {
		return err
	}
	targets, err := f.targets(ctx, scenarios)
	if err != nil {
		return err
	}
	results := &report.Results{}
	for _, target := range targets {
		results.Brokers = append(results.Brokers, target.Label)
	}
	notes := f.notes(scenarios)
	if len(targets) > 2 {
		notes = append(notes, "JetStream has a stream on file for each partition, and when synced `sync_interval: always`. "+
			"Floor copies each TCP connection to a file of its own, with no framing, checksums or partitions.")
	}
	f.Save = func() error {
		results.Notes = slices.Concat(notes, scenario.Fairness(results))
		results.Targets = scenario.Judge(scenarios, results)
		return f.write(results)
	}
	progress := log.New(stderr, "", log.Ltime)
	err = f.trace.collect(ctx, f.out, func(collector *tracing.Collector) error {
		f.Collector = collector
		return scenario.Run(ctx, scenarios, targets, f.Options, results, progress)
	})
	if err == nil && len(results.Failures) > 0 {
		err = errors.New("some scenarios failed")
	}
	// Even an interrupted run has figures worth seeing.
	err = errors.Join(err, f.Save())
	_, printErr := io.WriteString(stdout, results.Markdown())
	progress.Printf("The results are in %s", f.out)
	return errors.Join(err, printErr)
}

// complete checks the flags and makes the directories.
func (f *flags) complete() (err error) {
	switch {
	case f.Runs < 1:
		return errors.New("--runs must be at least 1")
	case f.Partitions < 10:
		return errors.New("--partitions must be at least 10")
	case f.Duration < 100*time.Millisecond:
		return errors.New("--duration must be at least 100ms")
	case f.MaxBytes < 1<<20 || f.Stored < 1<<20:
		return errors.New("--max-bytes and --stored must be at least 1048576")
	case f.Rate < 0 || f.WarmUp < 0 || f.Timeout < 0:
		return errors.New("--rate, --warm-up and --timeout must not be negative")
	}
	if f.Dir == "" {
		// The temporary directory is often in memory, where a sync costs nothing.
		if f.Dir, err = os.UserCacheDir(); err != nil {
			return err
		}
	}
	return errors.Join(os.MkdirAll(f.Dir, 0o700), os.MkdirAll(f.out, 0o777))
}

func (f *flags) targets(ctx context.Context, scenarios []scenario.Scenario) ([]scenario.Target, error) {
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
		targets := []scenario.Target{scenario.Started(testbed.Troupe), scenario.Started(testbed.Kafka)}
		if f.baselines {
			targets = append(targets, scenario.Baselines(scenarios)...)
		}
		return targets, nil
	}
}

func (f *flags) notes(scenarios []scenario.Scenario) []string {
	runs := fmt.Sprintf("Each figure is the median of %d runs, ± half their range.", f.Runs)
	if f.Runs < trustedRuns {
		runs = fmt.Sprintf("Runs: %d. Quote only figures from `--runs %d` or more.", f.Runs, trustedRuns)
	}
	machine := fmt.Sprintf("Loads last up to %v, on %s/%s with %d cores", f.Duration, runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if hardware, err := meter.Hardware(); err == nil {
		machine += " (" + hardware + ")"
	}
	machine += "."
	if len(f.brokers) > 0 {
		return append([]string{runs, machine, "The cluster keeps its own settings for groups and for its internal topics, and its page cache."},
			scenario.Notes(scenarios, f.Options)...)
	}
	return append([]string{
		runs,
		machine + " The generator and the brokers share them.",
		"Synced is Troupe's default and Kafka's `flush.messages=1`. Cached is Troupe's `write.caching=true` and Kafka's default.",
		fmt.Sprintf("Broker CPU and memory are summed over the nodes. Kafka is version %s with the heap of its start script, warmed for %v per JVM.",
			testbed.KafkaVersion, f.WarmUp),
	}, scenario.Notes(scenarios, f.Options)...)
}

func (f *flags) write(results *report.Results) error {
	encoded, err := json.MarshalIndent(results, "", "  ")
	var page bytes.Buffer
	if err := errors.Join(err, results.HTML(&page)); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(f.out, "report.html"), page.Bytes(), 0o666),
		os.WriteFile(filepath.Join(f.out, "results.md"), []byte(results.Markdown()), 0o666),
		os.WriteFile(filepath.Join(f.out, "results.json"), append(encoded, '\n'), 0o666),
	)
}
