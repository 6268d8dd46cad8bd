package actors

import (
	"slices"

	"go.etcd.io/raft/v3"

	"github.com/troupe-broker/troupe/partitions/controller"
)

// How many ticks of silence it takes to give a node up, given what else is known.
const (
	silenceWithRouteClosed = 3
	silenceWithGossipLost  = 15
)

// watch is what the controller knows of who is alive. Gossip and closed routes
// only shorten the silence that it puts up with; they never decide alone.
type watch struct {
	heard map[uint64]int64 // When each Raft member last spoke.
	// Followers do not talk to each other, so a new leader starts their silence
	// afresh. That of its predecessor counts on.
	leadingSince      int64
	leader, precursor uint64
	leaderlessTicks   int

	// verdicts proposes the leader's own commands. They are never repeated, so
	// they die with the term of a leader that was itself the one cut off.
	verdicts proposer
	fencedAt map[int32]int64

	pending  *proposal // This node's registration or unfencing.
	handOver chan struct{}
}

func newWatch() watch {
	return watch{heard: make(map[uint64]int64), fencedAt: make(map[int32]int64), verdicts: newProposer(noNode)}
}

func (w *watch) leaderChanged(now int64, leader, self uint64) {
	if leader == raft.None {
		return
	}
	w.precursor, w.leader, w.leaderlessTicks = w.leader, leader, 0
	if leader == self {
		w.leadingSince = now
	}
}

func (a *controllerActor) silence(member uint64) int64 {
	since := a.watch.heard[member]
	if member == a.id {
		return 0
	} else if a.leader == a.id && member != a.watch.precursor {
		since = max(since, a.watch.leadingSince)
	}
	return a.now - since
}

func (a *controllerActor) seemsDown(member uint64) bool {
	silence, mesh, node := a.silence(member), a.node.mesh, nodeOf(member)
	return silence >= ticksIn(a.node.Settings.SessionTimeout) ||
		silence >= silenceWithRouteClosed && (mesh == nil || !mesh.Connected(node)) ||
		silence >= silenceWithGossipLost && !mesh.Alive(node)
}

// watchBrokers is the leader's duty: it fences the dead, and now and then
// returns partitions to their preferred leaders.
func (a *controllerActor) watchBrokers() {
	var commands []controller.Command
	for id, b := range a.image.Brokers {
		last, tried := a.watch.fencedAt[id]
		if !b.Fenced && id != a.node.ID && (!tried || a.now-last > electionTicks) && a.seemsDown(raftID(b.DirectoryID, id)) {
			a.node.Logger.Warn("fencing a silent node", "fenced", id)
			a.watch.fencedAt[id] = a.now
			commands = append(commands, controller.Command{SetFenced: &controller.SetFenced{Node: id, Epoch: b.Epoch, Fenced: true}})
		}
	}
	if s := a.node.Settings; s.RebalanceLeaders && a.now%ticksIn(s.RebalanceInterval) == 0 {
		commands = append(commands, a.image.Rebalancing()...)
	}
	for chunk := range slices.Chunk(commands, maxBatchCommands) {
		_ = a.raft.Propose(a.watch.verdicts.encode(chunk)) // What still holds is found again.
	}
}

// watchLeader starts an election as soon as the leader is known to be gone,
// without waiting for Raft's timeout. Voters take turns, so as not to split the vote.
func (a *controllerActor) watchLeader() {
	if a.leader != raft.None {
		if !a.seemsDown(a.leader) {
			return
		}
		must(a.raft.ForgetLeader())
	}
	a.askToJoin()
	rivals := slices.DeleteFunc(slices.Sorted(slices.Values(a.members.GetVoters())), func(id uint64) bool { return id == a.watch.leader && id != a.id })
	turn := slices.Index(rivals, a.id)
	a.watch.leaderlessTicks++
	if turn >= 0 && a.watch.leaderlessTicks%electionTicks == (2+2*turn)%electionTicks && a.raft.BasicStatus().RaftState != raft.StateCandidate {
		must(a.raft.Campaign()) // It begins with a pre-vote, which disturbs nobody.
	}
}

// watchSelf registers this node, and lifts a fence once it is evidently alive.
func (a *controllerActor) watchSelf() {
	n, w := a.node, &a.watch
	if w.pending != nil && len(w.pending.done) == 0 || a.leader == raft.None || n.draining.Load() {
		return
	}
	var command controller.Command
	switch self := n.registration(a.image); {
	case self == nil && a.membershipSettled():
		command.Register = n.register()
	case self != nil && self.Fenced:
		command.SetFenced = &controller.SetFenced{Node: n.ID, Epoch: self.Epoch}
	default:
		return
	}
	w.pending = &proposal{commands: []controller.Command{command}, done: make(chan outcome, 1)}
	a.proposer.add(w.pending)
}

func (n *Node) register() *controller.Register {
	loss := n.Store.Loss()
	return &controller.Register{LostCache: loss.Cache, Damaged: loss.Damage, Registration: controller.Registration{
		ID: n.ID, DirectoryID: n.Store.Identity().DirectoryID, Session: n.session,
		Endpoints: n.Endpoints, ClusterAddress: n.ClusterAddress(), Rack: n.Settings.Rack, TopicDefaults: n.Settings.Inherited(),
	}}
}

// handOver asks a node that leads the controller to pass that on, and close done.
type handOver struct{ done chan struct{} }

func (a *controllerActor) handOver() {
	if a.watch.handOver == nil {
		return
	}
	if a.leader == a.id {
		for _, voter := range a.members.GetVoters() {
			if voter != a.id && a.image.IsLive(nodeOf(voter)) {
				a.raft.TransferLeader(voter)
				return
			}
		}
	}
	close(a.watch.handOver)
	a.watch.handOver = nil
}
