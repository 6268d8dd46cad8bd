package actors

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/coordinator"
	"github.com/troupe-broker/troupe/partitions"
)

// firstJoiningCommit is the version of TxnOffsetCommit from which it joins its
// transaction by itself.
const firstJoiningCommit = 5

// commitCheck is a transactional offset commit that waits for the word of its
// transaction's coordinator. The machine must not see it before that, since it
// applies what it is given at once.
type commitCheck struct {
	// outdated is set if a marker came meanwhile: the word may be about the
	// transaction that it ended.
	outdated bool
}

func (a *coordinatorActor) checkCommit(c *coordinatorCall, commit *kmsg.TxnOffsetCommitRequest) {
	id, pending := commit.ProducerID, new(commitCheck)
	a.checking[id] = append(a.checking[id], pending)
	var err error
	report := a.later(func(now time.Time) {
		if a.checking[id] = slices.DeleteFunc(a.checking[id], func(c *commitCheck) bool { return c == pending }); len(a.checking[id]) == 0 {
			delete(a.checking, id)
		}
		switch {
		case err != nil:
			a.answer(c.Ticket, callOutcome{err: err})
		case pending.outdated || a.settling[id] > 0: // That marker would settle this commit too.
			a.checkCommit(c, commit)
		default:
			a.machine.Handle(now, c.Call, &a.effects)
		}
	})
	check := partitions.Check{
		TransactionalID: commit.TransactionalID,
		Producer:        batch.Producer{ID: id, Epoch: commit.ProducerEpoch},
		Join:            commit.Version >= firstJoiningCommit,
	}
	r, ctx := a.replica, a.ctx
	r.node.background(func() {
		err = r.node.checkTransaction(ctx, check, r.Topic, r.ID.Partition)
		report()
	})
}

// writeMarker puts a marker in the log behind the machine's own records, and
// applies it once it is committed.
func (a *coordinatorActor) writeMarker(c *coordinatorCall) {
	produce := *c.marker
	id := produce.Batch.ProducerID()
	marker, _ := produce.Batch.Marker()
	for _, pending := range a.checking[id] {
		pending.outdated = true
	}
	a.flush()
	a.settling[id]++
	produce.Epoch = a.handle.epoch
	produce.Caller = a.onAnswer(func(_ time.Time, answer partitions.Answer) {
		if a.settling[id]--; a.settling[id] == 0 {
			delete(a.settling, id)
		}
		if participant, ok := a.machine.(coordinator.Participant); ok && answer.Err == nil {
			participant.Settle(id, marker.Commit)
		}
		a.answer(c.Ticket, callOutcome{err: answer.Err})
	})
	a.replica.Produce(&produce)
}
