package actors

import (
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/troupe-broker/troupe/actors/mesh"
)

// peer is another node. Its PID takes messages for any of its actors, and the
// message itself says which one it is for.
type peer struct {
	node *Node
	id   int32
	pid  *actor.PID
	// turns admits the reads that feed its lagging replicas.
	turns chan struct{}
}

// peer registers a process that stands for the other node. An address resolver
// cannot do that job: one can be neither added to a running system nor removed.
func (n *Node) peer(id int32) *peer {
	if known, ok := n.peers.Load(id); ok {
		return known.(*peer)
	}
	p, registry := &peer{node: n, id: id, turns: make(chan struct{}, 2)}, n.System.ProcessRegistry
	p.pid, _ = registry.Add(p, fmt.Sprintf("troupe-%d-to-%d%s", n.ID, id, registry.NextID()))
	known, raced := n.peers.LoadOrStore(id, p)
	if raced {
		registry.Remove(p.pid)
	}
	return known.(*peer)
}

func (n *Node) forgetPeers() {
	for _, p := range n.peers.Range {
		n.System.ProcessRegistry.Remove(p.(*peer).pid)
	}
}

// SendUserMessage implements actor.Process.
func (p *peer) SendUserMessage(_ *actor.PID, message any) { p.send(message) }

// send encodes on the sender's stack, so batches need outlive nothing but the
// call. It never blocks.
func (p *peer) send(message any) {
	if p.node.mesh == nil {
		return
	}
	lane, size := mesh.Control, 128
	switch m := message.(type) {
	case *replicate:
		lane, size = mesh.Bulk, size+len(m.Batches)+len(m.Origin)
	case *acknowledge:
		lane = mesh.Bulk
	case *raftpb.Message:
		if m.GetType() == raftpb.MsgSnap {
			lane, size = mesh.Bulk, size+len(m.GetSnapshot().GetData())
		}
	}
	sent := p.node.mesh.Send(lane, p.id, size, func(dst []byte) []byte { return encodeMessage(dst, message) })
	if m, ok := message.(*replicate); ok && !sent && len(m.Batches) > 0 {
		dropped := m.Append
		dropped.Batches = nil
		p.node.Replica(m.partition).offer(&congested{p.id, dropped})
	}
}

// SendSystemMessage implements actor.Process. Supervision stops at the node's edge.
func (*peer) SendSystemMessage(*actor.PID, any) {}

// Stop implements actor.Process.
func (*peer) Stop(*actor.PID) {}

// receive delivers a bundle from another node.
func (n *Node) receive(lane mesh.Lane, from int32, bundle []byte) {
	if lane == mesh.Bulk {
		n.Store.WaitForRoom() // This holds back the leaders, through the link's window.
	}
	for len(bundle) > 0 {
		message, rest, err := decodeMessage(bundle)
		if bundle = rest; err != nil {
			n.Logger.Warn("dropped a malformed message", "from", from, "error", err)
			return
		}
		switch m := message.(type) {
		case nil: // To its sender it is one more lost message.
		case *replicate:
			if n.Tracer != nil {
				m.received = time.Now()
			}
			n.Replica(m.partition).offer(m)
		case *acknowledge:
			n.Replica(m.partition).offer(m)
		case *call:
			n.background(func() { n.serve(from, m) })
		case *reply:
			n.calls.finish(m)
		default:
			n.send(n.controller.Load(), m)
		}
	}
}
