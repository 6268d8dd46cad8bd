package partitions_test

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// actor performs a replica's effects on the model, as the real one does on a node.
type actor struct {
	world   *world
	node    *node
	replica *partitions.Replica
	dead    bool

	ticking, writing bool
	unanswered       int
	audit            audit
}

type caller struct {
	answered bool
	hear     func(partitions.Answer)
}

func (w *world) launch(n *node) {
	config := partitions.Config{Node: n.id, MaxLag: 2 * time.Second, SpentEpoch: n.spentEpoch}
	n.actor = &actor{world: w, node: n, replica: partitions.NewReplica(config, n.disk.load(w.t), n.disk.start)}
	n.actor.assign()
}

// halt ends a node's actor in good order.
func (w *world) halt(n *node) {
	if a := n.actor; a != nil {
		a.step(a.replica.Abdicate)
		a.dead, n.actor = true, nil
		n.disk.keep(len(n.disk.batches))
	}
}

func (a *actor) assignment() partitions.Assignment {
	topic := a.node.image.Topic(topicName)
	return a.node.image.Assignment(topic, topic.Partition(0))
}

func (a *actor) assign() {
	a.step(func(out *partitions.Effects) { a.replica.Assign(a.world.now, a.assignment(), out) })
	if view := a.replica.View(); view.Leading {
		a.node.spentEpoch = view.LeaderEpoch
	}
}

func (a *actor) caller(hear func(partitions.Answer)) *caller {
	a.unanswered++
	return &caller{hear: hear}
}

// later gives this instance an input, unless it has ended by then.
func (a *actor) later(delay time.Duration, input func(*partitions.Effects)) {
	a.world.after(delay, func() {
		a.world.on(a.node, func() {
			if !a.dead {
				a.step(input)
			}
		})
	})
}

// send reaches whichever instance runs on the other node when it arrives.
func (a *actor) send(to int32, deliver func(*actor)) {
	w, n := a.world, a.world.nodes[to]
	if w.now.Before(a.node.isolatedUntil) || w.now.Before(n.isolatedUntil) {
		return
	}
	w.transmit(func() {
		w.on(n, func() {
			if n.actor != nil {
				deliver(n.actor)
			}
		})
	})
}

func (a *actor) step(input func(*partitions.Effects)) {
	w, out := a.world, new(partitions.Effects)
	input(out)
	a.write(out)
	for _, push := range out.Appends {
		a.push(push)
	}
	for _, ack := range out.Acks {
		a.send(ack.To, func(leader *actor) {
			w.logf("node %d ← %+v", ack.To, ack.Ack)
			leader.step(func(out *partitions.Effects) { leader.replica.Acked(w.now, &ack.Ack, out) })
		})
	}
	for _, read := range out.Reads {
		batches := a.node.disk.read(read.From, read.End, 1+w.random.IntN(20))
		a.later(w.latency(), func(out *partitions.Effects) { a.replica.Loaded(read, batches, out) })
	}
	for _, check := range out.Checks {
		err := w.producers[check.Producer.ID].verify(check.Producer)
		a.later(w.latency(), func(out *partitions.Effects) { a.replica.Checked(w.now, check, err, out) })
	}
	for _, proposal := range out.Proposals {
		w.transmit(func() { w.apply(controller.Command{FromReplica: &controller.FromReplica{Proposal: proposal}}) })
	}
	a.conclude(out.Answers)
}

func (a *actor) conclude(answers []partitions.Answer) {
	w, view := a.world, a.replica.View()
	_ = binary.Write(w.digest, binary.BigEndian, []int64{w.now.UnixNano(), int64(a.node.id), view.End, view.HighWatermark}) // A hash takes all.
	a.check(&view)
	for _, answer := range answers {
		c := answer.Caller.(*caller)
		if c.answered {
			w.failf("node %d answered a caller twice", a.node.id)
		}
		c.answered, a.unanswered = true, a.unanswered-1
		c.hear(answer)
	}
	if !view.Leading && a.unanswered > 0 {
		w.failf("node %d does not lead, yet keeps %d callers waiting", a.node.id, a.unanswered)
	}
	if !a.ticking && !a.replica.Quiet() {
		a.ticking = true
		a.later(partitions.TickInterval, func(out *partitions.Effects) {
			a.ticking = false
			a.replica.Tick(w.now, out)
		})
	}
}

func (a *actor) push(push partitions.Push) {
	w := a.world
	if len(push.Batches) > 0 && w.fault(w.lossRate/4) {
		a.later(0, func(out *partitions.Effects) { a.replica.Congested(push.To, &push.Append, out) })
		return
	}
	leaderLog := a.node.disk.batches
	a.send(push.To, func(follower *actor) { follower.replicate(&push.Append, leaderLog) })
}

func (a *actor) replicate(m *partitions.Append, leaderLog []batch.Batch) {
	w, disk := a.world, &a.node.disk
	w.logf("node %d ← append epoch=%d previous=%d/%d %+v origin=%t bytes=%d", a.node.id, m.Epoch, m.Previous, m.PreviousEpoch, m.Marks, m.Origin != nil, len(m.Batches))
	a.step(func(out *partitions.Effects) {
		for a.replica.Replicate(w.now, m, out); out.Cut != nil; a.replica.Replicate(w.now, m, out) {
			cut := *out.Cut
			w.logf("node %d cuts at %d, origin=%t", a.node.id, cut.End, cut.Origin != nil)
			a.write(out)
			out.Cut, out.Writes, out.Trim = nil, nil, 0
			w.history.noteLoss(disk.batches[countBelow(disk.batches, cut.End):])
			switch {
			case cut.Origin == nil:
				disk.keep(countBelow(disk.batches, cut.End))
			case slices.Equal(cut.Origin, m.Origin):
				disk.reset(cut, leaderLog)
			default:
				disk.reset(cut, disk.batches)
			}
			if disk.end(len(disk.batches)) != cut.End {
				w.failf("node %d cut at %d, where no batch ends", a.node.id, cut.End)
			}
			a.replica.Reloaded(disk.load(w.t), disk.start)
			a.audit = audit{}
		}
	})
}

func (a *actor) write(out *partitions.Effects) {
	w, disk := a.world, &a.node.disk
	for _, write := range out.Writes {
		if end := disk.end(len(disk.batches)); write.Batch.BaseOffset() > end || write.Batch.End() <= end {
			w.failf("node %d wrote [%d,%d) to a log that ends at %d", a.node.id, write.Batch.BaseOffset(), write.Batch.End(), end)
		}
		w.checkUnique(write.Batch)
		disk.batches = append(disk.batches, write.Batch)
	}
	disk.start = max(disk.start, out.Trim)
	if !a.writing && disk.synced < len(disk.batches) {
		a.writing = true
		a.later(w.latency(), a.store)
	}
}

// store takes some of what is queued one stage nearer to the device.
func (a *actor) store(out *partitions.Effects) {
	w, disk := a.world, &a.node.disk
	if a.writing = false; w.chance(0.5) && (!w.caching || w.chance(0.1)) {
		disk.synced = disk.written
	}
	disk.written = max(disk.written, len(disk.batches)-w.random.IntN(2))
	a.replica.Stored(w.now, disk.end(disk.written), disk.end(disk.durable(w.caching, 0)), out)
}
