package scenario

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// A fault strikes the leader of the stream's partition, and measures the outage.
type fault func(ctx context.Context, t *trial, leader *testbed.Node, stream *load.Stream) error

func failoverScenarios() []Scenario {
	const (
		killed = "the longest write stall after kill -9 of the leader"
		paused = "from SIGSTOP of the leader until a fresh client has written"
		twice  = ", when it is also the controller"
	)
	scenarios := []Scenario{
		{Name: "failover/kill", About: killed, run: failover(kill, false)},
		{Name: "failover/kill-controller", About: killed + twice, run: failover(kill, true)},
		{Name: "failover/pause", About: paused, run: failover(pause, false)},
		{Name: "failover/pause-controller", About: paused + twice, run: failover(pause, true), slowOnKafka: true},
	}
	for i := range scenarios {
		scenarios[i].setup, scenarios[i].needsProcess, scenarios[i].lasts = failingTrio, true, 15*time.Second
	}
	return scenarios
}

func failover(strike fault, leaderIsController bool) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		leader, err := t.controller(ctx)
		if err != nil {
			return err
		}
		if !leaderIsController {
			leader = t.survivorsOf(leader.ID)[0]
		}
		topic, err := t.newTopicLedBy(ctx, leader.ID)
		if err != nil {
			return err
		}
		topic.Brokers = nil
		for _, survivor := range t.survivorsOf(leader.ID) {
			topic.Brokers = append(topic.Brokers, survivor.Addr)
		}
		stream, err := load.NewStream(ctx, topic, oneAtATime(1, 100))
		if err != nil {
			return err
		}
		defer stream.Close()
		// The rig restarts a dead node for the next trial, but would not resume a paused one.
		return errors.Join(strike(ctx, t, leader, stream), leader.Kill())
	}
}

func kill(ctx context.Context, t *trial, leader *testbed.Node, stream *load.Stream) error {
	const phase = time.Second
	var killing errgroup.Group
	killing.Go(func() error {
		time.Sleep(phase / 2)
		return leader.Kill()
	})
	// A run ends with its last acknowledgement, so this one outlasts the outage.
	during, err := stream.Run(ctx, load.Limit{Duration: phase})
	if err := errors.Join(err, killing.Wait()); err != nil {
		return err
	}
	after, err := stream.Run(ctx, load.Limit{Duration: phase}) // Writes may stall again.
	if err != nil {
		return err
	}
	t.recordTime("longest write stall", slices.Max(slices.Concat(during.Latencies, after.Latencies)))
	return stream.Verify(ctx)
}

// pause uses a fresh client, because a connected one would wait out its own
// request timeout, however soon the cluster recovered.
func pause(ctx context.Context, t *trial, leader *testbed.Node, stream *load.Stream) error {
	if _, err := stream.Run(ctx, load.Limit{Duration: 500 * time.Millisecond}); err != nil {
		return err
	}
	topic := stream.Topic()
	start := time.Now()
	if err := leader.Pause(); err != nil {
		return err
	}
	if err := awaitNewLeader(ctx, topic, leader.ID); err != nil {
		return err
	}
	fresh, err := load.NewStream(ctx, topic, oneAtATime(1, 100))
	if err != nil {
		return err
	}
	defer fresh.Close()
	t.recordTime("until a fresh client writes", time.Since(start))
	return stream.Verify(ctx, fresh)
}

// survivorsOf returns all the nodes but one.
func (r *rig) survivorsOf(id int32) []*testbed.Node {
	return slices.DeleteFunc(slices.Clone(r.cluster.Nodes), func(node *testbed.Node) bool { return node.ID == id })
}
