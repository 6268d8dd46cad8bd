package actors

import (
	"sync"

	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// backlog holds replicas' proposals until the proposer has room for them. A replica
// repeats its proposal until it is answered, so in the controller's mailbox those
// of thousands of partitions would bury the votes and ticks that the answer needs.
type backlog struct {
	mu      sync.Mutex
	waiting []*controller.FromReplica
	held    map[proposalID]bool
}

// proposalID is the same for a proposal and its repeats.
type proposalID struct {
	controller.PartitionID
	kind                 partitions.ProposalKind
	from                 partitions.Incarnation
	leaderEpoch, version int32
}

func idOfProposal(p *controller.FromReplica) proposalID {
	return proposalID{p.PartitionID, p.Kind, p.From, p.LeaderEpoch, p.Version}
}

// backlogBegun wakes the controller, which otherwise looks at its next tick.
type backlogBegun struct{}

// relay passes on a replica's proposal, whose outcome shows in the metadata.
func (n *Node) relay(p *controller.FromReplica) {
	if n.backlog.add(p) {
		n.send(n.controller.Load(), backlogBegun{})
	}
}

// add drops a repeat of what is still waiting.
func (b *backlog) add(p *controller.FromReplica) (first bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.held[idOfProposal(p)] {
		return false
	} else if b.held == nil {
		b.held = make(map[proposalID]bool)
	}
	b.waiting, b.held[idOfProposal(p)] = append(b.waiting, p), true
	return len(b.waiting) == 1
}

// take removes the oldest, up to a limit.
func (b *backlog) take(limit int) (commands []controller.Command) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for ; len(b.waiting) > 0 && len(commands) < limit; b.waiting = b.waiting[1:] {
		commands = append(commands, controller.Command{FromReplica: b.waiting[0]})
		delete(b.held, idOfProposal(b.waiting[0]))
	}
	if len(b.waiting) == 0 {
		b.waiting, b.held = nil, nil
	}
	return commands
}
