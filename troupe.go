// Package troupe runs a Kafka-compatible broker inside a Go program.
//
// [Start] gives a node that is ready to serve, alone or as one of a cluster, and
// [Node.Client] a franz-go client that reaches it without a socket. The troupe
// command is a short caller of this package. Package client has typed producers,
// consumers and actor subscriptions, and package troupetest brokers for tests.
//
// Importing this package adds /debug/pprof and /debug/vars to
// [net/http.DefaultServeMux], as two of its dependencies do that unasked. Serve a
// mux of your own, or begin main with
//
//	http.DefaultServeMux = http.NewServeMux()
package troupe

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/frontend"
	"github.com/troupe-broker/troupe/storage"
)

// drainTimeout bounds the handing over of leadership when a node stops.
const drainTimeout = 5 * time.Second

// Node is a running broker. It is safe for concurrent use.
type Node struct {
	store     *storage.Store
	actors    *actors.Node
	server    *frontend.Server
	listeners []listener

	closeOnce sync.Once
	closeErr  error
}

// Start returns a node that is ready to serve. In a cluster that takes a
// majority of the controller's voters, for which it waits as long as ctx lets it.
// Once it has returned, ctx has no effect. If it fails, it leaves nothing open.
func Start(ctx context.Context, config Config) (*Node, error) {
	s, err := config.settings()
	if err != nil {
		return nil, err
	}
	logger := config.Logger
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	if len(s.Unused) > 0 {
		logger.Info("these settings have no effect in Troupe", "settings", s.Unused)
	}

	n := new(Node)
	var meanwhile sync.WaitGroup
	if config.ActorSystem == nil { // Making one takes milliseconds, for which the store waits for the disk.
		meanwhile.Go(func() { config.ActorSystem = actors.NewSystem() })
	}
	n.store, err = storage.Open(storage.Options{Dir: s.DataDir, NodeID: s.ID, Logger: logger})
	if meanwhile.Wait(); err != nil {
		return nil, err
	}
	if n.listeners, err = listen(ctx, s, logger); err != nil {
		return nil, errors.Join(err, n.store.Close())
	}
	parts := actors.Config{Settings: s, Store: n.store, Logger: logger, System: config.ActorSystem}
	parts.TracerProvider, parts.MeterProvider = config.TracerProvider, config.MeterProvider
	for _, l := range n.listeners {
		parts.Endpoints = append(parts.Endpoints, l.endpoint)
	}
	if config.Cluster.Listen != "" {
		parts.Cluster = (*actors.ClusterConfig)(&config.Cluster)
	}
	if n.actors, err = actors.Start(ctx, parts); err != nil {
		return nil, errors.Join(err, closeAll(n.listeners), n.store.Close())
	}
	n.server = frontend.New(n.actors)
	if err := n.appoint(ctx, config.Administrator); err != nil {
		return nil, errors.Join(err, closeAll(n.listeners), n.Close())
	}
	for _, l := range n.listeners {
		n.server.Serve(l.entrance, l)
	}
	return n, nil
}

// ID is the node's id in its cluster.
func (n *Node) ID() int32 { return n.actors.ID }

// Addr is the address on which Kafka clients are served, or "" if there is none.
func (n *Node) Addr() string {
	if len(n.listeners) == 0 {
		return ""
	}
	return n.listeners[0].Addr().String()
}

// ClusterAddr is the address at which other nodes can join, or "" on a lone node.
func (n *Node) ClusterAddr() string { return n.actors.ClusterAddress() }

// Actors is the node's insides, for Troupe's own tools. It is not stable API.
func (n *Node) Actors() *actors.Node { return n.actors }

// Client returns a client that reaches this node in memory, and any others of
// its cluster over the network. It needs no password, and neither ACLs nor quotas
// restrict it. The caller closes it.
func (n *Node) Client(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(n.ClientOptions(), opts...)...)
}

// ClientOptions connect a franz-go client as [Node.Client] does. They also let
// the node be given to the functions of package client.
func (n *Node) ClientOptions() []kgo.Opt {
	return n.optionsFor(auth.Identity{Principal: auth.Anonymous, Owner: true})
}

// Close hands the node's leaderships to others, answers the requests under way,
// syncs, and releases everything. Calling it again returns the same result.
func (n *Node) Close() error {
	n.closeOnce.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		n.actors.Drain(ctx)
		n.server.Close()
		err := n.actors.Stop()
		n.closeErr = errors.Join(err, n.store.Close())
	})
	return n.closeErr
}
