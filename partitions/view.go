package partitions

import (
	"github.com/twmb/franz-go/pkg/kerr"
)

// View is what readers need of a replica. It never changes, so they use it
// without going through the replica's mailbox.
type View struct {
	Marks
	// Stable is the first offset that a read_committed reader may not see.
	Stable int64
	End    int64

	Leading     bool
	LeaderEpoch int32
	epochStart  int64

	Epochs  Epochs
	Aborted Aborted
}

// View returns the replica's present state.
func (r *Replica) View() View {
	v := View{
		Marks:       r.marks,
		Stable:      max(r.stable, r.marks.Start),
		End:         r.ledger.end,
		LeaderEpoch: r.assignment.LeaderEpoch,
		Epochs:      r.ledger.epochs,
		Aborted:     r.ledger.aborted,
	}
	if r.leader != nil {
		v.Leading, v.epochStart = true, r.leader.epochStart
	}
	return v
}

// CheckEpoch compares the leader epoch that a client believes in. A client that
// sends NoEpoch skips the check.
func (v *View) CheckEpoch(epoch int32) error {
	switch {
	case epoch <= NoEpoch || epoch == v.LeaderEpoch:
		return nil
	case epoch < v.LeaderEpoch:
		return kerr.FencedLeaderEpoch
	default:
		return kerr.UnknownLeaderEpoch
	}
}

// Readable is the first offset that a consumer may not see.
func (v *View) Readable(readCommitted bool) int64 {
	if readCommitted {
		return v.Stable
	}
	return v.HighWatermark
}

// Settled reports whether the leader knows all that its predecessor committed.
// Until then its high watermark may be lower than one that clients have seen.
func (v *View) Settled() bool { return v.Leading && v.HighWatermark >= v.epochStart }

// EpochAt is the leader epoch of an offset, counting the present epoch from its
// start even if nothing has been written in it.
func (v *View) EpochAt(offset int64) int32 {
	if v.Leading && offset >= v.epochStart {
		return v.LeaderEpoch
	}
	return v.Epochs.At(offset)
}

// EndOfEpoch tells a consumer that last read in the given epoch where that
// epoch's records end in the leader's log. Both results are -1 if it is unknown.
func (v *View) EndOfEpoch(epoch int32) (found int32, end int64) {
	switch {
	case epoch == NoEpoch || epoch > v.LeaderEpoch:
		return NoEpoch, noOffset
	case epoch == v.LeaderEpoch:
		return epoch, v.End
	}
	if found, end = v.Epochs.EndOf(epoch, v.End); found == NoEpoch {
		found = epoch
	}
	return found, max(end, v.Start)
}
