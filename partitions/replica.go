// Package partitions is the state machine of one partition replica: offsets,
// producers, transactions, the high watermark and the in-sync replicas.
//
// It is deterministic. Inputs and the time come in as method calls, and what
// must be done goes out as Effects; there is no disk, socket, lock or goroutine.
package partitions

import (
	"slices"
	"time"
)

// TickInterval is how often a Replica that is not Quiet wants a Tick.
const TickInterval = 200 * time.Millisecond

// NoLeader is the leader of a partition that has none.
const NoLeader int32 = -1

// Config is what a Replica knows of its node.
type Config struct {
	Node int32
	// MaxLag is how long a follower may trail before it leaves the ISR.
	MaxLag time.Duration
	// SpentEpoch is the last epoch in which this replica may have led before its
	// actor restarted. Followers may hold batches that it pushed and then lost,
	// so it must not give out offsets in that epoch again.
	SpentEpoch int32
}

// Assignment is the controller's word on a partition.
type Assignment struct {
	Leader      int32
	LeaderEpoch int32
	// Version rises with every change to the partition.
	Version int32
	MinISR  int
	Members []Member
}

// Member is one replica of a partition.
type Member struct {
	Incarnation
	Live     bool // Its broker is not fenced.
	InSync   bool
	Eligible bool // It is not in sync, but can still be elected.
	Adding   bool // A reassignment is bringing it in.
}

// Replica is one copy of a partition.
type Replica struct {
	config     Config
	assignment Assignment
	self       Incarnation
	electable  bool
	ledger     *Ledger
	marks      Marks
	stable     int64 // The last stable offset.
	// The ledger's end is ahead of written, which is ahead of durable.
	written, durable int64

	// At most one of these is set.
	leader   *leader
	follower *follower

	// proposal is unanswered; any newer assignment answers it.
	proposal   *Proposal
	proposedAt time.Time

	// cleanTo is how far compaction has got, here or on a leader that fed this log.
	cleanTo int64
	// continuous is set once a leader has heard how far this log reaches, and so
	// keeps all that it still needs.
	continuous bool

	checks uint64 // How many have been asked for.
}

// NewReplica returns a replica whose log is durable from start to the ledger's
// end. It does nothing until it is assigned.
func NewReplica(config Config, ledger *Ledger, start int64) *Replica {
	r := &Replica{config: config, assignment: Assignment{Leader: NoLeader, LeaderEpoch: NoEpoch, Version: -1}}
	r.Reloaded(ledger, start)
	return r
}

// Reloaded gives the replica the state of its log after a Cut.
func (r *Replica) Reloaded(ledger *Ledger, start int64) {
	r.ledger, r.written, r.durable = ledger, ledger.end, ledger.end
	r.marks.Start = start
	r.marks.Everywhere = min(r.marks.Everywhere, ledger.end)
	r.commit(min(max(r.marks.HighWatermark, ledger.committed, start), ledger.end))
}

func (r *Replica) commit(highWatermark int64) {
	r.marks.HighWatermark, r.ledger.committed = highWatermark, highWatermark
	r.stable = r.ledger.settle(highWatermark)
}

// Assign tells the replica its role. Assignments must come in order.
func (r *Replica) Assign(now time.Time, a Assignment, out *Effects) {
	newEpoch, first := a.LeaderEpoch != r.assignment.LeaderEpoch, r.assignment.LeaderEpoch == NoEpoch
	if newEpoch || a.Version != r.assignment.Version && r.proposal != nil && r.proposal.Kind == ChangeISR {
		r.proposal = nil
	}
	r.assignment = a
	for _, m := range a.Members {
		if m.Node == r.config.Node {
			r.self, r.electable = m.Incarnation, m.InSync || m.Eligible
		}
	}
	if newEpoch {
		r.changeRole(now, out)
	}
	if newEpoch && !first && r.follower != nil { // An earlier instance may have acknowledged in the first.
		r.follower.repair = r.ledger.damagedFrom != noOffset && !r.electable
	}
	if r.leader != nil {
		r.regroup(now, out)
	}
	r.reportDamage(out)
}

// Damaged reports that the log cannot be read at an offset. If another replica
// can take over, this one leaves the ISR, and is then cut back and fed again.
// Otherwise it goes on serving the rest, and deletes nothing.
func (r *Replica) Damaged(offset int64, out *Effects) {
	if offset >= r.marks.Start && offset < r.ledger.end {
		r.ledger.NoteDamage(offset)
		r.reportDamage(out)
	}
}

func (r *Replica) reportDamage(out *Effects) {
	countedOn := r.electable || r.follower != nil && !r.follower.repair
	if r.ledger.damagedFrom != noOffset && countedOn && len(r.assignment.Members) > 1 {
		out.Proposals = append(out.Proposals, Proposal{Kind: ReportDamage, From: r.self, LeaderEpoch: r.assignment.LeaderEpoch})
	}
}

func (r *Replica) changeRole(now time.Time, out *Effects) {
	r.Abdicate(out)
	r.follower = nil
	switch a := r.assignment; {
	case a.Leader == NoLeader:
		r.propose(now, Proposal{Kind: ReportEnd, LastEpoch: r.ledger.epochs.At(r.durable - 1), End: r.durable}, out)
	case a.Leader != r.self.Node:
		r.follower = new(follower)
	case a.LeaderEpoch <= r.config.SpentEpoch:
		r.propose(now, Proposal{Kind: RenewEpoch}, out)
	default:
		r.leader = &leader{epochStart: r.ledger.end}
	}
}

// Stored reports how far the Writes have got.
func (r *Replica) Stored(now time.Time, written, durable int64, out *Effects) {
	moreDurable := durable > r.durable
	r.written, r.durable = written, durable
	if r.leader != nil {
		r.leaderStored(now, out)
	} else if r.follower != nil && r.follower.heard && moreDurable {
		r.acknowledge(out)
	}
}

// Quiet reports whether nothing is under way. A quiet replica needs no Tick and
// sends nothing, so idle partitions are free.
func (r *Replica) Quiet() bool {
	return r.proposal == nil && (r.leader == nil || !slices.ContainsFunc(r.leader.peers, r.needsAttention))
}

// Tick repeats what may have been lost, and notices followers that lag.
func (r *Replica) Tick(now time.Time, out *Effects) {
	const repeatProposalAfter = 3 * time.Second
	if r.proposal != nil && now.Sub(r.proposedAt) >= repeatProposalAfter {
		r.propose(now, *r.proposal, out)
	}
	if r.leader != nil {
		r.leaderTick(now, out)
	}
}

func (r *Replica) propose(now time.Time, p Proposal, out *Effects) {
	p.From, p.LeaderEpoch = r.self, r.assignment.LeaderEpoch
	r.proposal, r.proposedAt = &p, now
	out.Proposals = append(out.Proposals, p)
}

// ExpireProducers forgets producers that have not written since the given time.
func (r *Replica) ExpireProducers(idleSince time.Time) { r.ledger.forget(idleSince, r.marks.Start) }

// Compacted reports that no aborted record is left below an offset. Readers must
// stop being told of those transactions before their markers go too.
func (r *Replica) Compacted(below int64) {
	r.ledger.aborted, r.cleanTo = r.ledger.aborted.since(below), max(r.cleanTo, below)
}

// Ledger is the state to checkpoint. The caller must not change it.
func (r *Replica) Ledger() *Ledger { return r.ledger }
