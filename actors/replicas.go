package actors

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/storage"
)

// failuresToResign is how often in a row a replica may fail and stay in sync.
const failuresToResign = 3

// localReplicas is how the rest of the node finds a replica.
type localReplicas struct {
	mu   sync.RWMutex
	byID map[controller.PartitionID]*Replica
}

// Replica returns this node's replica of a partition, or nil if it has none.
func (n *Node) Replica(id controller.PartitionID) *Replica {
	n.local.mu.RLock()
	defer n.local.mu.RUnlock()
	return n.local.byID[id]
}

// Replicas lists this node's replicas in no particular order.
func (n *Node) Replicas() []*Replica {
	n.local.mu.RLock()
	defer n.local.mu.RUnlock()
	return slices.Collect(maps.Values(n.local.byID))
}

// set enters a replica or, if it is nil, removes one.
func (l *localReplicas) set(id controller.PartitionID, r *Replica) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byID == nil {
		l.byID = make(map[controller.PartitionID]*Replica)
	}
	if l.byID[id] = r; r == nil {
		delete(l.byID, id)
	}
}

func logID(id controller.PartitionID) storage.LogID {
	return storage.LogID{Topic: id.Topic, Partition: id.Partition}
}

// Messages to the replicasActor.
type (
	imageApplied struct{}
	deleteLogs   struct{}
	// chore is sent to every replica at an interval.
	chore struct {
		instance *replicasActor
		interval time.Duration
		message  any
		timer    *time.Timer
	}
)

// replicasActor supervises the node's replicas, and keeps them in line with the metadata.
type replicasActor struct {
	supervisor
	node   *Node
	image  *controller.Image // The last that it acted on.
	chores []*chore

	running  map[controller.PartitionID]*Replica
	byPID    map[string]*Replica
	doomed   []controller.PartitionID        // Stopped, with logs yet to be deleted.
	stopping map[controller.PartitionID]bool // From being told to stop until then.
}

func (a *replicasActor) receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started:
		a.start(ctx)
	case imageApplied:
		a.reconcile(ctx)
	case *actor.Terminated:
		if r := a.byPID[m.Who.Id]; r != nil {
			delete(a.byPID, m.Who.Id)
			a.doom(ctx, r.ID)
		}
	case deleteLogs:
		a.deleteLogs(ctx)
	case *chore:
		if m.instance == a {
			for _, r := range a.running {
				r.offer(m.message)
			}
			m.timer.Reset(m.interval)
		}
	}
}

func (a *replicasActor) start(ctx actor.Context) {
	n := a.node
	a.image, a.onFailure = controller.NewImage(), a.replicaFailed
	a.running, a.byPID, a.stopping = map[controller.PartitionID]*Replica{}, map[string]*Replica{}, map[controller.PartitionID]bool{}
	a.chores = []*chore{
		{instance: a, interval: n.Settings.RetentionInterval, message: applyRetention{}},
		{instance: a, interval: min(n.Settings.ProducerInterval, n.Settings.ProducerExpiry), message: expireProducers{}},
	}
	for _, c := range a.chores {
		c.timer = n.after(c.interval, ctx.Self(), c)
	}
	a.reconcile(ctx)
}

func (a *replicasActor) reconcile(ctx actor.Context) {
	n, old, next := a.node, a.image, a.node.metadata.applied.Load()
	// Until its registration is applied, a node might act on roles it has lost.
	if next == nil || next == old || n.registration(next) == nil {
		return
	}
	a.image = next
	everything := !maps.Equal(old.Brokers, next.Brokers) || !maps.EqualFunc(old.Settings, next.Settings, maps.Equal)
	topicsChanged := len(old.Topics) != len(next.Topics)
	for id, t := range next.Topics {
		if was := old.Topics[id]; was != t || everything {
			topicsChanged = topicsChanged || was == nil || len(was.Partitions) != len(t.Partitions)
			if everything || was != nil && !maps.Equal(was.Settings, t.Settings) {
				was = nil
			}
			a.reconcileTopic(ctx, was, t)
		}
	}
	for id, t := range old.Topics {
		if next.Topics[id] == nil {
			for i := range t.Partitions {
				a.stop(ctx, controller.PartitionID{Topic: id, Partition: int32(i)})
			}
		}
	}
	if old.Index == 0 {
		a.doomOrphans(ctx)
	}
	n.warnOfPair(old, next)
	if topicsChanged { // First, so that no client hears of a topic before its coordinator does.
		n.tellCoordinators(next, topicsChangedEvent{})
	}
	n.metadata.publish(next)
}

// reconcileTopic acts on the partitions that differ from was, which may be nil.
func (a *replicasActor) reconcileTopic(ctx actor.Context, was, t *controller.Topic) {
	var resolved *settings.Topic
	for i := range t.Partitions {
		id, p := controller.PartitionID{Topic: t.ID, Partition: int32(i)}, &t.Partitions[i]
		if before := was.Partition(id.Partition); before != nil && before.Version == p.Version || a.stopping[id] {
			continue
		}
		if !slices.Contains(p.Replicas, a.node.ID) {
			a.stop(ctx, id)
			continue
		}
		if resolved == nil {
			resolved = a.image.Layers(a.node.ID).Topic(t.Settings)
		}
		role := &role{a.image.Assignment(t, p), resolved, a.image.IsCaching(t, a.node.ID)}
		if r := a.running[id]; r != nil {
			r.assign(role)
		} else {
			a.launch(ctx, id, t.Name, role)
		}
	}
}

func (a *replicasActor) launch(ctx actor.Context, id controller.PartitionID, topic string, role *role) {
	n := a.node
	r := &Replica{ID: id, Topic: topic, Log: n.Store.Log(logID(id)), node: n, view: partitions.View{LeaderEpoch: partitions.NoEpoch}}
	r.role.Store(role)
	r.spentEpoch.Store(partitions.NoEpoch)
	if before := n.Replica(id); before != nil { // This supervisor has been restarted.
		r.spentEpoch.Store(before.spentEpoch.Load())
	}
	r.mu.Lock()
	r.pid = n.spawn(ctx, fmt.Sprintf("%s-%d", topic, id.Partition), func() supervisedActor { return &replicaActor{handle: r} })
	r.process, _ = n.System.ProcessRegistry.Get(r.pid)
	r.mu.Unlock()
	a.running[id], a.byPID[r.pid.Id] = r, r
	n.local.set(id, r)
}

// stop lets a replica answer what is in its mailbox first.
func (a *replicasActor) stop(ctx actor.Context, id controller.PartitionID) {
	if r := a.running[id]; r != nil {
		delete(a.running, id)
		a.stopping[id] = true
		a.node.local.set(id, nil)
		r.close()
		ctx.Poison(r.pid)
	}
}

// doomOrphans finds the logs of replicas that were removed while the node was down.
func (a *replicasActor) doomOrphans(ctx actor.Context) {
	for _, log := range a.node.Store.LogIDs() {
		id := controller.PartitionID{Topic: log.Topic, Partition: log.Partition}
		switch {
		case a.running[id] != nil:
		case a.image.Topics[id.Topic].Partition(id.Partition) != nil || slices.Contains(a.image.Deleted, id.Topic):
			a.doom(ctx, id)
		default:
			a.node.Logger.Warn("keeping a log that the metadata does not know", "topic_id", id.Topic, "partition", id.Partition)
		}
	}
}

// doom puts off the deletion, so that the logs of one topic go together.
func (a *replicasActor) doom(ctx actor.Context, id controller.PartitionID) {
	a.stopping[id] = true
	if a.doomed = append(a.doomed, id); len(a.doomed) == 1 {
		ctx.Send(ctx.Self(), deleteLogs{})
	}
}

func (a *replicasActor) deleteLogs(ctx actor.Context) {
	var logs []storage.LogID
	topics := make(map[controller.TopicID]bool)
	for _, id := range a.doomed {
		logs, topics[id.Topic] = append(logs, logID(id)), true
		delete(a.stopping, id)
	}
	if a.doomed = nil; len(logs) == 0 {
		return
	}
	if err := a.node.Store.Delete(logs...); err != nil {
		a.node.Logger.Error("cannot free the space of deleted logs yet", "error", err)
	}
	for id := range topics {
		if t := a.image.Topics[id]; t != nil { // A replica may have been assigned back meanwhile.
			a.reconcileTopic(ctx, nil, t)
		}
	}
}

func (a *replicasActor) replicaFailed(child *actor.PID, count int) {
	if r := a.byPID[child.Id]; r != nil && count >= failuresToResign {
		r.resign()
	}
}

func (a *replicasActor) halt(any) {
	for _, c := range a.chores {
		c.timer.Stop()
	}
	for _, r := range a.running {
		r.close()
	}
}
