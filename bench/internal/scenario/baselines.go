package scenario

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/troupe-broker/troupe/bench/internal/baseline"
	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// BaselineCommand is the subcommand by which this program serves a baseline. It
// takes the kind, the directory and the durability, and prints its address.
const BaselineCommand = "serve-baseline"

// Baselines returns the baselines as targets, unless they can run none of the scenarios.
func Baselines(scenarios []Scenario) []Target {
	var targets []Target
	for _, kind := range []baseline.Kind{baseline.JetStream, baseline.Floor} {
		if target := (Target{Label: string(kind), baseline: kind}); slices.ContainsFunc(scenarios, target.canRun) {
			targets = append(targets, target)
		}
	}
	return targets
}

// ServeBaseline does the work of BaselineCommand.
func ServeBaseline(ctx context.Context, kind, dir, mode string, ready func(addr string)) error {
	return baseline.Server{Kind: baseline.Kind(kind), Dir: dir, Synced: durability(mode) == synced}.Serve(ctx, ready)
}

// onBaseline returns the scenario as a baseline runs it.
func (s Scenario) onBaseline(kind baseline.Kind) Scenario {
	return Scenario{Name: s.Name, setup: s.setup, run: func(ctx context.Context, t *trial) (err error) {
		server := baseline.Server{Kind: kind, Synced: s.mode == synced}
		if server.Dir, err = os.MkdirTemp(t.Dir, "baseline-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(server.Dir)) }()
		addr, stop, err := t.startBaseline(ctx, server, s.mode)
		if err != nil {
			return err
		}
		defer stop()
		client, err := server.Connect(ctx, addr, s.workload.partitions, s.workload.shape)
		if err != nil {
			return err
		}
		defer client.Close()
		defer t.meterMemory()()
		if err := t.recordProducing(ctx, client); err != nil {
			return err
		}
		return client.Verify(ctx)
	}}
}

// startBaseline gives the server a process of its own, so that its CPU and memory can be metered.
func (r *rig) startBaseline(ctx context.Context, server baseline.Server, mode durability) (addr string, stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	var stderr strings.Builder
	cmd := testbed.Command(ctx, self, BaselineCommand, string(server.Kind), server.Dir, string(mode))
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	r.baseline = meter.Processes{cmd.Process.Pid}
	stop = func() {
		r.baseline = nil
		_, _ = cmd.Process.Kill(), cmd.Wait() // It says that it was killed.
	}
	if addr, err = bufio.NewReader(stdout).ReadString('\n'); err != nil {
		stop()
		return "", nil, fmt.Errorf("start %s: %w: %s", server.Kind, err, &stderr)
	}
	return strings.TrimSpace(addr), stop, nil
}
