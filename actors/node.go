// Package actors runs a node: the supervision tree, and the actors that carry
// out what the state machines decide.
//
//	node
//	├── controller            Raft, and the metadata that it orders
//	├── cleaner               compacts logs and reclaims disk space
//	└── replicas              starts and stops replicas as the metadata says
//	    └── replica           one per partition on this node
//	        └── coordinator   while it leads a partition of an internal topic
//
// An actor that panics is restarted alone, from storage. Mailboxes are
// unbounded; whoever sends bytes into one holds credit for them first.
package actors

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe-broker/troupe/actors/mesh"
	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/buffers"
	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/internal/telemetry"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/storage"
)

// Config is what a Node is made of.
type Config struct {
	Settings *settings.Node
	Store    *storage.Store
	// Endpoints are where clients reach this node.
	Endpoints []controller.Endpoint
	// Cluster is nil for a node that has no cluster port.
	Cluster *ClusterConfig
	Logger  *slog.Logger
	// System may be shared with other nodes and an application, so the node only
	// adds processes to it, and removes them. If nil, the node makes its own.
	System *actor.ActorSystem

	// Either provider may be nil.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
}

// ClusterConfig says how a node finds its cluster.
type ClusterConfig struct {
	Listen, Advertise string
	Join              []string
	// BootstrapExpect is how many new nodes must meet to found a cluster.
	BootstrapExpect int
	Secret          string
}

// Node is the actors of one broker, and the way in to them.
type Node struct {
	Config
	ID      int32
	Buffers *buffers.Pool
	Codecs  *batch.Codecs
	Meters  *telemetry.Meters
	Tracer  *telemetry.Tracer // Nil unless the node traces.

	started   time.Time
	census    census
	observing metric.Registration

	dispatcher dispatcher
	root       *actor.PID
	controller atomic.Pointer[actor.PID]
	replicas   atomic.Pointer[actor.PID]
	stopped    chan struct{}

	// session tells this run's registration from those of earlier runs.
	session  uint64
	draining atomic.Bool
	metadata metadata
	backlog  backlog
	local    localReplicas
	ids      producerIDs

	mesh  *mesh.Mesh // Nil without a cluster port.
	peers sync.Map   // Node id → *peer.
	calls calls
	// throttledTurn is held by the one throttled read that may be under way.
	throttledTurn chan struct{}

	// ctx ends when the node stops, which then waits for the work that uses it.
	ctx    context.Context
	cancel context.CancelFunc
	workMu sync.RWMutex
	work   sync.WaitGroup
}

// NewSystem returns a silent actor system, since failures are logged by
// supervised. It has no goroutines, so it needs no shutting down.
func NewSystem() *actor.ActorSystem {
	return actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
}

// Start returns once the node is a live member of its cluster, and its replicas
// know their roles. It waits for a majority of the controller as long as ctx lets it.
func Start(ctx context.Context, config Config) (*Node, error) {
	meters, err := telemetry.NewMeters(config.MeterProvider)
	if err != nil {
		return nil, err
	}
	n := &Node{
		Meters:        meters,
		started:       time.Now(),
		Config:        config,
		ID:            config.Settings.ID,
		Buffers:       new(buffers.Pool),
		stopped:       make(chan struct{}),
		session:       rand.Uint64(),
		throttledTurn: make(chan struct{}, 1),
	}
	n.Codecs = batch.NewCodecs(n.Buffers)
	n.Tracer = telemetry.NewTracer(config.TracerProvider, n.Codecs, n.ID)
	n.metadata.publish(controller.NewImage())
	n.metadata.leader.Store(noNode)
	n.ctx, n.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if n.System == nil {
		n.System = NewSystem()
	}

	if err := n.start(ctx); err != nil {
		return nil, errors.Join(err, n.Stop())
	}
	return n, nil
}

func (n *Node) start(ctx context.Context) error {
	clusterID, err := n.findCluster(ctx)
	if err != nil {
		return err
	}
	if n.mesh != nil {
		if err := n.mesh.Enter(clusterID, n.receive); err != nil {
			return err
		}
	}
	n.root = n.spawn(actor.NewRootContext(n.System, nil), fmt.Sprintf("troupe-%d", n.ID), func() supervisedActor { return &rootActor{node: n} })
	waiting := time.AfterFunc(5*time.Second, func() {
		if n.mesh != nil && n.mesh.HasTwin() {
			n.Logger.Error("another running node has this node's id; waiting for it to stop", "id", n.ID)
			return
		}
		n.Logger.Warn("waiting for a majority of the controller's voters", "cluster", clusterID)
	})
	defer waiting.Stop()
	if err := n.awaitImage(ctx, func(m *controller.Image) bool { return n.registration(m) != nil }); err != nil {
		return err
	}
	if n.observing, err = n.Meters.Observe(n.vitals); err != nil {
		return err
	}
	return n.Store.ForgetLoss()
}

// registration is this run's entry in the metadata, or nil if it has none.
func (n *Node) registration(m *controller.Image) *controller.Broker {
	if b := m.Brokers[n.ID]; b != nil && b.Session == n.session {
		return b
	}
	return nil
}

// GossipAlive lists the nodes that gossip believes to be running, this one too.
func (n *Node) GossipAlive() (ids []int32) {
	if n.mesh == nil {
		return []int32{n.ID}
	}
	for _, m := range n.mesh.Members() {
		ids = append(ids, m.Node)
	}
	return ids
}

// ClusterAddress is where other nodes reach this one, or "" if they cannot.
func (n *Node) ClusterAddress() string {
	if n.mesh == nil {
		return ""
	}
	return n.mesh.Address()
}

// SetIsolated cuts the node off from the others, or lets it back. It is for tests.
func (n *Node) SetIsolated(isolated bool) error {
	if n.mesh == nil {
		return errors.New("the node has no cluster to be isolated from")
	}
	return n.mesh.SetIsolated(isolated)
}

// Isolated reports what SetIsolated last set.
func (n *Node) Isolated() bool { return n.mesh != nil && n.mesh.Isolated() }

// Drain hands this node's leaderships to others, so that clients move on before
// it stops. It gives up when ctx ends, as it must if the majority is gone.
func (n *Node) Drain(ctx context.Context) {
	m := n.Image()
	self := n.registration(m)
	heirs := slices.ContainsFunc(m.SortedBrokers(), func(b *controller.Broker) bool { return b.ID != n.ID && !b.Fenced })
	if self == nil || !heirs || n.Isolated() || n.metadata.leader.Load() == noNode {
		return
	}
	n.draining.Store(true)
	// Giving up only means that the others notice by themselves.
	_, _ = n.Administer(ctx, controller.Command{SetFenced: &controller.SetFenced{Node: n.ID, Epoch: self.Epoch, Fenced: true}})
	done := make(chan struct{})
	n.send(n.controller.Load(), &handOver{done})
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// Stop ends every actor and goroutine of the node. The Store stays open.
func (n *Node) Stop() (err error) {
	if n.observing != nil {
		err = n.observing.Unregister()
	}
	n.workMu.Lock()
	n.cancel()
	n.workMu.Unlock()
	if n.root != nil {
		n.System.Root.Stop(n.root)
		<-n.stopped
	}
	n.work.Wait()
	if n.mesh != nil {
		err = errors.Join(err, n.mesh.Close())
	}
	n.forgetPeers()
	n.dispatcher.stop()
	return err
}

// background runs work that blocks, unless the node is stopping. It must return
// soon after the node's context ends.
func (n *Node) background(work func()) {
	n.workMu.RLock()
	defer n.workMu.RUnlock()
	if n.ctx.Err() == nil {
		n.work.Go(work)
	}
}

// send drops mail for an actor that has stopped. As a dead letter it would be
// logged, records and all, by the application's actor system.
func (n *Node) send(to *actor.PID, message any) {
	if process, alive := n.System.ProcessRegistry.Get(to); alive {
		process.SendUserMessage(to, message)
	}
}

// after sends a message later. Actors tag theirs, or stop the timer, since it
// may outlive the instance that set it.
func (n *Node) after(delay time.Duration, to *actor.PID, message any) *time.Timer {
	return time.AfterFunc(delay, func() { n.send(to, message) })
}

// rootActor supervises the node's branches.
type rootActor struct {
	supervisor
	node *Node
}

func (a *rootActor) receive(ctx actor.Context) {
	n := a.node
	switch ctx.Message().(type) {
	case *actor.Started:
		n.replicas.Store(n.spawn(ctx, "replicas", func() supervisedActor { return &replicasActor{node: n} }))
		n.spawn(ctx, "cleaner", func() supervisedActor { return &cleanerActor{node: n} })
		n.controller.Store(n.spawn(ctx, "controller", func() supervisedActor { return &controllerActor{node: n} }))
	case *actor.Stopped:
		close(n.stopped)
	}
}

func (a *rootActor) halt(any) {}
