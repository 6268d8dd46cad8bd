// Package troupetest gives a test a real broker, or a cluster of three, in one line.
//
//	cluster := troupetest.StartCluster(t)
//
// The nodes run in the test's process, on loopback ports and temporary
// directories of their own, so tests may run in parallel. All is cleaned up with
// the test. Whatever goes wrong fails the test, so call these functions from its goroutine.
package troupetest

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/internal/loopback"
)

// patience bounds every wait. It is far more than a busy machine needs.
const patience = time.Minute

// An Option changes each node's configuration before it first starts.
type Option func(*troupe.Config)

// Setting gives every node a broker setting.
func Setting(name, value string) Option {
	return func(config *troupe.Config) { config.Settings[name] = value }
}

// Cluster is the nodes of one test. Their ids count from 1.
type Cluster struct {
	t       testing.TB
	configs []troupe.Config

	mu    sync.Mutex
	nodes map[int32]*troupe.Node // Those that run.
}

// Start runs one node. It has Troupe's default settings, and logs its warnings
// to the test's output.
func Start(t testing.TB, options ...Option) *Cluster {
	t.Helper()
	return start(t, 1, options)
}

// StartCluster runs three nodes, as [Start] does one. Consumer groups form at
// once, without a cluster's usual wait for more members.
func StartCluster(t testing.TB, options ...Option) *Cluster {
	t.Helper()
	return start(t, 3, options)
}

func start(t testing.TB, size int32, options []Option) *Cluster {
	t.Helper()
	c := &Cluster{t: t, nodes: make(map[int32]*troupe.Node)}
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	var cluster troupe.ClusterConfig
	if size > 1 {
		cluster = troupe.ClusterConfig{Secret: rand.Text(), BootstrapExpect: int(size)}
		for range size {
			cluster.Join = append(cluster.Join, loopback.Reserve(t))
		}
	}
	var ids []int32
	for id := int32(1); id <= size; id++ {
		if size > 1 {
			cluster.Listen = cluster.Join[id-1]
		}
		config := troupe.Config{
			NodeID: id, DataDir: t.TempDir(), Listen: loopback.Reserve(t), Cluster: cluster, Logger: logger.With("node", id),
			Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"},
		}
		for _, option := range options {
			option(&config)
		}
		c.configs, ids = append(c.configs, config), append(ids, id)
	}
	t.Cleanup(func() { c.Stop(ids...) })
	c.Restart(ids...)
	return c
}

// Addrs lists the nodes' addresses for Kafka clients. Restarts do not change them.
func (c *Cluster) Addrs() (addrs []string) {
	for _, config := range c.configs {
		addrs = append(addrs, config.Listen)
	}
	return addrs
}

// ClientOptions connect a franz-go client to the cluster, in a way that outlives
// any one node. They also let the cluster be given to the functions of package client.
func (c *Cluster) ClientOptions() []kgo.Opt {
	return []kgo.Opt{kgo.SeedBrokers(c.Addrs()...), kgo.MetadataMinAge(100 * time.Millisecond)}
}

// Client returns a client of the cluster, which is closed with the test.
func (c *Cluster) Client(opts ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append(c.ClientOptions(), opts...)...)
	c.must(err)
	c.t.Cleanup(client.Close)
	return client
}

// Node returns a node that is running.
func (c *Cluster) Node(id int32) *troupe.Node {
	c.t.Helper()
	c.checkID(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nodes[id] == nil {
		c.t.Fatalf("troupetest: node %d is stopped", id)
	}
	return c.nodes[id]
}

// Stop closes those of the nodes that run. Each hands over its leaderships
// first, and keeps its data.
func (c *Cluster) Stop(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		c.checkID(id)
		c.mu.Lock()
		node := c.nodes[id]
		delete(c.nodes, id)
		c.mu.Unlock()
		if node == nil {
			continue
		}
		if err := node.Close(); err != nil {
			c.t.Errorf("troupetest: stop node %d: %v", id, err)
		}
	}
}

// Restart stops the nodes if they run, starts them together, and waits until
// they are ready. That takes a majority, so name enough of them to make one.
func (c *Cluster) Restart(ids ...int32) {
	c.t.Helper()
	c.Stop(ids...)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	starting, ctx := errgroup.WithContext(ctx)
	for _, id := range ids {
		starting.Go(func() error {
			node, err := troupe.Start(ctx, c.configs[id-1])
			if err == nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.nodes[id] = node
			}
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		c.t.Fatalf("troupetest: start nodes %v: %v", ids, err)
	}
}

// Isolate cuts a node off from the others, without warning, until [Cluster.Heal]
// or a restart. Clients still reach it, as in a real partition.
func (c *Cluster) Isolate(id int32) {
	c.t.Helper()
	c.must(c.Node(id).Actors().SetIsolated(true))
}

// Heal undoes [Cluster.Isolate].
func (c *Cluster) Heal(id int32) {
	c.t.Helper()
	c.must(c.Node(id).Actors().SetIsolated(false))
}

func (c *Cluster) checkID(id int32) {
	c.t.Helper()
	if id < 1 || int(id) > len(c.configs) {
		c.t.Fatalf("troupetest: there is no node %d; ids are from 1 to %d", id, len(c.configs))
	}
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("troupetest: %v", err)
	}
}
