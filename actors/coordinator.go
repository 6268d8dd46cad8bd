package actors

import (
	"context"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups"
	"github.com/troupe-broker/troupe/internal/coordinator"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/transactions"
)

// coordinatorHandle is the way to a coordinator, which lasts one leader epoch.
type coordinatorHandle struct {
	pid   *actor.PID
	epoch int32
	gone  chan struct{}
}

// superviseCoordinator runs a coordinator for as long as the replica leads.
func (a *replicaActor) superviseCoordinator(ctx actor.Context, view *partitions.View) {
	h := a.handle
	if old := h.coordinator.Load(); old != nil && old.epoch == view.LeaderEpoch {
		return
	} else if old != nil {
		h.coordinator.Store(nil)
		ctx.Stop(old.pid)
	}
	if view.Leading {
		c := &coordinatorHandle{epoch: view.LeaderEpoch, gone: make(chan struct{})}
		c.pid = h.node.spawn(ctx, "coordinator", func() supervisedActor { return &coordinatorActor{replica: h, handle: c} })
		h.coordinator.Store(c)
	}
}

// Client is the sender of a request.
type Client struct{ ID, Host string }

// Coordinate has a request answered by the coordinator of one partition of an
// internal topic. An error is a code for the whole request.
func (n *Node) Coordinate(ctx context.Context, id controller.PartitionID, client Client, request kmsg.Request) (kmsg.Response, error) {
	c := &coordinatorCall{Call: coordinator.Call{Request: request, ClientID: client.ID, ClientHost: client.Host}}
	outcome := n.callCoordinator(ctx, id, c)
	return outcome.response, outcome.err
}

func (n *Node) callCoordinator(ctx context.Context, id controller.PartitionID, c *coordinatorCall) callOutcome {
	r := n.Replica(id)
	if r == nil {
		return callOutcome{err: kerr.NotCoordinator}
	}
	r.CurrentView(ctx)
	handle := r.coordinator.Load()
	if handle == nil {
		return callOutcome{err: kerr.NotCoordinator}
	}
	c.done = make(chan callOutcome, 1)
	n.send(handle.pid, c)
	select {
	case outcome := <-c.done:
		return outcome
	case <-handle.gone:
		return callOutcome{err: kerr.NotCoordinator}
	case <-ctx.Done():
		return callOutcome{err: kerr.CoordinatorNotAvailable}
	}
}

// CoordinatorOf names the partition that coordinates a group or a transactional
// id. It fails if the internal topic does not exist yet.
func (n *Node) CoordinatorOf(topic, key string) (controller.PartitionID, *controller.Partition, error) {
	t := n.Image().Topic(topic)
	if t == nil {
		return controller.PartitionID{}, nil, kerr.NotCoordinator
	}
	index := coordinator.PartitionFor(key, int32(len(t.Partitions)))
	return controller.PartitionID{Topic: t.ID, Partition: index}, t.Partition(index), nil
}

// CrashCoordinator makes the replica's coordinator panic, to test supervision.
func (r *Replica) CrashCoordinator() {
	if handle := r.coordinator.Load(); handle != nil {
		r.node.send(handle.pid, crash{})
	}
}

func (n *Node) tellCoordinators(image *controller.Image, message any) {
	for _, t := range []*controller.Topic{image.Topic(controller.OffsetsTopic), image.Topic(controller.TransactionsTopic)} {
		for i := int32(0); t.Partition(i) != nil; i++ {
			if r := n.Replica(controller.PartitionID{Topic: t.ID, Partition: i}); r != nil {
				if handle := r.coordinator.Load(); handle != nil {
					n.send(handle.pid, message)
				}
			}
		}
	}
}

// newMachine returns the empty state machine for an internal topic.
func (n *Node) newMachine(topic string) coordinator.Machine {
	s := n.Settings
	if topic == controller.TransactionsTopic {
		return transactions.New(transactions.Config{
			MaxTimeout: s.MaxTransaction, IDExpiration: s.TransactionExpiry,
			NextProducerID: n.producerIDAtHand, OffsetsPartition: n.offsetsPartition,
		})
	}
	return groups.New(groups.Config{
		Seed:                  rand.Uint64(),
		InitialRebalanceDelay: n.initialRebalanceDelay,
		MinSessionTimeout:     s.MinSession, MaxSessionTimeout: s.MaxSession, MaxSize: int(s.MaxGroupSize),
		ConsumerTiming: n.consumerTiming, ConsumerMaxSize: int(s.MaxConsumerGroup),
		OffsetsRetention: s.OffsetsRetention, OffsetsRetentionCheckInterval: s.OffsetsInterval,
		OffsetMetadataMaxBytes: int(s.OffsetMetadataBytes),
	})
}

func (n *Node) consumerTiming(group string) groups.Timing {
	image := n.topics().image
	return groups.Timing(image.Layers(n.ID).Group(image.Settings[controller.GroupResource(group)]))
}

// initialRebalanceDelay is none on a lone node, where a developer is waiting.
func (n *Node) initialRebalanceDelay() time.Duration {
	if given := n.Settings.InitialRebalanceMillis; given >= 0 {
		return time.Duration(given) * time.Millisecond
	} else if len(n.Image().Brokers) > 1 {
		return 3 * time.Second
	}
	return 0
}

func (n *Node) offsetsPartition(group string) coordinator.TopicPartition {
	count := n.Settings.OffsetsPartitions
	if t := n.Image().Topic(controller.OffsetsTopic); t != nil {
		count = int32(len(t.Partitions))
	}
	return coordinator.TopicPartition{Topic: controller.OffsetsTopic, Partition: coordinator.PartitionFor(group, count)}
}

// topicsView shows an image to a coordinator.
type topicsView struct{ image *controller.Image }

// topics is never older than the metadata that made a coordinator. It would take
// a topic that it could not find for deleted, and drop its offsets.
func (n *Node) topics() topicsView { return topicsView{n.metadata.applied.Load()} }

func viewOf(t *controller.Topic) (coordinator.Topic, bool) {
	if t == nil {
		return coordinator.Topic{}, false
	}
	return coordinator.Topic{ID: t.ID, Name: t.Name, Partitions: int32(len(t.Partitions))}, true
}

func (v topicsView) ByName(name string) (coordinator.Topic, bool) { return viewOf(v.image.Topic(name)) }
func (v topicsView) ByID(id [16]byte) (coordinator.Topic, bool)   { return viewOf(v.image.Topics[id]) }

func (v topicsView) All() iter.Seq[coordinator.Topic] {
	return func(yield func(coordinator.Topic) bool) {
		for _, t := range v.image.SortedTopics() {
			if topic, _ := viewOf(t); !yield(topic) {
				return
			}
		}
	}
}
