package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
)

type eventKind int

const (
	handled eventKind = iota
	failedOnRecord
	failedToStart
	failedOnOtherMail
	ended
)

// event is news of the application's actor. Each failure leaves that actor
// suspended until it is restarted.
type event struct {
	kind  eventKind
	cause error
}

// handler supervises the application's actor for one partition. It is that
// actor's parent and watches its mailbox, and leaves the decisions to a feeder.
type handler struct {
	system *actor.ActorSystem
	props  *actor.Props
	logger *slog.Logger

	self, child *actor.PID
	supervisor  actor.Supervisor
	started     chan struct{}
	stopped     chan struct{}

	events chan event
	deaf   chan struct{} // Closed once nobody takes events.

	inHand    atomic.Pointer[any] // The record that awaits its outcome.
	suspended atomic.Bool
	running   atomic.Bool // The latest instance has got through Started.
	// stopping is set once the mailbox may be discarding its messages unread.
	stopping atomic.Bool
}

func spawnHandler(system *actor.ActorSystem, props *actor.Props, p TopicPartition, logger *slog.Logger) *handler {
	h := &handler{
		system: system, logger: logger.With("partition", p.label()),
		started: make(chan struct{}), stopped: make(chan struct{}), events: make(chan event, 1), deaf: make(chan struct{}),
	}
	h.props = props.Clone(actor.WithMailbox(actor.Unbounded(h)), actor.WithGuardian(nil), actor.WithReceiverMiddleware(h.logPanics))
	h.self = actor.NewRootContext(system, nil).SpawnPrefix(actor.PropsFromProducer(func() actor.Actor { return h }), p.label())
	<-h.started
	return h
}

// Receive implements actor.Actor.
func (h *handler) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		h.spawnChild(ctx)
	case *actor.Terminated:
		h.report(event{ended, errors.New("it was stopped")})
	case *actor.Stopped:
		close(h.stopped)
	}
}

func (h *handler) spawnChild(ctx actor.Context) {
	defer close(h.started)
	defer func() {
		if cause := recover(); cause != nil { // The application's producer runs on this stack.
			logPanic(h.logger, "an actor could not be made", cause)
			h.report(event{ended, panicError(cause)})
		}
	}()
	h.supervisor, h.child = ctx.(actor.Supervisor), ctx.Spawn(h.props)
}

// logPanics keeps the stack, which protoactor drops. It swallows panics in
// clean-up, after which protoactor would never finish the stop or the restart.
func (h *handler) logPanics(next actor.ReceiverFunc) actor.ReceiverFunc {
	return func(ctx actor.ReceiverContext, envelope *actor.MessageEnvelope) {
		defer func() {
			cause := recover()
			if cause == nil {
				return
			}
			logPanic(h.logger, "an actor panicked", cause)
			switch envelope.Message.(type) {
			case *actor.Restarting, *actor.Stopping, *actor.Stopped:
			default:
				panic(cause)
			}
		}()
		next(ctx, envelope)
		if _, started := envelope.Message.(*actor.Started); started {
			h.running.Store(true)
		}
	}
}

// HandleFailure implements actor.SupervisorStrategy.
func (h *handler) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, _ *actor.PID, _ *actor.RestartStatistics, cause, message any) {
	// The message does not tell: an actor with children restarts under the last one's Terminated.
	kind := failedToStart
	if h.running.Swap(false) {
		kind = failedOnOtherMail
	}
	if h.takeBack(message) {
		kind = failedOnRecord
	}
	h.suspended.Store(true)
	h.report(event{kind, panicError(cause)})
}

// MessageReceived implements actor.MailboxMiddleware. It is called once a message
// has been through all of the application's middleware without a panic.
func (h *handler) MessageReceived(message any) {
	if _, isStop := message.(*actor.Stop); isStop {
		h.stopping.Store(true)
	} else if !h.stopping.Load() && h.takeBack(message) {
		h.report(event{kind: handled})
	}
}

func (*handler) MailboxStarted()   {}
func (*handler) MessagePosted(any) {}
func (*handler) MailboxEmpty()     {}

// takeBack reports whether a message is the record in hand, and does so only
// once, even if the actor sends the record to itself.
func (h *handler) takeBack(message any) bool {
	record := h.inHand.Load()
	return record != nil && *record == message && h.inHand.CompareAndSwap(record, nil)
}

func (h *handler) report(e event) {
	select {
	case h.events <- e:
	case <-h.deaf:
	}
}

func (h *handler) send(record any) {
	h.inHand.Store(&record)
	h.post(record)
}

// post makes no dead letter, which the application's system would log whole.
func (h *handler) post(message any) bool {
	process, alive := h.system.ProcessRegistry.Get(h.child)
	if alive {
		process.SendUserMessage(h.child, message)
	}
	return alive
}

func (h *handler) restart() {
	h.suspended.Store(false)
	h.supervisor.RestartChildren(h.child)
}

// stop lets the actor finish its mailbox if it can, and waits as long as ctx lets it.
func (h *handler) stop(ctx context.Context) {
	if !h.suspended.Load() && h.post(&actor.PoisonPill{}) {
		for waiting := true; waiting; {
			select {
			case e := <-h.events:
				waiting = e.kind == handled
			case <-ctx.Done():
				waiting = false
			}
		}
	}
	close(h.deaf)
	h.system.Root.Stop(h.self)
	select {
	case <-h.stopped:
	case <-ctx.Done():
	}
}

func panicError(cause any) error {
	if err, ok := cause.(error); ok {
		return fmt.Errorf("panic: %w", err)
	}
	return fmt.Errorf("panic: %v", cause)
}
