// Package collector carries lines of logs into topics.
//
// Each source has a pipeline of its own, which turns lines into events. Those of
// streams go to an idempotent producer. Those of files go to the committer, which
// writes them in one transaction with the positions that they were read up to.
package collector

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/troupe-broker/troupe/internal/sleep"
)

// stopGrace is how long a stopping collector waits to deliver what it has read.
const stopGrace = 10 * time.Second

// Surroundings are what a collector takes from the program that runs it.
type Surroundings struct {
	// ClientOptions say how to reach the cluster.
	ClientOptions []kgo.Opt
	Logger        *slog.Logger
	Stdin         io.Reader
	// Stderr takes that of the commands.
	Stderr io.Writer
}

// Collector is ready to run, once.
type Collector struct {
	config  Config
	around  Surroundings
	rules   *rules
	cluster *cluster

	patterns  []string
	state     *stateDir // Nil without patterns.
	listeners []net.Listener
	delivered atomic.Int64
}

// New checks the configuration, and takes the ports and the state directory.
// It does not need the cluster to be up.
func New(ctx context.Context, config Config, around Surroundings) (_ *Collector, err error) {
	c := &Collector{config: config, around: around}
	if err := config.check(); err != nil {
		return nil, err
	}
	if c.rules, err = newRules(config); err != nil {
		return nil, err
	}
	if c.cluster, err = newCluster(config.Compression, around); err != nil {
		return nil, err
	}
	if err := c.claim(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Collector) claim(ctx context.Context) (err error) {
	for _, source := range c.config.Sources {
		if source.Tail != "" {
			c.patterns = append(c.patterns, source.Tail)
		} else if source.TCP != "" {
			listener, err := listen(ctx, source.TCP)
			if err != nil {
				return err
			}
			c.listeners = append(c.listeners, listener)
		}
	}
	if len(c.patterns) > 0 {
		c.state, err = openStateDir(c.config.StateDir)
	}
	return err
}

// Addrs are the addresses of the TCP sources, in order.
func (c *Collector) Addrs() (addrs []string) {
	for _, listener := range c.listeners {
		addrs = append(addrs, listener.Addr().String())
	}
	return addrs
}

// Delivered is how many records the cluster has confirmed.
func (c *Collector) Delivered() int64 { return c.delivered.Load() }

// Run collects until every source has ended, one has failed, or ctx ends. It
// waits out any failure of the cluster that could pass.
func (c *Collector) Run(ctx context.Context) error {
	if err := c.cluster.prepare(ctx, c.rules.topics()); err != nil {
		return unlessStopped(ctx, err)
	}
	if err := c.rules.fit(c.cluster.smallestBatch()); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if len(c.patterns) > 0 {
		group.Go(func() error { return unlessStopped(ctx, c.collectFiles(ctx)) })
	}
	if len(c.patterns) < len(c.config.Sources) {
		group.Go(func() error { return c.collectStreams(ctx) })
	}
	return group.Wait()
}

// Close releases what New took.
func (c *Collector) Close() error {
	for _, listener := range c.listeners {
		_ = listener.Close() // Run may have closed it.
	}
	if c.state == nil {
		return nil
	}
	return c.state.lock.Close()
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// withGrace returns a context that ends stopGrace after ctx.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	graced, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() {
		_ = sleep.For(graced, stopGrace) // Either way it is over.
		cancel()
	})
	return graced, func() {
		unwatch()
		cancel()
	}
}
