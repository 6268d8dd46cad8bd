package actors

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/storage"
)

// Messages to a replicaActor, beside partitions.Produce and those from peers.
// The empty ones only prompt a look at the present state, so a stale one is harmless.
type (
	assigned        struct{}
	stored          struct{}
	ticked          struct{}
	applyRetention  struct{}
	expireProducers struct{}

	deleteRecords struct {
		caller Caller
		before int64
	}
	// barrier is answered once everything before it is committed.
	barrier    struct{ caller Caller }
	inspection struct {
		caller Caller
		read   func(*partitions.Replica)
	}
	congested struct {
		follower int32
		dropped  partitions.Append
	}
	checked struct {
		instance *replicaActor
		check    partitions.Check
		err      error
	}
)

// replicaActor carries out the decisions of one partitions.Replica, and makes none.
type replicaActor struct {
	supervisor
	handle  *Replica
	replica *partitions.Replica
	role    *role
	effects partitions.Effects
	trace   *replicaTrace // Nil unless the node traces.

	writer       *storage.Writer
	checkpointed int64 // The log's end at the last checkpoint.

	timer   *time.Timer
	ticking bool

	// ctx ends with this instance, and with it the work done in its name.
	ctx    context.Context
	cancel context.CancelFunc
}

func (a *replicaActor) receive(ctx actor.Context) {
	now, out := time.Now(), &a.effects
	switch m := ctx.Message().(type) {
	case *partitions.Produce:
		if err := a.handle.checkRoom(); err != nil {
			out.Refuse(m, err)
		} else {
			a.replica.Produce(now, m, out)
		}
	case stored:
		a.noteProgress(now)
	case *replicate:
		a.replicate(ctx, now, &m.Append)
	case *acknowledge:
		a.replica.Acked(now, &m.Ack, out)
	case ticked:
		a.ticking = false
		a.replica.Tick(now, out)
	case *loaded:
		defer m.release()
		if m.instance == a {
			a.replica.Loaded(m.read, m.batches.B, out)
		}
	case *congested:
		a.replica.Congested(m.follower, &m.dropped, out)
	case *checked:
		if m.instance == a {
			a.replica.Checked(now, m.check, m.err, out)
		}
	case *barrier:
		a.replica.Barrier(m.caller, out)
	case *deleteRecords:
		a.replica.DeleteRecords(m.caller, m.before, out)
	case *inspection:
		m.read(a.replica)
		out.Answers = append(out.Answers, partitions.Answer{Caller: m.caller})
	case *damageFound:
		a.replica.Damaged(m.from, out)
	case applyRetention:
		a.applyRetention(now)
	case expireProducers:
		a.replica.ExpireProducers(now.Add(-a.handle.node.Settings.ProducerExpiry))
	case *actor.Started:
		a.start(now)
		a.assign(ctx, now)
	case assigned:
		a.assign(ctx, now)
	default:
		return
	}
	if a.trace != nil {
		a.traceStep(ctx, now)
	}
	a.perform(ctx.Self())
}

func (a *replicaActor) start(now time.Time) {
	h, n := a.handle, a.handle.node
	a.ctx, a.cancel = context.WithCancel(n.ctx)
	a.trace = newReplicaTrace(h)
	h.setFailed(false)
	ledger, start := a.loadLedger(now)
	a.replica = partitions.NewReplica(partitions.Config{Node: n.ID, MaxLag: n.Settings.MaxReplicaLag, SpentEpoch: h.spentEpoch.Load()}, ledger, start)
	a.replica.Compacted(h.Log.CleanTo())
}

func (a *replicaActor) assign(ctx actor.Context, now time.Time) {
	old, next := a.role, a.handle.role.Load()
	if a.role = next; old == next {
		return
	}
	if old == nil || old.caching != next.caching {
		a.openWriter(now, ctx.Self())
	}
	if old == nil {
		a.checkpoint() // Spares the next start the replay that this one needed.
	}
	a.handle.node.countISRChange(old, next)
	a.writer.LimitSegments(int64(next.settings.SegmentBytes), next.settings.SegmentMillis)
	a.replica.Assign(now, next.Assignment, &a.effects)
	view := a.replica.View()
	if view.Leading {
		a.handle.spentEpoch.Store(view.LeaderEpoch)
	}
	if controller.IsInternal(a.handle.Topic) {
		a.superviseCoordinator(ctx, &view)
	}
}

func (a *replicaActor) replicate(ctx actor.Context, now time.Time, m *partitions.Append) {
	if m.Epoch > a.role.LeaderEpoch {
		a.assign(ctx, now) // The news may be just behind in the mailbox.
	}
	for a.replica.Replicate(now, m, &a.effects); a.effects.Cut != nil; a.replica.Replicate(now, m, &a.effects) {
		a.cut(now)
	}
}

// perform carries out the effects of one step.
func (a *replicaActor) perform(self *actor.PID) {
	h, n, out := a.handle, a.handle.node, &a.effects
	a.write()
	for i := range out.Appends {
		n.peer(out.Appends[i].To).send(&replicate{partition: h.ID, Append: out.Appends[i].Append})
	}
	for i := range out.Acks {
		n.peer(out.Acks[i].To).send(&acknowledge{h.ID, out.Acks[i].Ack})
	}
	for _, read := range out.Reads {
		n.background(func() { a.load(read) })
	}
	for _, check := range out.Checks {
		n.background(func() {
			h.offer(&checked{a, check, n.checkTransaction(a.ctx, check, h.Topic, h.ID.Partition)})
		})
	}
	for _, proposal := range out.Proposals {
		n.relay(&controller.FromReplica{PartitionID: h.ID, Proposal: proposal})
	}
	a.conclude()
	if !a.ticking && !a.replica.Quiet() {
		if a.ticking = true; a.timer == nil {
			a.timer = n.after(partitions.TickInterval, self, ticked{})
		} else {
			a.timer.Reset(partitions.TickInterval)
		}
	}
}

// conclude publishes before it answers, so that a client can read its own write.
func (a *replicaActor) conclude() {
	view := a.replica.View()
	a.handle.publish(&view)
	for _, answer := range a.effects.Answers {
		answer.Caller.(Caller).Answer(answer)
	}
	a.effects.Reset()
}

func (a *replicaActor) halt(message any) {
	a.handle.setFailed(true)
	a.handle.coordinator.Store(nil)
	a.cancel()
	if a.timer != nil {
		a.timer.Stop()
	}
	if a.writer != nil {
		defer func() { _ = a.writer.Flush() }() // The next instance loads whatever was stored.
		if message == nil {                     // After a panic, memory is not to be trusted.
			a.checkpoint()
		}
	}
	if caller := callerOf(message); caller != nil {
		caller.Answer(partitions.Answer{Err: kerr.NotLeaderForPartition})
	}
	if a.replica != nil {
		a.replica.Abdicate(&a.effects)
		a.conclude()
	}
}

func callerOf(message any) Caller {
	switch m := message.(type) {
	case *partitions.Produce:
		return m.Caller.(Caller)
	case *barrier:
		return m.caller
	case *deleteRecords:
		return m.caller
	case *inspection:
		return m.caller
	}
	return nil
}
