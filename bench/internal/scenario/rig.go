package scenario

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// quietLimit is how long a cluster may take to finish its background work after a trial.
const quietLimit = time.Second

// A rig is a cluster that scenarios use one after another.
type rig struct {
	bed      *testbed.Bed
	broker   testbed.Broker
	setup    setup
	addrs    []string
	cluster  *testbed.Cluster // Nil if someone else started it.
	topics   []string         // Made by the present trial.
	stock    *stock           // Nil until a trial makes one.
	baseline meter.Processes  // In place of a cluster, while a baseline runs.
	// coordinators is the durability that Kafka's own topics were last given.
	coordinators durability

	clientOptions []kgo.Opt // Set while a trial is traced.
}

func newRig(ctx context.Context, bed *testbed.Bed, target Target, setup setup) (*rig, error) {
	r := &rig{bed: bed, broker: target.broker, setup: setup, addrs: target.addrs, coordinators: cached}
	if r.addrs != nil || target.baseline != "" {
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

// warm runs the loads in turn, briefly and unmeasured, for the duration.
func (r *rig) warm(ctx context.Context, loads []Scenario, duration time.Duration, options Options) error {
	options.warmingUp, options.MaxBytes = true, options.MaxBytes/2
	if err := r.restore(ctx); err != nil {
		return err
	}
	for i, start := 0, time.Now(); time.Since(start) < duration; i++ {
		options.Duration = min(duration, 2*time.Second)
		at := i % len(loads)
		if _, err := r.try(ctx, loads[at], options, nil); err != nil {
			// The scenario's own runs will report it. The others still need a warm cluster.
			if loads = slices.Delete(loads, at, at+1); len(loads) == 0 || ctx.Err() != nil {
				return err
			}
		}
	}
	if err := r.settle(ctx, options.Dir); err != nil {
		return err
	}
	return ignoreUnsupported(r.processes().AwaitQuiet(ctx, 5*quietLimit)) // The compilers work off their queues.
}

// try runs the scenario once, while the bystanders ought to be idle.
func (r *rig) try(ctx context.Context, s Scenario, options Options, bystanders meter.Processes) ([]measurement, error) {
	limit := options.Duration + options.Timeout
	if s.lasts > 0 && !options.warmingUp {
		limit *= 10
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %v", limit))
	defer cancel()
	if !s.startsCluster {
		if err := r.restore(ctx); err != nil {
			return nil, err
		}
	}
	runtime.GC()

	t := &trial{rig: r, Options: options, bystanders: bystanders}
	if err := errors.Join(s.run(ctx, t), t.meterErr); err != nil {
		return nil, err
	}
	if err := r.restore(ctx); err != nil { // The trial may have killed a node.
		return nil, err
	}
	if err := r.deleteTopics(ctx); err != nil || options.warmingUp {
		return t.measurements, err
	}
	return t.measurements, r.settle(ctx, options.Dir)
}

// restore brings every node up.
func (r *rig) restore(ctx context.Context) error {
	if r.cluster == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if err := r.cluster.Start(); err != nil {
		return err
	}
	return r.cluster.WaitReady(ctx)
}

// settle keeps the next trial from paying for this one's deleted files and dirty pages.
func (r *rig) settle(ctx context.Context, dir string) error {
	if err := sleep(ctx, deleteDelay); err != nil {
		return err
	}
	return errors.Join(ignoreUnsupported(r.processes().AwaitQuiet(ctx, quietLimit)), ignoreUnsupported(meter.Flush(dir)))
}

func (r *rig) deleteTopics(ctx context.Context) error {
	if len(r.topics) == 0 {
		return nil
	}
	return r.administer(func(admin *kadm.Client) error {
		deleted, err := admin.DeleteTopics(ctx, r.topics...)
		for _, topic := range deleted {
			if !errors.Is(topic.Err, kerr.UnknownTopicOrPartition) { // The client may have had to ask twice.
				err = errors.Join(err, topic.Err)
			}
		}
		if err != nil {
			return fmt.Errorf("delete topics %v: %w", r.topics, err)
		}
		r.topics = nil
		return nil
	})
}

// administer lends use a client.
func (r *rig) administer(use func(*kadm.Client) error) error {
	// A broker that is making thousands of partitions is slow to answer.
	const patience = 2 * time.Minute
	client, err := load.NewClient(r.addrs, kgo.RequestTimeoutOverhead(patience))
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	admin.SetTimeoutMillis(int32(patience.Milliseconds()))
	return use(admin)
}

// alter changes settings, and gives the nodes time to apply them.
func (r *rig) alter(ctx context.Context, change func(*kadm.Client) (kadm.AlterConfigsResponses, error)) error {
	return r.administer(func(admin *kadm.Client) error {
		responses, err := change(admin)
		for _, response := range responses {
			err = errors.Join(err, response.Err)
		}
		if err != nil {
			return fmt.Errorf("change settings: %w", err)
		}
		return errors.Join(sleep(ctx, 500*time.Millisecond), ignoreUnsupported(r.processes().AwaitQuiet(ctx, 5*quietLimit)))
	})
}

// matchCoordinators gives the topics of offsets and transactions the durability
// on a Kafka of ours. Troupe always syncs them.
func (r *rig) matchCoordinators(ctx context.Context, mode durability) error {
	if r.cluster == nil || r.broker != testbed.Kafka || r.coordinators == mode {
		return nil
	}
	r.coordinators = mode
	return r.alter(ctx, func(admin *kadm.Client) (kadm.AlterConfigsResponses, error) {
		return admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "log.flush.interval.messages", Value: new(mode.flushInterval())}})
	})
}

// processes returns the brokers' processes, if they are ours.
func (r *rig) processes() meter.Processes {
	if r.cluster == nil {
		return r.baseline
	}
	var pids meter.Processes
	for _, node := range r.cluster.Nodes {
		if node.Running() {
			pids = append(pids, node.PID())
		}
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
	if r.stock != nil {
		r.topics = append(r.topics, r.stock.topic.Name)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	return r.deleteTopics(ctx)
}
