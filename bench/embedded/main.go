// Embedded measures Troupe as a library, beside franz-go's kfake and an embedded
// JetStream. It is a module of its own, to keep kfake out of Troupe's dependencies.
//
//	go -C bench/embedded run . -runs 5
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/report"
)

// trialVariable makes the program one trial's process. It holds the trial as JSON.
const trialVariable = "TROUPE_BENCH_TRIAL"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout io.Writer) error {
	var t trial
	if encoded := os.Getenv(trialVariable); encoded != "" {
		if err := json.Unmarshal([]byte(encoded), &t); err != nil {
			return err
		}
		return errors.Join(t.run(ctx), json.NewEncoder(stdout).Encode(t.Figures))
	}
	// The temporary directory is often in memory, where a sync costs nothing.
	cache, _ := os.UserCacheDir()
	flags := flag.NewFlagSet("embedded", flag.ExitOnError)
	runs := flags.Int("runs", 5, "how often to measure each broker, in turn")
	flags.IntVar(&t.Records, "records", 20_000, "round trips to time")
	flags.DurationVar(&t.Quiet, "quiet", 3*time.Second, "how long memory must be level to count as idle")
	flags.StringVar(&t.Dir, "dir", cache, "where brokers keep their data")
	if err := flags.Parse(args); err != nil || *runs < 1 || t.Records < 1 {
		return errors.New("-runs and -records must be at least 1")
	}

	results := &report.Results{Brokers: []string{troupeName, kfakeName, jetStreamName}, Notes: []string{
		fmt.Sprintf("Each figure is the median of %d runs, ± half their range. Each run is a new process, with Go's default garbage collection.", *runs),
		"Troupe has `write.caching=true` and JetStream a file store, so neither syncs a write; kfake keeps records in memory only. No sockets are used.",
		"Memory is the anonymous memory of the whole process, which links all three brokers.",
	}}
	for range *runs {
		for _, t.Broker = range results.Brokers {
			figures, err := t.runInNewProcess(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", t.Broker, err)
			}
			for _, f := range figures {
				results.Add("embedded", t.Broker, f.Metric, f.Value)
			}
		}
	}
	_, err := io.WriteString(stdout, results.Markdown())
	return err
}

// runInNewProcess gives the broker a cold start, and a heap of its own.
func (t trial) runInNewProcess(ctx context.Context) (figures []figure, err error) {
	if t.Dir, err = os.MkdirTemp(t.Dir, "troupe-bench-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.Dir)) }()
	self, pathErr := os.Executable()
	encoded, err := json.Marshal(t)
	if err := errors.Join(pathErr, err); err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, self)
	command.Env, command.Stderr = append(os.Environ(), trialVariable+"="+string(encoded)), os.Stderr
	output, err := command.Output()
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(output, &figures)
	return figures, err
}
