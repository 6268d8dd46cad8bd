//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/troupe-broker/troupe/internal/testbed"
)

// cluster is Troupe processes on a network, and perhaps disks, that can fail.
type cluster struct {
	t       *testing.T
	nodes   []*node
	network *network
	admin   *kadm.Client
}

type node struct {
	*testbed.Node
	cluster *cluster
	disk    *disk // Nil unless the cluster has disks of its own.
	// up is set while the process ought to be running.
	up, paused bool
	logStart   int // Where the log of its latest run begins.
}

// startCluster returns a cluster that is ready. Only housekeeping is hurried, so
// that a short run sees some; every other setting is the default.
func startCluster(t *testing.T, size int, withDisks bool) *cluster {
	if withDisks && !canMount() {
		t.Skip(needsRoot)
	}
	processes, err := bed.Prepare(t.Context(), testbed.Config{Broker: testbed.Troupe, Nodes: size, Settings: map[string]string{
		"log.retention.check.interval.ms": "3000",
		"log.cleaner.backoff.ms":          "1000",
	}})
	must(t, err)
	c := &cluster{t: t, network: newNetwork(t)}
	for _, process := range processes.Nodes {
		n := &node{Node: process, cluster: c}
		n.Advertise, n.ClusterAdvertise = c.network.front(n.ID, n.Addr, true), c.network.front(n.ID, n.ClusterAddr, false)
		if c.nodes = append(c.nodes, n); withDisks {
			n.disk = newDisk(t)
			n.DataDir = filepath.Join(n.disk.dir, "data")
		}
	}
	t.Cleanup(func() {
		c.checkProcesses()
		if t.Failed() {
			c.keepLogs()
		}
		must(t, processes.Close())
	})
	c.heal()
	await(t, "the cluster to form", processes.WaitReady)
	client := c.client()
	t.Cleanup(client.Close)
	c.admin = kadm.NewClient(client)
	return c
}

// client retries briskly, so that waits are the broker's and not its own.
func (c *cluster) client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(c.clientOptions(), opts...)...)
	if err != nil {
		panic(err) // The options are fixed.
	}
	return client
}

func (c *cluster) clientOptions() []kgo.Opt {
	var seeds []string
	for _, n := range c.nodes {
		seeds = append(seeds, n.Advertise)
	}
	return []kgo.Opt{
		kgo.SeedBrokers(seeds...),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 150 * time.Millisecond }),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.UnknownTopicRetries(-1),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.DisableClientMetrics(),
	}
}

// heal ends every fault. It starts the nodes that are down, and waits for none.
func (c *cluster) heal() {
	c.network.heal()
	for _, n := range c.nodes {
		if n.checkAlive(); n.disk != nil {
			n.disk.free()
		}
		if n.paused && n.Running() {
			must(c.t, n.Resume())
		}
		n.paused = false
		n.limitDescriptors(unlimited)
		n.start()
	}
}

func (n *node) start() {
	if !n.up {
		n.logStart = len(n.log())
		must(n.cluster.t, n.Start())
		n.cluster.network.pids.Store(n.ID, n.PID())
		n.up = true
	}
}

// responsive reports whether the node's process is there, and not paused.
func (n *node) responsive() bool { return n.Running() && !n.paused }

func (n *node) kill() {
	n.checkAlive()
	must(n.cluster.t, n.Kill())
	n.up, n.paused = false, false
}

func (n *node) stop() {
	ctx, stop := stopwatch(context.Background(), patience)
	defer stop()
	n.up = false
	must(n.cluster.t, n.Stop(ctx))
}

// awaitServing waits for the node to answer clients.
func (n *node) awaitServing() {
	await(n.cluster.t, "a node to serve", func(ctx context.Context) error { return n.WaitReady(ctx, len(n.cluster.nodes)) })
}

const unlimited = unix.RLIM_INFINITY

// limitDescriptors makes every attempt to open one beyond the limit fail.
func (n *node) limitDescriptors(limit uint64) {
	var limits unix.Rlimit
	if pid := n.PID(); pid != 0 && unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limits) == nil {
		limits.Cur = min(limit, limits.Max)
		_ = unix.Prlimit(pid, unix.RLIMIT_NOFILE, &limits, nil) // If it has died, checkAlive says so.
	}
}

func (n *node) checkAlive() {
	if n.up && !n.Running() {
		n.up = false
		n.cluster.t.Errorf("node %d died; its log ends:\n%s", n.ID, n.LogTail())
	}
}

func (n *node) log() string {
	log, _ := os.ReadFile(n.LogFile) // There is none before the first run.
	return string(log)
}

// said reports whether the node's latest run has logged some text.
func (n *node) said(text string) bool { return strings.Contains(n.log()[n.logStart:], text) }

func (n *node) hasStarted() bool { return n.said("is listening on") }

// checkProcesses finds nodes that died, and bugs that supervision papered over.
func (c *cluster) checkProcesses() {
	failures := regexp.MustCompile(`an actor failed.* stack=.*`)
	for _, n := range c.nodes {
		n.checkAlive()
		for _, failure := range failures.FindAllString(n.log(), -1) {
			if !strings.Contains(failure, "asked to crash") {
				c.t.Errorf("node %d: %s", n.ID, failure)
				break
			}
		}
	}
}

// keepLogs copies the nodes' logs to where they outlast the test.
func (c *cluster) keepLogs() {
	for _, n := range c.nodes {
		must(c.t, os.WriteFile(filepath.Join(artifactDir(c.t), filepath.Base(n.LogFile)), []byte(n.log()), 0o600))
	}
	c.t.Log("the evidence is in", artifactDir(c.t))
}

func artifactDir(t *testing.T) string {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("troupe-faults-%d", os.Getpid()), t.Name())
	must(t, os.MkdirAll(dir, 0o700))
	return dir
}

// awaitInSync waits until every node sees every replica of every topic in sync.
func (c *cluster) awaitInSync() {
	c.t.Helper()
	for _, n := range c.nodes {
		n.awaitServing()
		await(c.t, "every replica to be in sync", n.checkInSync)
	}
}

func (n *node) checkInSync(ctx context.Context) error {
	topics, err := n.topics(ctx)
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			if p.Leader < 0 || len(p.ISR) < len(p.Replicas) || len(p.Replicas) > replicationFactor {
				return fmt.Errorf("node %d sees %s/%d with leader %d, replicas %v and %v in sync", n.ID, *topic.Topic, p.Partition, p.Leader, p.Replicas, p.ISR)
			}
		}
	}
	return err
}

// topics is this node's own view of the metadata.
func (n *node) topics(ctx context.Context) ([]kmsg.MetadataResponseTopic, error) {
	client := n.cluster.client(kgo.SeedBrokers(n.Advertise))
	defer client.Close()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return nil, err
	}
	return metadata.Topics, nil
}

// replicas is where a partition lives.
func (c *cluster) replicas(p Partition) (replicas []int32) {
	await(c.t, "metadata", func(ctx context.Context) error {
		topics, err := c.nodes[0].topics(ctx)
		at := slices.IndexFunc(topics, func(t kmsg.MetadataResponseTopic) bool { return *t.Topic == p.Topic })
		if at < 0 {
			return errors.Join(err, errors.New("the topic is not listed"))
		}
		replicas = topics[at].Partitions[p.Index].Replicas
		return nil
	})
	return replicas
}

// assign asks for a partition to be moved, and to be led by its first replica
// if that is in sync.
func (c *cluster) assign(ctx context.Context, p Partition, replicas []int32) error {
	var move kadm.AlterPartitionAssignmentsReq
	move.Assign(p.Topic, p.Index, replicas)
	moved, err := c.admin.AlterPartitionAssignments(ctx, move)
	if err := errors.Join(err, moved.Error()); err != nil {
		return err
	}
	_, err = c.admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{p.Topic: {p.Index: {}}})
	return err
}
