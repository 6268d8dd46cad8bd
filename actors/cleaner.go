package actors

import (
	"context"
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/compaction"
	"github.com/troupe-broker/troupe/storage"
)

type cleaningDue struct{ instance *cleanerActor }

// cleanerActor compacts the node's logs, and copies live segments out of mostly
// dead volumes. Both are a rewrite, so one actor does them in turn. A round may
// be long; it ends early when the node stops.
type cleanerActor struct {
	supervisor
	node  *Node
	timer *time.Timer
	sound bool // The last scrub left nothing to check or to repair.
}

func (a *cleanerActor) receive(ctx actor.Context) {
	n := a.node
	switch m := ctx.Message().(type) {
	case *actor.Started:
		a.timer = n.after(n.Settings.CleanerBackoff, ctx.Self(), cleaningDue{a})
	case cleaningDue:
		if m.instance == a {
			a.report(a.scrub())
			a.report(n.Store.Rewrite(n.Buffers, a.compactAll))
			a.report(n.Store.Rewrite(n.Buffers, func(w *storage.Rewriter) error { return w.Reclaim(n.ctx) }))
			a.timer.Reset(n.Settings.CleanerBackoff)
		}
	}
}

// scrub has replicas repaired whose damage no reader has met.
func (a *cleanerActor) scrub() error {
	damaged, more, err := a.node.Store.Scrub(time.Now())
	sound := !more
	for _, r := range a.node.Replicas() {
		if damage := damaged[logID(r.ID)]; damage != nil {
			r.ReportDamage(damage)
			sound = false
		}
	}
	if sound && !a.sound {
		a.node.Logger.Info("every volume has been checked, and no replica is damaged")
	}
	a.sound = sound
	return err
}

func (a *cleanerActor) report(err error) {
	if err != nil && a.node.ctx.Err() == nil {
		a.node.Logger.Error("cleaning failed, and will be tried again", "error", err)
	}
}

func (a *cleanerActor) halt(any) { a.timer.Stop() }

func (a *cleanerActor) compactAll(w *storage.Rewriter) (failures error) {
	sealed := false
	for _, r := range a.node.Replicas() {
		if !r.Settings().Compact {
			continue
		}
		segments := cleanable(r, time.Now().UnixMilli())
		if len(segments) == 0 {
			continue
		}
		if !sealed && !w.IsSealed(segments[len(segments)-1]) {
			w.SealActive()
			sealed, segments = true, cleanable(r, time.Now().UnixMilli())
		}
		for i, s := range segments {
			if !w.IsSealed(s) {
				segments = segments[:i]
				break
			}
		}
		err := a.compact(a.node.ctx, w, r, segments)
		if damage, ok := errors.AsType[*storage.DamageError](err); ok {
			r.ReportDamage(damage)
		} else if !errors.Is(err, storage.ErrTrimmed) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// cleanable returns the segments that a pass may rewrite, if a pass is due.
func cleanable(r *Replica, now int64) []storage.Segment {
	topic, view, segments := r.Settings(), r.View(), r.Log.Segments()
	var clean, dirty int64
	due := false
	for i, s := range segments {
		// As in Kafka, the newest segment is spared until it is old enough to end.
		active := i == len(segments)-1 && now-s.Created <= min(topic.SegmentMillis, topic.MaxCompactionLagMillis)
		if active || s.End > view.Stable || topic.MinCompactionLagMillis > 0 && now-s.MaxTimestamp < topic.MinCompactionLagMillis {
			segments = segments[:i]
			break
		}
		if s.CleanTo >= s.End {
			clean += s.Bytes
		} else {
			dirty += s.Bytes
			due = due || now-s.Created > topic.MaxCompactionLagMillis
		}
		due = due || s.Revisit != 0 && s.Revisit <= now && s.End <= view.Everywhere
	}
	if due || dirty > 0 && float64(dirty) >= topic.MinCleanableRatio*float64(clean+dirty) {
		return segments
	}
	return nil
}

func (a *cleanerActor) compact(ctx context.Context, w *storage.Rewriter, r *Replica, segments []storage.Segment) error {
	if len(segments) == 0 {
		return nil
	}
	pass, err := a.beginPass(ctx, r)
	if err != nil {
		return nil //nolint:nilerr // The replica is restarting or gone, which is not the cleaner's failure.
	}
	err = a.node.readLog(ctx, r.Log, pass.CleanTo, segments[len(segments)-1].End, pass.Learn)
	for _, run := range runsOf(r.Log, segments, pass.LearnedTo, r.Settings()) {
		if err != nil {
			break
		}
		needs := new(int64)
		run.Filter = pass.Filter
		run.Finish = func(s *storage.Segment) {
			s.CleanTo, s.Revisit, *needs = min(s.End, pass.LearnedTo), pass.TakeRevisit(), pass.NeedsEverywhere
		}
		// A replica that was added meanwhile may have read what a dropped tombstone deletes.
		run.Valid = func() bool { return r.View().Everywhere >= *needs }
		err = w.Copy(ctx, run)
	}
	return err
}

func (a *cleanerActor) beginPass(ctx context.Context, r *Replica) (*compaction.Pass, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	config, err := inspected(ctx, r, func(replica *partitions.Replica) compaction.Config {
		cleanTo := r.Log.CleanTo()
		replica.Compacted(cleanTo)
		return compaction.Config{View: replica.View(), Producers: replica.Ledger().Producers(), CleanTo: cleanTo}
	})
	config.Codecs, config.MemoryBytes = a.node.Codecs, a.node.Settings.CleanerBufferBytes
	config.Now, config.DeleteRetention = time.Now().UnixMilli(), r.Settings().DeleteRetentionMillis
	return compaction.NewPass(config), err
}

// runsOf groups the segments that begin below an offset, merging small ones.
func runsOf(log *storage.Log, segments []storage.Segment, below int64, topic *settings.Topic) (runs []storage.Run) {
	for _, s := range segments {
		if s.Base >= below {
			break
		}
		// Merging would keep old records for as long as the newest beside them.
		if last := len(runs) - 1; last >= 0 && runs[last].Fits(s, int64(topic.SegmentBytes)) &&
			(!topic.Delete || s.MaxTimestamp-runs[last].Segments[0].MaxTimestamp <= topic.SegmentMillis) {
			runs[last].Segments = append(runs[last].Segments, s)
		} else {
			runs = append(runs, storage.Run{Log: log, Segments: []storage.Segment{s}})
		}
	}
	return runs
}

// readLog passes batches to visit until it returns false. It copies them out a
// chunk at a time, so visit may be slow.
func (n *Node) readLog(ctx context.Context, log *storage.Log, from, end int64, visit func(batch.Batch) (bool, error)) error {
	chunk := n.Buffers.Get(0)
	defer chunk.Release()
	for from < end {
		chunk.B = chunk.B[:0]
		next, err := log.Read(chunk, from, end, catchUpBytes, true)
		if err := errors.Join(err, ctx.Err()); err != nil || next == from {
			return err
		}
		for b := range batch.All(chunk.B) {
			if more, err := visit(b); !more || err != nil {
				return err
			}
		}
		from = next
	}
	return nil
}
