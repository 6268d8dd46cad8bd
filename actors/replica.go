package actors

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/storage"
)

// Caller is told the outcome of a request to a replica. Answer runs on the
// replica's actor and must not block. After a panic it may be called twice, and
// only the first counts.
type Caller interface{ Answer(partitions.Answer) }

// Replica is the handle on a replica's actor. It lasts through restarts.
//
// Changes go through the actor's mailbox. Reads do not: they take a View, and
// read committed bytes from the Log.
type Replica struct {
	ID    controller.PartitionID
	Topic string
	Log   *storage.Log

	node        *Node
	role        atomic.Pointer[role]
	spentEpoch  atomic.Int32 // The last in which any instance led.
	coordinator atomic.Pointer[coordinatorHandle]
	// Those who keep meeting the same trouble are heard only now and then.
	damageReports, fullReports muffler

	mu       sync.Mutex
	pid      *actor.PID
	process  actor.Process // That of pid, which spares each message a lookup.
	closed   bool          // Nothing more is delivered.
	failed   bool          // It is waiting to be restarted.
	view     partitions.View
	watchers []chan<- struct{}
}

// role is all that the metadata says of a replica.
type role struct {
	partitions.Assignment
	settings *settings.Topic
	caching  bool
}

// Settings are those of the replica's topic.
func (r *Replica) Settings() *settings.Topic { return r.role.Load().settings }

// View is the replica's state as of its last step.
func (r *Replica) View() partitions.View {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.view
}

// Watch has wake signalled, without blocking, whenever readers might see more
// or the replica's role changes.
func (r *Replica) Watch(wake chan<- struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watchers = append(r.watchers, wake)
}

// Unwatch undoes one Watch.
func (r *Replica) Unwatch(wake chan<- struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.watchers, wake); i >= 0 {
		r.watchers = slices.Delete(r.watchers, i, i+1)
	}
}

// CurrentView is View, but first lets the actor catch up with the metadata, as
// it must just after a topic is created or a leader changes.
func (r *Replica) CurrentView(ctx context.Context) partitions.View {
	epoch := r.role.Load().LeaderEpoch
	if view := r.View(); view.LeaderEpoch >= epoch {
		return view
	}
	_ = r.inspect(ctx, func(*partitions.Replica) {}) // If it cannot, the old view says so.
	return r.View()
}

func (r *Replica) publish(view *partitions.View) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := &r.view
	changed := old.HighWatermark != view.HighWatermark || old.Stable != view.Stable || old.Start != view.Start ||
		old.Leading != view.Leading || old.LeaderEpoch != view.LeaderEpoch
	if r.view = *view; changed {
		for _, wake := range r.watchers {
			select {
			case wake <- struct{}{}:
			default:
			}
		}
	}
}

// Produce appends a batch. Its Caller must be a Caller.
func (r *Replica) Produce(p *partitions.Produce) { r.request(p.Caller, p) }

// DeleteRecords raises the log's start, and returns the new one.
func (r *Replica) DeleteRecords(ctx context.Context, before int64) (int64, error) {
	caller := newWaitingCaller()
	r.request(caller, &deleteRecords{caller, before})
	answer := caller.wait(ctx)
	return answer.Offset, answer.Err
}

// Producers lists the idempotent producers that the replica knows.
func (r *Replica) Producers(ctx context.Context) ([]partitions.Producer, error) {
	return inspected(ctx, r, func(replica *partitions.Replica) []partitions.Producer { return replica.Ledger().Producers() })
}

// FollowerEnds lists how far each follower's log reaches, if this replica leads.
func (r *Replica) FollowerEnds(ctx context.Context) ([]partitions.ReplicaEnd, error) {
	return inspected(ctx, r, (*partitions.Replica).FollowerEnds)
}

func inspected[T any](ctx context.Context, r *Replica, read func(*partitions.Replica) T) (none T, err error) {
	result := make(chan T, 1)
	if err := r.inspect(ctx, func(replica *partitions.Replica) { result <- read(replica) }); err != nil {
		return none, err
	}
	return <-result, nil
}

func (r *Replica) inspect(ctx context.Context, read func(*partitions.Replica)) error {
	caller := newWaitingCaller()
	r.request(caller, &inspection{caller, read})
	return caller.wait(ctx).Err
}

// Crash makes the replica's actor panic, to test supervision.
func (r *Replica) Crash() { r.offer(crash{}) }

// request sends a message that must be answered, even if it cannot be delivered.
func (r *Replica) request(caller, message any) {
	if !r.offer(message) {
		caller.(Caller).Answer(partitions.Answer{Err: kerr.NotLeaderForPartition})
	}
}

// offer delivers a message unless the replica, which may be nil, is gone or is
// waiting for a restart. So nothing piles up in a mailbox that nobody reads.
func (r *Replica) offer(message any) bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.failed {
		return false
	}
	r.process.SendUserMessage(r.pid, message)
	return true
}

// assign is never lost: an instance that starts reads the newest role.
func (r *Replica) assign(role *role) {
	r.role.Store(role)
	r.offer(assigned{})
}

func (r *Replica) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

func (r *Replica) setFailed(failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed = failed
}

// resign asks the controller to do without this replica, if it can.
func (r *Replica) resign() {
	n := r.node
	if self := n.registration(n.Image()); self != nil {
		n.tell(controller.Command{Resign: &controller.Resign{
			PartitionID: r.ID, From: partitions.Incarnation{Node: n.ID, BrokerEpoch: self.Epoch},
		}})
	}
}

// waitingCaller is a Caller for a goroutine that waits.
type waitingCaller chan partitions.Answer

func newWaitingCaller() waitingCaller { return make(waitingCaller, 1) }

func (c waitingCaller) Answer(answer partitions.Answer) {
	select {
	case c <- answer:
	default:
	}
}

func (c waitingCaller) wait(ctx context.Context) partitions.Answer {
	select {
	case answer := <-c:
		return answer
	case <-ctx.Done():
		return partitions.Answer{Err: ctx.Err()}
	}
}
