package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe-broker/troupe/internal/telemetry"
	"github.com/troupe-broker/troupe/partitions"
)

// replicaTrace is what a replica keeps while its node traces.
type replicaTrace struct {
	telemetry.Flights
	epoch            int32
	written, durable int64
}

func newReplicaTrace(r *Replica) *replicaTrace {
	if r.node.Tracer == nil {
		return nil
	}
	return &replicaTrace{Flights: telemetry.Flights{Tracer: r.node.Tracer, Partition: telemetry.Partition{Topic: r.Topic, Index: r.ID.Partition}}}
}

// traceStep looks at a step's effects before they are performed.
func (a *replicaActor) traceStep(ctx actor.Context, now time.Time) {
	t, view := a.trace, a.replica.View()
	if view.LeaderEpoch != t.epoch {
		t.Abandon(now, "the partition's leader changed")
		t.epoch, t.written, t.durable = view.LeaderEpoch, 0, 0
	}
	t.Advance(now, t.written, t.durable, view.HighWatermark)
	for i := range a.effects.Writes {
		if w := &a.effects.Writes[i]; t.Begin(w.Batch, view.Leading, receivedAt(ctx.Message(), now), now) {
			w.Awaited = true // Or the write could not be told from the sync.
		}
	}
}

// receivedAt is when the node read a message off the network, if that is known.
func receivedAt(message any, otherwise time.Time) time.Time {
	switch m := message.(type) {
	case *partitions.Produce:
		if caller, ok := m.Caller.(interface{ Received() time.Time }); ok {
			return caller.Received()
		}
	case *replicate:
		return m.received
	}
	return otherwise
}

func (n *Node) countISRChange(old, next *role) {
	if old == nil || next.Leader != n.ID {
		return
	}
	if change := next.inSync() - old.inSync(); change < 0 {
		n.Meters.ISRShrinks.Add(1)
	} else if change > 0 {
		n.Meters.ISRExpansions.Add(1)
	}
}

func (r *role) inSync() (count int) {
	for _, member := range r.Members {
		if member.InSync {
			count++
		}
	}
	return count
}
