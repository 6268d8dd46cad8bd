package scenario

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/bench/internal/report"
)

// footprintScenarios follow one node with default settings through its early life.
func footprintScenarios() []Scenario {
	scenarios := []Scenario{
		{Name: "startup", About: "from exec to the first synced write, then memory when idle", run: startup, startsCluster: true},
		{Name: "first-group", About: "until a node's first consumer group gets a record", run: firstGroup},
		{Name: "device-writes", About: "bytes written per synced 1 KiB commit, at first and after 200 MiB", run: deviceWrites},
		{Name: "memory-after-load", About: "memory when idle again after producing and consuming", run: memoryAfterLoad},
	}
	for i := range scenarios {
		scenarios[i].setup, scenarios[i].needsProcess = defaultNode, true
	}
	return scenarios
}

func startup(ctx context.Context, t *trial) error {
	start := time.Now()
	if err := t.cluster.Start(); err != nil {
		return err
	}
	if err := t.awaitListener(ctx); err != nil {
		return err
	}
	stream, err := t.newStream(ctx, 1, synced, oneAtATime(1, 100))
	if err != nil {
		return err
	}
	t.recordTime(firstWrite, time.Since(start))
	stream.Close()
	t.recordIdleMemory(ctx)
	return nil
}

// awaitListener waits until the first node accepts connections.
func (r *rig) awaitListener(ctx context.Context) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	node := r.cluster.Nodes[0]
	return poll(ctx, func() error {
		if !node.Running() {
			giveUp(errors.New("the node exited"))
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", node.Addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (t *trial) recordIdleMemory(ctx context.Context) {
	t.recordMemory("idle anonymous memory", func() (int64, error) {
		return t.processes().SettledMemory(ctx, 5*time.Second, 15*time.Second)
	})
}

func memoryAfterLoad(ctx context.Context, t *trial) error {
	stream, err := t.newStream(ctx, loadPartitions, synced, plain())
	if err != nil {
		return err
	}
	produced, err := stream.Run(ctx, t.limit())
	stream.Close()
	if err != nil {
		return err
	}
	if err := stream.Verify(ctx); err != nil {
		return err
	}
	t.record("load", "MB", report.Neutral, float64(produced.Bytes)/1e6)
	t.recordIdleMemory(ctx)
	return nil
}

// deviceWrites looks twice, because the kernel maps a file in larger pages as
// it grows, and writes each back whole.
func deviceWrites(ctx context.Context, t *trial) error {
	small, err := t.newStream(ctx, 1, synced, oneAtATime(1, kib))
	if err != nil {
		return err
	}
	defer small.Close()
	if err := t.recordWritesPerCommit(ctx, "early", small); err != nil {
		return err
	}

	// The same partition, so that Kafka's file grows too.
	large, err := load.NewStream(ctx, small.Topic(), load.Shape{Producers: 1, RecordBytes: kib, BatchBytes: 512 * kib, InFlight: 4096})
	if err != nil {
		return err
	}
	defer large.Close()
	if _, err := large.Run(ctx, load.Limit{Bytes: 200 * mib}); err != nil {
		return err
	}
	if err := t.recordWritesPerCommit(ctx, "late", small); err != nil {
		return err
	}
	return small.Verify(ctx, large)
}

// recordWritesPerCommit gives two counts. The device's own is the whole truth,
// journal included, but only on a quiet machine. The broker's is a lower bound
// that other processes cannot disturb.
func (t *trial) recordWritesPerCommit(ctx context.Context, when string, stream *load.Stream) error {
	const commits = 1000
	written := meter.Growth(func() (int64, error) { return meter.DeviceBytes(t.Dir) })
	dirtied := meter.Growth(t.processes().DirtiedBytes)
	if _, err := stream.Run(ctx, load.Limit{Bytes: commits * kib}); err != nil {
		return err
	}
	if bytes, err := written(); t.metered(err) {
		t.record(when+": by the block device's counter", "KiB/commit", report.Lower, float64(bytes)/kib/commits)
	}
	if bytes, err := dirtied(); t.metered(err) {
		t.record(when+": pages the broker dirtied", "KiB/commit", report.Lower, float64(bytes)/kib/commits)
	}
	return nil
}
