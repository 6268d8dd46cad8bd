package actors

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/coordinator"
	"github.com/troupe-broker/troupe/partitions"
)

// journalBatchBytes is the size at which a batch takes no further step's records.
const journalBatchBytes = 256 << 10

// journal is a coordinator's writes that are not committed yet, oldest first.
type journal struct {
	writes []*journalWrite
	// filling is the last of them until it is sent. It takes the records of all
	// the calls that were already in the mailbox when it was begun.
	filling *batch.Builder
	txn     *coordinator.Producer
	chain   partitions.Chain
}

// journalWrite is one batch, and what waits for it and all before it to commit.
type journalWrite struct {
	replies []coordinator.Reply
	markers []coordinator.Markers
}

// record carries out the effects of the machine's last step.
func (a *coordinatorActor) record(now time.Time) {
	j, out := &a.journal, &a.effects
	if len(out.Records) > 0 {
		txn := out.Records[0].Txn
		if txn != nil || j.txn != nil || j.filling != nil && j.filling.Size() > journalBatchBytes {
			a.flush()
		}
		if j.filling == nil {
			j.filling, j.txn = new(batch.NewBuilder(now.UnixMilli(), (*batch.Producer)(txn))), txn
			j.writes = append(j.writes, new(journalWrite))
			a.later(func(time.Time) { a.flush() })()
		}
		for _, r := range out.Records {
			j.filling.Add(r.Key, r.Value)
		}
	}
	if len(j.writes) == 0 {
		a.release(&journalWrite{out.Replies, out.Markers})
	} else {
		last := j.writes[len(j.writes)-1]
		last.replies, last.markers = append(last.replies, out.Replies...), append(last.markers, out.Markers...)
	}
	clear(out.Records)
	clear(out.Replies)
	*out = coordinator.Effects{Records: out.Records[:0], Replies: out.Replies[:0]}
}

// flush sends the batch being filled, if any, to the replica.
func (a *coordinatorActor) flush() {
	j := &a.journal
	if j.filling == nil {
		return
	}
	write := j.writes[len(j.writes)-1]
	caller := a.onAnswer(func(_ time.Time, answer partitions.Answer) { a.written(write, answer.Err) })
	a.replica.Produce(&partitions.Produce{Caller: caller, Batch: j.filling.Batch(), Commit: true, Epoch: a.handle.epoch, Chain: &j.chain})
	j.filling, j.txn = nil, nil
}

func (a *coordinatorActor) written(write *journalWrite, err error) {
	if err != nil {
		refusal := kerr.CoordinatorNotAvailable
		if errors.Is(err, kerr.NotLeaderForPartition) {
			refusal = kerr.NotCoordinator
		}
		a.end(refusal)
		if a.beginTerm(); errors.Is(err, kerr.KafkaStorageError) {
			a.awaitLogLater() // Or a timer that is due would have it load again and again.
		} else {
			a.awaitLog()
		}
		return
	}
	if j := &a.journal; len(j.writes) > 0 && j.writes[0] == write {
		j.writes = j.writes[1:]
		a.release(write)
	}
}

func (a *coordinatorActor) release(write *journalWrite) {
	for _, reply := range write.replies {
		a.answer(reply.Ticket, callOutcome{response: reply.Response})
	}
	n, ctx, epoch := a.replica.node, a.ctx, a.handle.epoch
	for _, markers := range write.markers {
		report := a.later(func(now time.Time) {
			a.machine.(coordinator.Arbiter).MarkersWritten(now, markers.TransactionalID, &a.effects)
		})
		n.background(func() {
			if n.deliverMarkers(ctx, markers, epoch) {
				report()
			}
		})
	}
}
