package actors

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// The first restart is immediate. Later ones wait twice as long each time,
// until an actor has run for failureMemory without failing.
const (
	firstBackoff  = 100 * time.Millisecond
	maxBackoff    = 5 * time.Second
	failureMemory = 30 * time.Second
)

// supervisedActor is an actor of this package. Each instance is built empty and
// loads its state in Started, so that a restart is the same as a start.
type supervisedActor interface {
	receive(actor.Context)
	// halt releases what the instance holds and fails whoever waits for it,
	// including the sender of the message that it was handling, if any. It is
	// called once, on a stop or straight after a panic.
	halt(message any)
	children() *supervisor
}

// supervised adds to an actor what protoactor leaves out: a logged stack, prompt
// answers to waiting callers, and restarts with a capped backoff.
type supervised struct {
	node   *Node
	inner  supervisedActor
	halted bool
	entry  *censusEntry
}

// spawn starts an actor under a name never used before, so that no timer or
// message meant for a predecessor can reach it.
func (n *Node) spawn(parent actor.SpawnerContext, name string, create func() supervisedActor) *actor.PID {
	entry := &censusEntry{ActorStatus: ActorStatus{Name: name}}
	produce := func() actor.Actor { return &supervised{node: n, inner: create(), entry: entry} }
	mailbox := func() actor.Mailbox { return &stopIsFinal{Mailbox: entry.newMailbox()} }
	return parent.SpawnPrefix(actor.PropsFromProducer(produce, actor.WithMailbox(mailbox), actor.WithDispatcher(&n.dispatcher)), name)
}

// stopIsFinal drops a Restart that comes after a Stop, as when a parent stops a
// child whose backoff is just ending. Protoactor would revive the child, with no
// parent and no address, so that nothing could stop it again.
type stopIsFinal struct {
	actor.Mailbox
	stopped atomic.Bool
}

// PostSystemMessage implements actor.Mailbox.
func (m *stopIsFinal) PostSystemMessage(message any) {
	switch message.(type) {
	case *actor.Stop:
		m.stopped.Store(true)
	case *actor.Restart:
		if m.stopped.Load() {
			return
		}
	}
	m.Mailbox.PostSystemMessage(message)
}

// restartChild is due once a failed child's backoff has passed.
type restartChild struct{ child *actor.PID }

// Receive implements actor.Actor.
func (s *supervised) Receive(ctx actor.Context) {
	defer s.recoverToHalt(ctx)
	switch m := ctx.Message().(type) {
	case *actor.Started:
		s.node.census.started(ctx, s.entry, s.inner)
		s.inner.receive(ctx)
	case *actor.Stopping, *actor.Restarting:
		s.halt(nil)
	case crash:
		panic("asked to crash")
	case *restartChild:
		if s.inner.children().failures[m.child.Id] != nil && !s.halted {
			ctx.(actor.Supervisor).RestartChildren(m.child)
		}
	case *actor.Terminated:
		delete(s.inner.children().failures, m.Who.Id)
		if !s.halted {
			s.inner.receive(ctx)
		}
	case *actor.Stopped:
		s.node.census.stopped(ctx.Self())
		s.inner.receive(ctx)
	default:
		if !s.halted {
			s.inner.receive(ctx)
		}
	}
}

func (s *supervised) recoverToHalt(ctx actor.Context) {
	if cause := recover(); cause != nil {
		s.logFailure(ctx.Self().Id, cause)
		s.node.census.failed(s.entry, cause)
		s.halt(ctx.Message())
		panic(cause) // On to the supervisor.
	}
}

// halt never panics, since protoactor would then revive an actor being stopped.
func (s *supervised) halt(message any) {
	defer func() {
		if cause := recover(); cause != nil {
			s.logFailure("stopping", cause)
		}
	}()
	if !s.halted {
		s.halted = true
		s.inner.halt(message)
	}
}

func (s *supervised) logFailure(name string, cause any) {
	attributes := []any{"actor", name, "cause", fmt.Sprint(cause)}
	_, isError := cause.(error)
	if _, isBug := cause.(runtime.Error); isBug || !isError {
		attributes = append(attributes, "stack", string(debug.Stack()))
	}
	s.node.Logger.Error("an actor failed and will restart", attributes...)
}

// HandleFailure implements actor.SupervisorStrategy.
func (s *supervised) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, _, _ any) {
	if s.halted {
		parent.StopChildren(child)
		return
	}
	sup := s.inner.children()
	count := sup.countFailure(child)
	if sup.onFailure != nil {
		sup.onFailure(child, count)
	}
	var backoff time.Duration
	if count > 1 {
		backoff = min(firstBackoff<<min(count-2, 8), maxBackoff)
	}
	s.node.after(backoff, parent.(actor.Context).Self(), &restartChild{child})
}

// supervisor is an actor's record of its children.
type supervisor struct {
	failures  map[string]*failureRun
	onFailure func(child *actor.PID, count int)
}

type failureRun struct {
	count int
	last  time.Time
}

func (s *supervisor) children() *supervisor { return s }

func (s *supervisor) countFailure(child *actor.PID) int {
	run := s.failures[child.Id]
	if run == nil || time.Since(run.last) > failureMemory {
		if run = new(failureRun); s.failures == nil {
			s.failures = make(map[string]*failureRun)
		}
		s.failures[child.Id] = run
	}
	run.count, run.last = run.count+1, time.Now()
	return run.count
}

// must crashes the actor over a failure that only a restart from storage can mend.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// crash makes the actor that receives it panic. It is for testing supervision.
type crash struct{}

// CrashController makes the controller's actor panic, to test supervision.
func (n *Node) CrashController() { n.send(n.controller.Load(), crash{}) }
