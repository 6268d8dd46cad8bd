package actors

import (
	"context"
	"sync"

	"github.com/troupe-broker/troupe/partitions/controller"
)

const producerIDBlock = 1000

// producerIDs is the block of ids that the controller has reserved for this node.
type producerIDs struct {
	reserving sync.Mutex

	mu        sync.Mutex
	next, end int64
}

// NextProducerID returns an id that was never given out before.
func (n *Node) NextProducerID(ctx context.Context) (int64, error) {
	for {
		if id, ok := n.ids.take(); ok {
			return id, nil
		}
		if err := n.StockProducerIDs(ctx); err != nil {
			return 0, err
		}
	}
}

// StockProducerIDs sees to it that ids are at hand, for coordinators, which
// cannot wait for them.
func (n *Node) StockProducerIDs(ctx context.Context) error {
	n.ids.reserving.Lock()
	defer n.ids.reserving.Unlock()
	n.ids.mu.Lock()
	stocked := n.ids.next < n.ids.end
	n.ids.mu.Unlock()
	if stocked {
		return nil
	}
	o, err := n.propose(ctx, controller.Command{ReserveProducerIDs: &controller.ReserveProducerIDs{Count: producerIDBlock}})
	if err != nil {
		return err
	}
	n.ids.mu.Lock()
	defer n.ids.mu.Unlock()
	n.ids.next = o.results[0].FirstProducerID
	n.ids.end = n.ids.next + producerIDBlock
	return nil
}

// producerIDAtHand does not wait. If it has no id, it sends for more.
func (n *Node) producerIDAtHand() (int64, bool) {
	id, ok := n.ids.take()
	if !ok {
		n.background(func() {
			ctx, cancel := context.WithTimeout(n.ctx, callTimeout)
			defer cancel()
			_ = n.StockProducerIDs(ctx) // The coordinator will ask again.
		})
	}
	return id, ok
}

func (p *producerIDs) take() (int64, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == p.end {
		return 0, false
	}
	p.next++
	return p.next - 1, true
}
