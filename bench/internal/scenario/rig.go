package scenario

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// A rig is a cluster that scenarios use one after another.
type rig struct {
	bed     *testbed.Bed
	broker  testbed.Broker
	setup   setup
	addrs   []string
	cluster *testbed.Cluster // Nil if someone else started it.
	warmed  map[string]bool  // By family of scenarios.
	topics  []string         // Left by the latest trial.

	clientOptions []kgo.Opt // Set while a trial is traced.
}

func newRig(ctx context.Context, bed *testbed.Bed, target Target, setup setup) (*rig, error) {
	r := &rig{bed: bed, broker: target.broker, setup: setup, addrs: target.addrs, warmed: map[string]bool{}}
	if r.addrs != nil {
		return r, nil
	}
	config := setup.config(target.broker)
	config.Env = append(config.Env, target.collector.BrokerEnv()...)
	cluster, err := bed.Prepare(ctx, config)
	if err != nil {
		return nil, err
	}
	r.cluster, r.addrs = cluster, cluster.Addrs()
	return r, nil
}

// try runs the scenario once.
func (r *rig) try(ctx context.Context, s Scenario, options Options) ([]measurement, error) {
	limit := options.Duration + options.Timeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %v", limit))
	defer cancel()
	if !s.startsCluster {
		if err := r.restore(ctx); err != nil {
			return nil, err
		}
	}
	// What earlier work left dirty must not be written at this trial's cost.
	if err := meter.Flush(options.Dir); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	runtime.GC()

	t := &trial{rig: r, Options: options}
	if err := s.run(ctx, t); err != nil {
		return nil, err
	}
	return t.measurements, t.meterErr
}

// restore brings every node up and removes what the latest trial stored.
func (r *rig) restore(ctx context.Context) error {
	if r.cluster != nil {
		if err := r.cluster.Start(); err != nil {
			return err
		}
		if err := r.cluster.WaitReady(ctx); err != nil {
			return err
		}
	}
	if len(r.topics) == 0 {
		return nil
	}
	if err := r.deleteTopics(ctx); err != nil {
		return err
	}
	return sleep(ctx, 500*time.Millisecond) // Brokers remove the files in the background.
}

func (r *rig) deleteTopics(ctx context.Context) error {
	client, err := load.NewClient(r.addrs)
	if err != nil {
		return err
	}
	defer client.Close()
	deleted, err := kadm.NewClient(client).DeleteTopics(ctx, r.topics...)
	if err := errors.Join(err, deleted.Error()); err != nil {
		return fmt.Errorf("delete topics %v: %w", r.topics, err)
	}
	r.topics = nil
	return nil
}

// processes returns the brokers' processes, if they are ours.
func (r *rig) processes() meter.Processes {
	if r.cluster == nil {
		return nil
	}
	var pids meter.Processes
	for _, node := range r.cluster.Nodes {
		pids = append(pids, node.PID())
	}
	return pids
}

// logTails returns the end of each node's output. The rig may be nil.
func (r *rig) logTails() string {
	if r == nil || r.cluster == nil {
		return ""
	}
	var tails strings.Builder
	for _, node := range r.cluster.Nodes {
		fmt.Fprintf(&tails, "\nThe log of node %d ends:\n%s", node.ID, node.LogTail())
	}
	return tails.String()
}

// close leaves nothing behind, even after an interrupt.
func (r *rig) close() error {
	if r.cluster != nil {
		return r.cluster.Close()
	}
	if len(r.topics) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	return r.deleteTopics(ctx)
}
