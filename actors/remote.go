package actors

import (
	"strconv"
	"strings"

	"github.com/asynkron/protoactor-go/actor"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/troupe-broker/troupe/actors/mesh"
)

const addressPrefix = "troupe-node-"

// peer is another node. Its PID takes messages for any of its actors, and the
// message itself says which one it is for.
type peer struct {
	node *Node
	id   int32
	pid  *actor.PID
	// turns admits the reads that feed its lagging replicas.
	turns chan struct{}
}

func (n *Node) peer(id int32) *peer {
	known, ok := n.peers.Load(id)
	if !ok {
		pid := actor.NewPID(addressPrefix+strconv.Itoa(int(id)), "node")
		known, _ = n.peers.LoadOrStore(id, &peer{node: n, id: id, pid: pid, turns: make(chan struct{}, 2)})
	}
	return known.(*peer)
}

// resolve is protoactor's hook for PIDs on other nodes.
func (n *Node) resolve(pid *actor.PID) (actor.Process, bool) {
	text, ours := strings.CutPrefix(pid.Address, addressPrefix)
	id, err := strconv.ParseInt(text, 10, 32)
	if !ours || err != nil || n.mesh == nil {
		return nil, false
	}
	return n.peer(int32(id)), true
}

// SendUserMessage implements actor.Process. It encodes on the sender's stack,
// so batches need outlive nothing but the call, and it never blocks.
func (p *peer) SendUserMessage(_ *actor.PID, message any) {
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
		case *replicate:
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
