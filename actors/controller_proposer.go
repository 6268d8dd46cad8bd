package actors

import (
	"encoding/json"
	"math/rand/v2"

	"github.com/troupe-broker/troupe/partitions/controller"
)

const (
	// maxBatchCommands keeps a log entry small, unless one caller has more.
	maxBatchCommands = 500
	// maxQueuedProposals bounds what piles up while there is no majority.
	maxQueuedProposals = controller.MaxClusterPartitions
)

// proposal asks the controller to apply commands, in order and together.
type proposal struct {
	commands  []controller.Command
	abandoned <-chan struct{}
	done      chan outcome // Buffered, or nil if nobody waits.
}

// outcome has no results if it is not known what became of the commands.
type outcome struct {
	results []controller.Result
	index   uint64
}

func (p *proposal) finish(o outcome) {
	if p.done != nil {
		p.done <- o
	}
}

// proposer gets a node's proposals applied exactly once, though Raft may drop
// them. It keeps one numbered batch under way, and repeats it until it is applied.
type proposer struct {
	node   int32
	id     controller.BatchID
	queued []*proposal

	sent      []*proposal
	entry     []byte
	waitTicks int // Until the entry is sent again.
}

func newProposer(node int32) proposer {
	return proposer{node: node, id: controller.BatchID{Session: rand.Uint64()}}
}

func (p *proposer) add(proposal *proposal) {
	if len(p.queued) >= maxQueuedProposals {
		proposal.finish(outcome{})
		return
	}
	p.queued = append(p.queued, proposal)
}

func (p *proposer) tick()   { p.waitTicks-- }
func (p *proposer) resend() { p.waitTicks = 0 }

// due returns the log entry to propose now, if any.
func (p *proposer) due(b *backlog) []byte {
	if p.entry == nil {
		p.gather(b)
	}
	if p.entry == nil || p.waitTicks > 0 {
		return nil
	}
	p.waitTicks = electionTicks
	return p.entry
}

func (p *proposer) gather(b *backlog) {
	var commands []controller.Command
	for ; len(p.queued) > 0 && len(commands) < maxBatchCommands; p.queued = p.queued[1:] {
		next := p.queued[0]
		select {
		case <-next.abandoned:
		default:
			commands, p.sent = append(commands, next.commands...), append(p.sent, next)
		}
	}
	// Nobody waits for the results of these, so they go last.
	if commands = append(commands, b.take(maxBatchCommands)...); len(commands) > 0 {
		p.entry, p.waitTicks = p.encode(commands), 0
	}
}

func (p *proposer) encode(commands []controller.Command) []byte {
	p.id.Sequence++
	entry, err := json.Marshal(controller.Batch{Node: p.node, BatchID: p.id, Commands: commands})
	must(err)
	return entry
}

// applied is told of every batch that takes effect, which may be nil.
func (p *proposer) applied(b *controller.Batch, o outcome) {
	if b == nil || b.Node != p.node || b.BatchID != p.id {
		return
	}
	for _, proposal := range p.sent {
		proposal.finish(outcome{o.results[:len(proposal.commands)], o.index})
		o.results = o.results[len(proposal.commands):]
	}
	p.sent, p.entry = nil, nil
}

// restored gives up on the batch under way if a snapshot has swallowed its results.
func (p *proposer) restored(image *controller.Image) {
	if image.HasApplied(p.node, p.id) {
		p.giveUp(p.sent)
		p.sent, p.entry = nil, nil
	}
}

func (p *proposer) abandon() {
	p.giveUp(p.sent)
	p.giveUp(p.queued)
}

func (*proposer) giveUp(proposals []*proposal) {
	for _, proposal := range proposals {
		proposal.finish(outcome{})
	}
}
