package partitions

import (
	"slices"
	"time"

	"github.com/troupe-broker/troupe/internal/batch"
)

// windowBytes is how much may be on its way to one follower, unacknowledged.
const windowBytes = 8 << 20

// peer is what a leader knows of one follower.
//
// It begins unmatched: the leader probes backwards, by epoch, for the last
// offset on which their logs agree. From there it streams. New batches are
// pushed as they come, and older ones are read from storage.
type peer struct {
	Member
	matched bool
	attempt int32
	// next is the first offset not yet sent; durable is the first not yet safe.
	next, durable int64
	marks         Marks // As it last reported them.

	inFlight      []flight
	inFlightBytes int
	reading       bool // A Read is under way.

	// silentTicks counts Ticks since its last Ack.
	silentTicks int
	// goal is where the log ended at goalSetAt. Reaching it proves that the
	// follower trails by no more than the time since.
	goal      int64
	goalSetAt time.Time
	// joining holds the high watermark for a follower that has nearly caught up.
	// Under steady load it would otherwise always be one round trip short.
	joining bool
}

type flight struct {
	end   int64
	bytes int
}

// Acked takes a follower's message.
func (r *Replica) Acked(now time.Time, ack *Ack, out *Effects) {
	p := r.peer(ack.Follower)
	if p == nil || ack.Epoch != r.assignment.LeaderEpoch || ack.BrokerEpoch != p.BrokerEpoch {
		return // Late mail from an earlier reign, or from a broker's earlier run.
	}
	if ack.Refused {
		r.rewind(p, ack, out)
		return
	}
	p.silentTicks, p.marks = 0, ack.Marks
	p.durable = max(p.durable, ack.Durable)
	if !p.matched || ack.Verified > p.next {
		p.matched, p.next = true, ack.Verified
	}
	landed := 0
	for ; landed < len(p.inFlight) && p.inFlight[landed].end <= p.durable; landed++ {
		p.inFlightBytes -= p.inFlight[landed].bytes
	}
	p.inFlight = slices.Delete(p.inFlight, 0, landed)
	if p.durable >= p.goal {
		p.goalSetAt = time.Time{}
	}
	p.joining = !p.InSync && p.Live && !r.lags(now, p) && (p.joining || p.next == r.ledger.end)
	r.feed(p, out)
	r.advance(now, out)
}

// rewind looks further back for agreement with a follower that refused.
func (r *Replica) rewind(p *peer, ack *Ack, out *Effects) {
	if ack.Attempt != p.attempt {
		return // It answers something sent before the last rewind.
	}
	_, end := r.ledger.epochs.EndOf(ack.HintEpoch, r.ledger.end)
	p.unmatch(max(min(end, ack.HintEnd), r.marks.Start))
	p.durable = min(p.durable, p.next)
	r.probe(p, out)
}

func (p *peer) unmatch(next int64) {
	p.matched, p.joining, p.next, p.attempt = false, false, next, p.attempt+1
	p.inFlight, p.inFlightBytes = nil, 0
}

// feed sends a follower what it lacks, as far as its window allows.
func (r *Replica) feed(p *peer, out *Effects) {
	l := r.leader
	for p.Live && p.matched && p.next < r.ledger.end && p.inFlightBytes < windowBytes {
		switch {
		case p.next < r.marks.Start:
			p.unmatch(r.marks.Start)
			r.probe(p, out)
		case len(l.unwritten) > 0 && p.next >= l.unwritten[0].BaseOffset():
			b := l.unwritten[l.firstUnwrittenAfter(p.next)]
			r.push(p, b, b.End(), out)
		case !p.reading && p.next < r.written:
			p.reading = true
			out.Reads = append(out.Reads, Read{p.Node, r.assignment.LeaderEpoch, p.next, r.written, p.Adding && !p.InSync})
		default:
			return
		}
	}
}

// Loaded delivers the batches for a Read, or none if it failed.
func (r *Replica) Loaded(read Read, batches []byte, out *Effects) {
	p := r.peer(read.Follower)
	if p == nil || read.Epoch != r.assignment.LeaderEpoch {
		return
	}
	if p.reading = false; len(batches) == 0 {
		return // The next Tick's probe starts it again.
	}
	if p.matched && p.next == read.From {
		var last batch.Batch
		for last = range batch.All(batches) {
			continue
		}
		r.push(p, batches, last.End(), out)
	}
	r.feed(p, out)
}

func (r *Replica) push(p *peer, batches []byte, end int64, out *Effects) {
	a := r.appendFor(p)
	a.Batches = batches
	out.Appends = append(out.Appends, a)
	p.next = end
	p.inFlight = append(p.inFlight, flight{end, len(batches)})
	p.inFlightBytes += len(batches)
}

// probe sends the marks and no batches. The answer shows whether anything was lost.
func (r *Replica) probe(p *peer, out *Effects) {
	if !p.Live {
		return
	}
	a := r.appendFor(p)
	if !p.matched && p.next <= r.marks.Start && p.next > 0 {
		a.Origin = r.ledger.before(p.next).Encode()
	}
	out.Appends = append(out.Appends, a)
}

func (r *Replica) appendFor(p *peer) Push {
	return Push{p.Node, Append{
		Leader:        r.self.Node,
		Epoch:         r.assignment.LeaderEpoch,
		EpochStart:    r.leader.epochStart,
		Previous:      p.next,
		PreviousEpoch: r.ledger.epochs.At(p.next - 1),
		Marks:         r.marks,
		Attempt:       p.attempt,
		CleanTo:       r.cleanTo,
	}}
}

// Congested reports that an Append for a follower was dropped for want of room.
// The follower goes back to being fed from storage, at the link's own pace.
func (r *Replica) Congested(follower int32, dropped *Append, out *Effects) {
	if p := r.peer(follower); p != nil && p.matched && dropped.Epoch == r.assignment.LeaderEpoch {
		p.unmatch(min(p.next, dropped.Previous))
		r.probe(p, out)
	}
}

// needsAttention reports whether a follower that could be level is not.
func (r *Replica) needsAttention(p *peer) bool {
	level := p.matched && p.InSync && p.durable == r.ledger.end &&
		p.marks.Start >= r.marks.Start && p.marks.HighWatermark >= r.marks.HighWatermark && p.marks.Everywhere == r.marks.Everywhere
	return p.Live && !level
}

func (r *Replica) leaderTick(now time.Time, out *Effects) {
	for _, p := range r.leader.peers {
		if !r.needsAttention(p) {
			continue
		}
		if p.goalSetAt.IsZero() && (!p.matched || p.durable < r.ledger.end) {
			p.goal, p.goalSetAt = r.ledger.end, now
		}
		// One tick of silence may be a pause between batches; back off after that.
		if p.silentTicks++; p.silentTicks > 1 || len(p.inFlight) == 0 {
			p.joining = p.joining && p.silentTicks <= 2
			if p.silentTicks < 5 || p.silentTicks%5 == 0 {
				r.probe(p, out)
			}
		}
	}
	r.advance(now, out)
}

func (r *Replica) peer(node int32) *peer {
	if r.leader != nil {
		for _, p := range r.leader.peers {
			if p.Node == node {
				return p
			}
		}
	}
	return nil
}

// ReplicaEnd is how much of the log one replica has made durable.
type ReplicaEnd struct {
	Node int32
	End  int64
}

// FollowerEnds lists what a leader knows of its followers' logs.
func (r *Replica) FollowerEnds() (ends []ReplicaEnd) {
	if r.leader != nil {
		for _, p := range r.leader.peers {
			ends = append(ends, ReplicaEnd{p.Node, p.durable})
		}
	}
	return ends
}
