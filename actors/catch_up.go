package actors

import (
	"errors"
	"time"

	"github.com/troupe-broker/troupe/internal/buffers"
	"github.com/troupe-broker/troupe/internal/sleep"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/storage"
)

// catchUpBytes is how much of one log is read at a time for a lagging follower.
const catchUpBytes = 1 << 20

// loaded brings a replica the batches for a Read. They are lent until release.
type loaded struct {
	instance *replicaActor
	read     partitions.Read
	batches  *buffers.Buffer
	released chan struct{}
}

func (l *loaded) release() { close(l.released) }

// load reads for a follower that is behind. Reads take turns, and go ahead only
// while little is queued for that node, so catching up leaves room for live
// traffic however many partitions are behind.
func (a *replicaActor) load(read partitions.Read) {
	h, n := a.handle, a.handle.node
	turns, limit, rate := n.peer(read.Follower).turns, int64(catchUpBytes), int64(0)
	if read.Throttled {
		turns = n.throttledTurn
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-a.ctx.Done():
		return
	}
	if read.Throttled {
		sending, _ := n.Image().Layers(n.ID).Throttles()
		_, receiving := n.Image().Layers(read.Follower).Throttles()
		rate = min(sending, receiving)
		limit = min(limit, rate/4)
	}
	if !a.await(n.mesh.Room(read.Follower)) {
		return
	}

	began := time.Now()
	result := &loaded{a, read, n.Buffers.Get(0), make(chan struct{})}
	_, err := h.Log.Read(result.batches, read.From, read.End, int(limit), true)
	if damage, ok := errors.AsType[*storage.DamageError](err); ok {
		h.ReportDamage(damage)
	}
	size := len(result.batches.B)
	if h.offer(result) && a.await(result.released) {
		result.batches.Release()
	}
	if read.Throttled {
		_ = sleep.For(a.ctx, time.Duration(float64(size)/float64(rate)*float64(time.Second))-time.Since(began)) // Stopping only cuts the throttle short.
	}
}

// await reports false if this instance ended first.
func (a *replicaActor) await(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-a.ctx.Done():
		return false
	}
}
