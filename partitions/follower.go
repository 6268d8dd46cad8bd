package partitions

import (
	"time"

	"github.com/troupe-broker/troupe/internal/batch"
)

// follower is a replica's state under one leader epoch.
type follower struct {
	heard bool
	// verified offsets are known to equal the leader's. Beyond them may lie a
	// tail from an earlier leader, which must count for nothing.
	verified int64
	leader   Marks
	// repair is set if the log is damaged and may be cut back: the controller does
	// not count on it, and no Ack of this epoch vouches for what will go.
	repair bool
}

// Replicate takes a leader's message. If that yields a Cut, call it again with
// the same message after Reloaded. The replica keeps the batches until written.
func (r *Replica) Replicate(now time.Time, a *Append, out *Effects) {
	if r.follower == nil || a.Epoch != r.assignment.LeaderEpoch {
		return // If the leader is ahead of our assignment, it will try again.
	}
	l := r.ledger
	repair := r.follower.repair && l.damagedFrom != noOffset
	if r.follower.repair = false; repair {
		r.continuous = false
		r.cut(l.damagedFrom, out) // The leader will send it all again.
		return
	}
	// A log that was restored or cut back may end before tombstones and markers
	// that the leader has since dropped. It would keep what they were to undo.
	r.cleanTo = max(r.cleanTo, a.CleanTo)
	if !r.continuous && !r.electable && r.marks.Start < l.end && l.end < a.CleanTo {
		r.cut(r.marks.Start, out)
		return
	}
	if a.Previous > l.end || l.epochs.At(a.Previous-1) != a.PreviousEpoch {
		r.disagree(a, out)
		return
	}
	agreed, epoch, appended := a.Previous, a.PreviousEpoch, false
	for b := range batch.All(a.Batches) {
		if r.conflicts(agreed, epoch, b) {
			r.cut(agreed, out)
			return
		}
		if b.End() > l.end {
			if !b.IsIntact() {
				break
			}
			l.Apply(b, now)
			out.Writes, appended = append(out.Writes, Write{Batch: b}), true
		}
		agreed, epoch = b.End(), b.LeaderEpoch()
	}
	if agreed >= a.EpochStart && agreed < l.end && l.epochs.At(agreed) != a.Epoch {
		r.cut(agreed, out)
		return
	}
	f := r.follower
	r.continuous = true
	f.heard, f.verified, f.leader = true, max(f.verified, agreed), a.Marks
	if appended {
		r.adoptMarks(out) // Stored will acknowledge.
	} else {
		r.acknowledge(out)
	}
}

// conflicts reports whether the log, which agrees with the leader's up to an
// offset written in the given epoch, differs from it by the end of b. Length
// alone is no conflict: the Append may be a late one.
func (r *Replica) conflicts(agreed int64, epoch int32, b batch.Batch) bool {
	l := r.ledger
	if agreed >= l.end {
		return false
	}
	// Compaction leaves holes, but never removes the first batch of an epoch.
	if hole := min(b.BaseOffset(), l.end); hole > agreed && l.epochs.At(hole-1) != epoch {
		return true
	}
	return b.BaseOffset() < l.end && (b.End() > l.end || l.epochs.At(b.LastOffset()) != b.LeaderEpoch())
}

func (r *Replica) disagree(a *Append, out *Effects) {
	if a.Origin != nil {
		r.follower.verified = 0
		out.Cut = &Cut{a.Previous, a.Origin}
		return
	}
	epoch, end := r.ledger.epochs.EndOf(a.PreviousEpoch, r.ledger.end)
	if epoch == a.PreviousEpoch && end >= a.Previous { // That epoch begins later here.
		epoch, end = r.ledger.epochs.EndOf(epoch-1, r.ledger.end)
	}
	ack := r.ack()
	ack.Refused, ack.Attempt, ack.HintEpoch, ack.HintEnd = true, a.Attempt, epoch, min(end, a.Previous-1)
	out.Acks = append(out.Acks, ack)
}

func (r *Replica) cut(end int64, out *Effects) {
	r.follower.verified = min(r.follower.verified, end)
	if out.Cut = (&Cut{End: end}); end <= r.marks.Start && r.marks.Start > 0 {
		out.Cut.Origin = r.ledger.before(end).Encode()
	}
}

func (r *Replica) adoptMarks(out *Effects) {
	f := r.follower
	if committed := min(f.leader.HighWatermark, f.verified, r.durable); committed > r.marks.HighWatermark {
		r.commit(committed)
	}
	r.marks.Everywhere = min(f.leader.Everywhere, r.marks.HighWatermark)
	r.Trim(f.leader.Start, out)
}

func (r *Replica) acknowledge(out *Effects) {
	r.adoptMarks(out)
	out.Acks = append(out.Acks, r.ack())
}

func (r *Replica) ack() Return {
	return Return{r.assignment.Leader, Ack{
		Follower:    r.self.Node,
		BrokerEpoch: r.self.BrokerEpoch,
		Epoch:       r.assignment.LeaderEpoch,
		Verified:    r.follower.verified,
		Durable:     min(r.follower.verified, r.durable),
		Marks:       r.marks,
	}}
}
