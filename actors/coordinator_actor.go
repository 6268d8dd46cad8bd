package actors

import (
	"context"
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/coordinator"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/storage"
)

// loadPatience is how long calls wait for a coordinator that cannot load yet,
// and how long it waits before it tries again.
const loadPatience = 500 * time.Millisecond

// coordinatorCall is a client's request or, for a Participant, a marker.
type coordinatorCall struct {
	coordinator.Call
	marker *partitions.Produce
	done   chan callOutcome
}

type callOutcome struct {
	response kmsg.Response
	err      error
}

func (c *coordinatorCall) finish(outcome callOutcome) {
	select {
	case c.done <- outcome:
	default: // It was answered just before a panic.
	}
}

// Messages to a coordinatorActor, beside calls.
type (
	topicsChangedEvent struct{}
	timerFired         struct{}
	// continuation carries on work that was begun under one term.
	continuation struct {
		term *term
		run  func(now time.Time)
	}
)

// coordinatorActor is the one runtime for group and transaction coordinators.
// It loads a machine from the replica's log, appends the records that it yields,
// and holds each reply until all records before it are committed.
type coordinatorActor struct {
	supervisor
	replica *Replica
	handle  *coordinatorHandle
	self    *actor.PID

	*term
	timer    *time.Timer
	timerSet time.Time
}

// term is all that belongs to one load of the machine. After a failed write the
// machine is ahead of the log, so the whole term is thrown away.
type term struct {
	ctx    context.Context
	cancel context.CancelFunc

	machine coordinator.Machine // Nil until the log is loaded.
	effects coordinator.Effects
	journal journal

	tickets uint64
	open    map[uint64]*coordinatorCall // Every call that is not answered yet.
	early   []*coordinatorCall          // Those that came before the machine.
	// checking lists the transactional commits being checked, by producer id.
	checking map[int64][]*commitCheck
	// settling counts the markers that are not committed yet, by producer id.
	settling map[int64]int
}

func (a *coordinatorActor) receive(ctx actor.Context) {
	now := time.Now()
	switch m := ctx.Message().(type) {
	case *actor.Started:
		a.self = ctx.Self()
		a.beginTerm()
		a.awaitLog()
	case *actor.Stopped:
		close(a.handle.gone)
		return
	case *coordinatorCall:
		a.tickets++
		m.Ticket, a.open[a.tickets] = a.tickets, m
		a.serve(now, m)
	case *continuation:
		if m.term == a.term {
			m.run(now)
		}
	case topicsChangedEvent:
		if a.machine != nil {
			a.machine.TopicsChanged(now, a.replica.node.topics(), &a.effects)
		}
	case timerFired:
		if a.timerSet = (time.Time{}); a.machine != nil {
			a.machine.Tick(now, &a.effects)
		}
	}
	if a.machine != nil {
		a.record(now)
		a.setTimer(now)
	}
}

// later returns a function that has run called on the actor, if the term lasts.
func (a *coordinatorActor) later(run func(now time.Time)) func() {
	n, self, c := a.replica.node, a.self, &continuation{a.term, run}
	return func() { n.send(self, c) }
}

// callback is a Caller that passes the answer to the actor.
type callback struct {
	n    *Node
	self *actor.PID
	term *term
	run  func(time.Time, partitions.Answer)
}

func (c *callback) Answer(answer partitions.Answer) {
	c.n.send(c.self, &continuation{c.term, func(now time.Time) { c.run(now, answer) }})
}

func (a *coordinatorActor) onAnswer(run func(time.Time, partitions.Answer)) Caller {
	return &callback{a.replica.node, a.self, a.term, run}
}

func (a *coordinatorActor) beginTerm() {
	a.term = &term{open: make(map[uint64]*coordinatorCall), checking: make(map[int64][]*commitCheck), settling: make(map[int64]int)}
	a.ctx, a.cancel = context.WithCancel(a.replica.node.ctx)
}

func (a *coordinatorActor) awaitLogLater() {
	time.AfterFunc(loadPatience, a.later(func(time.Time) { a.awaitLog() }))
}

// awaitLog loads once all that predecessors wrote is committed, since until then
// it is not known what the log will hold.
func (a *coordinatorActor) awaitLog() {
	caller := a.onAnswer(func(now time.Time, answer partitions.Answer) {
		if a.machine != nil {
			return
		} else if answer.Err != nil {
			a.awaitLogLater()
			return
		}
		a.load(now, answer.Offset)
		for _, c := range a.takeEarly() {
			a.record(now)
			a.serve(now, c)
		}
	})
	a.replica.request(caller, &barrier{caller})
}

func (a *coordinatorActor) load(now time.Time, end int64) {
	n, log := a.replica.node, a.replica.Log
	machine := n.newMachine(a.replica.Topic)
	start, _ := log.Bounds()
	err := n.readLog(context.Background(), log, start, end, func(b batch.Batch) (bool, error) { return true, replay(n.Codecs, machine, b) })
	if damage, ok := errors.AsType[*storage.DamageError](err); ok {
		a.replica.ReportDamage(damage)
	}
	must(err)
	a.machine = machine
	machine.Resume(now, n.topics(), &a.effects)
}

func replay(codecs *batch.Codecs, machine coordinator.Machine, b batch.Batch) (err error) {
	if b.IsControl() {
		marker, whole := b.Marker()
		if participant, ok := machine.(coordinator.Participant); ok && whole {
			participant.Settle(b.ProducerID(), marker.Commit)
		}
		return nil
	}
	var txn *coordinator.Producer
	if b.IsTransactional() {
		txn = &coordinator.Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch()}
	}
	return errors.Join(codecs.Walk(b, func(r *batch.Record) bool {
		err = machine.Replay(coordinator.Record{Key: r.Key, Value: r.Value, Txn: txn})
		return err == nil
	}), err)
}

func (a *coordinatorActor) serve(now time.Time, c *coordinatorCall) {
	commit, isCommit := c.Request.(*kmsg.TxnOffsetCommitRequest)
	switch {
	case a.machine == nil:
		if a.early = append(a.early, c); len(a.early) == 1 {
			time.AfterFunc(loadPatience, a.later(func(time.Time) {
				for _, c := range a.takeEarly() {
					a.answer(c.Ticket, callOutcome{err: kerr.CoordinatorLoadInProgress})
				}
			}))
		}
	case c.marker != nil:
		a.writeMarker(c)
	case isCommit:
		a.checkCommit(c, commit)
	default:
		a.machine.Handle(now, c.Call, &a.effects)
	}
}

func (t *term) takeEarly() (early []*coordinatorCall) {
	early, t.early = t.early, nil
	return early
}

func (t *term) answer(ticket uint64, outcome callOutcome) {
	if c := t.open[ticket]; c != nil {
		delete(t.open, ticket)
		c.finish(outcome)
	}
}

// setTimer leaves alone a timer that fires early, since a Tick with nothing due
// costs less than moving the timer at every heartbeat.
func (a *coordinatorActor) setTimer(now time.Time) {
	deadline := a.machine.Deadline()
	if deadline.IsZero() || !a.timerSet.IsZero() && !deadline.Before(a.timerSet) {
		return
	}
	if a.timerSet = deadline; a.timer == nil {
		a.timer = a.replica.node.after(deadline.Sub(now), a.self, timerFired{})
	} else {
		a.timer.Reset(deadline.Sub(now))
	}
}

func (t *term) end(err error) {
	t.cancel()
	for ticket := range t.open {
		t.answer(ticket, callOutcome{err: err})
	}
}

func (a *coordinatorActor) halt(any) {
	if a.timer != nil {
		a.timer.Stop()
	}
	a.end(kerr.NotCoordinator)
}
