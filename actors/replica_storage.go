package actors

import (
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/storage"
)

// loadLedger derives the replica's state from its newest checkpoint and the
// batches after it.
func (a *replicaActor) loadLedger(now time.Time) (ledger *partitions.Ledger, start int64) {
	log := a.handle.Log
	state, from, err := log.Checkpoint()
	must(err)
	if ledger = partitions.NewLedger(from); state != nil {
		ledger, err = partitions.DecodeLedger(state)
		must(err)
	}
	a.checkpointed = from
	start, end := log.Bounds()
	for ledger.End() < end {
		err := log.Replay(ledger.End(), end, func(b batch.Batch) bool {
			ledger.Apply(b, now)
			return true
		})
		if damage, ok := errors.AsType[*storage.DamageError](err); ok {
			a.handle.ReportDamage(damage)
			ledger.NoteDamage(damage.From)
			ledger.Skip(damage.To)
			continue
		}
		must(err)
		ledger.Skip(end)
	}
	return ledger, start
}

// openWriter also serves a change between synced and caching.
func (a *replicaActor) openWriter(now time.Time, self *actor.PID) {
	if a.writer != nil {
		must(a.writer.Flush())
		a.noteProgress(now)
	}
	process, _ := a.handle.node.System.ProcessRegistry.Get(self)
	notify := func() { process.SendUserMessage(self, stored{}) }
	a.writer = a.handle.Log.OpenWriter(storage.WriterOptions{Caching: a.role.caching, Notify: notify})
}

func (a *replicaActor) noteProgress(now time.Time) {
	progress := a.writer.Progress()
	must(progress.Err)
	if a.trace != nil {
		a.trace.written, a.trace.durable = progress.Written, progress.Durable
	}
	a.replica.Stored(now, progress.Written, progress.Durable, &a.effects)
	if progress.CheckpointDue {
		a.checkpoint()
	}
}

// write carries out the effects that change the log.
func (a *replicaActor) write() {
	out := &a.effects
	for _, w := range out.Writes {
		a.writer.Append(w.Batch, w.Awaited)
	}
	if out.Trim != 0 {
		a.handle.Log.Trim(out.Trim, a.replica.View().HighWatermark)
	}
	if out.SyncTrim {
		must(a.handle.node.Store.SyncCatalog())
	}
}

func (a *replicaActor) checkpoint() {
	if ledger := a.replica.Ledger(); ledger.End() != a.checkpointed {
		a.writer.Checkpoint(ledger.Encode(), a.replica.View().HighWatermark)
		a.checkpointed = ledger.End()
	}
}

// cut blocks the actor for a sync. It happens only after a change of leader.
func (a *replicaActor) cut(now time.Time) {
	cut := a.effects.Cut
	a.effects.Cut = nil
	a.write()
	a.effects.Writes, a.effects.Trim = a.effects.Writes[:0], 0
	if cut.Origin != nil {
		_, err := partitions.DecodeLedger(cut.Origin)
		must(err)
		must(a.writer.Reset(cut.End, cut.Origin))
	} else {
		must(a.writer.Truncate(cut.End))
	}
	a.replica.Reloaded(a.loadLedger(now))
	a.replica.Compacted(a.handle.Log.CleanTo())
}

// applyRetention raises the start of a log that this replica leads; followers
// copy that. On all of them it frees what has become free since the last time.
func (a *replicaActor) applyRetention(now time.Time) {
	log, view, topic := a.handle.Log, a.replica.View(), a.role.settings
	if view.Leading && topic.Delete {
		keep := storage.Retention{Millis: topic.RetentionMillis, Bytes: topic.RetentionBytes}
		a.replica.Trim(log.Expired(keep, now.UnixMilli(), view.HighWatermark), &a.effects)
	}
	a.effects.Trim = a.replica.View().Start
}
