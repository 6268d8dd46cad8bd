package actors

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

const noNode int32 = -1

// metadata is the controller's state as the rest of the node sees it.
type metadata struct {
	// applied is the newest image. Current follows once the replicas have it.
	applied atomic.Pointer[controller.Image]
	current atomic.Pointer[publishedImage]
	leader  atomic.Int32
	quorum  atomic.Pointer[Quorum]
}

type publishedImage struct {
	image    *controller.Image
	replaced chan struct{}
}

func (m *metadata) publish(image *controller.Image) {
	if old := m.current.Swap(&publishedImage{image, make(chan struct{})}); old != nil {
		close(old.replaced)
	}
}

// Image is the cluster's metadata. Every local replica that it names exists.
func (n *Node) Image() *controller.Image { return n.metadata.current.Load().image }

// ControllerID is the node that leads the controller, or -1 if none is known.
func (n *Node) ControllerID() int32 { return n.metadata.leader.Load() }

func (n *Node) awaitImage(ctx context.Context, wanted func(*controller.Image) bool) error {
	for {
		current := n.metadata.current.Load()
		if wanted(current.image) {
			return nil
		}
		select {
		case <-current.replaced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (n *Node) awaitIndex(ctx context.Context, index uint64) error {
	return n.awaitImage(ctx, func(m *controller.Image) bool { return m.Index >= index })
}

// propose returns once the commands have been applied on this node. After an
// error they may or may not be.
func (n *Node) propose(ctx context.Context, commands ...controller.Command) (outcome, error) {
	p := &proposal{commands: commands, abandoned: ctx.Done(), done: make(chan outcome, 1)}
	n.send(n.controller.Load(), p)
	select {
	case o := <-p.done:
		if o.results == nil {
			return o, fault.New(kerr.RequestTimedOut, "the controller lost track of the request, which may have taken effect")
		}
		return o, n.awaitIndex(ctx, o.index)
	case <-ctx.Done():
		return outcome{}, fault.New(kerr.RequestTimedOut, "the controller did not answer in time; a majority of its voters must be up")
	}
}

// Administer changes the metadata, and waits until the other nodes know too, so
// that a client sees its own change wherever it asks next. There is a Result
// for each command.
func (n *Node) Administer(ctx context.Context, commands ...controller.Command) ([]controller.Result, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	o, err := n.propose(ctx, commands...)
	if err != nil {
		return nil, err
	}
	// A node that is slow to answer is about to be fenced, and must not hold us up.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var peers sync.WaitGroup
	for id, b := range n.Image().Brokers {
		if id != n.ID && !b.Fenced {
			peers.Go(func() { _, _ = n.call(ctx, id, awaitIndexCall, encodeIndex(o.index)) })
		}
	}
	peers.Wait()
	return o.results, nil
}

// tell proposes a command whose sender learns the outcome from the metadata.
func (n *Node) tell(command controller.Command) {
	n.send(n.controller.Load(), &proposal{commands: []controller.Command{command}})
}
