package partitions

import (
	"slices"
	"time"
)

// regroup brings a leader's followers in line with the assignment.
func (r *Replica) regroup(now time.Time, out *Effects) {
	var peers []*peer
	for _, m := range r.assignment.Members {
		if m.Node == r.self.Node {
			continue
		}
		p := r.peer(m.Node)
		// What a follower said before it restarted or left the ISR no longer counts.
		if p == nil || p.BrokerEpoch != m.BrokerEpoch || p.Live != m.Live || p.InSync && !m.InSync {
			p = &peer{Member: m, next: r.ledger.end}
			r.probe(p, out)
		}
		p.Member, p.joining = m, p.joining && !m.InSync
		peers = append(peers, p)
	}
	r.leader.peers = peers
	r.advance(now, out)
}

func (r *Replica) enoughInSync() bool {
	inSync := 1
	for _, p := range r.leader.peers {
		if p.InSync {
			inSync++
		}
	}
	return inSync >= r.assignment.MinISR
}

// reviseISR asks the controller to change the in-sync replicas, if they should.
// Until it answers, the high watermark waits for both the old and the new ones.
func (r *Replica) reviseISR(now time.Time, out *Effects) {
	if r.proposal != nil || !slices.ContainsFunc(r.leader.peers, func(p *peer) bool { return r.deservesISR(now, p) != p.InSync }) {
		return
	}
	isr := []Incarnation{r.self}
	for _, p := range r.leader.peers {
		if r.deservesISR(now, p) {
			isr = append(isr, p.Incarnation)
		}
	}
	r.propose(now, Proposal{Kind: ChangeISR, Version: r.assignment.Version, ISR: isr}, out)
}

func (r *Replica) deservesISR(now time.Time, p *peer) bool {
	if p.InSync {
		return !r.lags(now, p)
	}
	// A new leader's high watermark may be behind what was committed, but the
	// start of its epoch is not.
	return p.Live && p.matched && p.durable >= max(r.marks.HighWatermark, r.leader.epochStart) && p.joining
}

func (r *Replica) lags(now time.Time, p *peer) bool {
	return !p.goalSetAt.IsZero() && now.Sub(p.goalSetAt) > r.config.MaxLag
}

func (r *Replica) proposes(p *peer) bool {
	return r.proposal != nil && slices.ContainsFunc(r.proposal.ISR, func(member Incarnation) bool { return member.Node == p.Node })
}
