package actors

import (
	"context"
	"encoding/json"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/troupe-broker/troupe/partitions/controller"
)

// joinRequest asks the controller's leader to make a node a member of the Raft group.
type joinRequest struct{ raftID uint64 }

// askToJoin is harmless for a member, and needed by one that was removed while away.
func (a *controllerActor) askToJoin() {
	if n := a.node; n.mesh != nil {
		for _, m := range n.mesh.Members() {
			if m.Node != n.ID {
				n.send(n.peer(m.Node).pid, &joinRequest{a.id})
			}
		}
	}
}

func (a *controllerActor) allMembers() []uint64 {
	return slices.Concat(a.members.GetVoters(), a.members.GetLearners())
}

func (a *controllerActor) isJoint() bool { return len(a.members.GetVotersOutgoing()) > 0 }

// admit adds a node as a learner, in place of what it was before a wipe.
func (a *controllerActor) admit(id uint64) {
	if a.leader != a.id || a.isJoint() || slices.Contains(a.allMembers(), id) {
		return
	}
	changes := []*raftpb.ConfChangeSingle{memberChange(raftpb.ConfChangeAddLearnerNode, id)}
	for _, old := range a.allMembers() {
		if nodeOf(old) != nodeOf(id) {
			continue
		}
		if a.silence(old) < electionTicks {
			if a.now%(10*electionTicks) == 0 {
				a.node.Logger.Error("a second node asks to join with the id of one that is running", "id", nodeOf(id))
			}
			return
		}
		changes = append(changes, memberChange(raftpb.ConfChangeRemoveNode, old))
	}
	a.watch.heard[id] = a.now
	a.changeMembers(changes...)
}

// wantedVoters is one until there are three nodes, since two voters would stop
// when either did.
func (a *controllerActor) wantedVoters() int {
	odd := min(len(a.allMembers()), int(a.node.Settings.Voters))
	return max(1, odd-(1-odd%2))
}

// membershipSettled holds back a joining node briefly, so that a cluster whose
// third node reports ready can already survive a failure.
func (a *controllerActor) membershipSettled() bool {
	const patience = 5 * electionTicks
	return slices.Contains(a.allMembers(), a.id) && (a.now > patience || !a.isJoint() && len(a.members.GetVoters()) >= min(3, a.wantedVoters()))
}

// watchMembers is the leader's duty: it keeps the right number of live voters.
func (a *controllerActor) watchMembers() {
	if a.isJoint() {
		return
	}
	var ready, gone []uint64 // Learners fit to vote, and voters long silent.
	var changes []*raftpb.ConfChangeSingle
	a.raft.WithProgress(func(id uint64, kind raft.ProgressType, progress tracker.Progress) {
		switch absent := a.silence(id) >= ticksIn(a.node.Settings.VoterReplaceTimeout); {
		case a.image.Brokers[nodeOf(id)] == nil && a.silence(id) >= electionTicks: // It was removed from the cluster.
			changes = append(changes, memberChange(raftpb.ConfChangeRemoveNode, id))
		case kind == raft.ProgressTypePeer && absent:
			gone = append(gone, id)
		case kind == raft.ProgressTypeLearner && a.silence(id) < electionTicks/2 && progress.State == tracker.StateReplicate:
			ready = append(ready, id)
		}
	})
	switch lacking := a.wantedVoters() - len(a.members.GetVoters()); {
	case len(changes) > 0:
		changes = changes[:1]
	case lacking > 0 && len(a.members.GetVoters())+len(ready) >= 3:
		for _, id := range ready[:min(lacking, len(ready))] {
			changes = append(changes, memberChange(raftpb.ConfChangeAddNode, id))
		}
	case lacking < 0:
		others := slices.DeleteFunc(slices.Concat(gone, a.members.GetVoters()), func(id uint64) bool { return id == a.id })
		changes = append(changes, memberChange(raftpb.ConfChangeAddLearnerNode, others[0]))
	case len(gone) > 0 && len(ready) > 0:
		changes = append(changes, memberChange(raftpb.ConfChangeAddNode, ready[0]), memberChange(raftpb.ConfChangeAddLearnerNode, gone[0]))
	}
	a.changeMembers(changes...)
}

// changeMembers may be ignored: Raft takes one change at a time.
func (a *controllerActor) changeMembers(changes ...*raftpb.ConfChangeSingle) {
	if len(changes) > 0 {
		_ = a.raft.ProposeConfChange(&raftpb.ConfChangeV2{Changes: changes})
	}
}

func memberChange(kind raftpb.ConfChangeType, id uint64) *raftpb.ConfChangeSingle {
	return &raftpb.ConfChangeSingle{Type: &kind, NodeId: &id}
}

// Quorum is the controller's Raft group, as one node sees it.
type Quorum struct {
	Leader           int32
	Term, Committed  uint64
	Voters, Learners []QuorumMember
}

// QuorumMember is one node's part in the controller.
type QuorumMember struct {
	Node int32
	// LogEnd is known for every member only on the leader, and is otherwise -1.
	LogEnd int64
}

// LeaderQuorum returns the controller's state as its leader saw it at its last
// tick or, if that does not answer, as this node did.
func (n *Node) LeaderQuorum(ctx context.Context) *Quorum {
	if leader := n.ControllerID(); leader != n.ID {
		q := new(Quorum)
		if body, err := n.call(ctx, leader, quorumCall, nil); err == nil && json.Unmarshal(body, q) == nil {
			return q
		}
	}
	return n.metadata.quorum.Load()
}

func (a *controllerActor) publishQuorum() {
	status := a.raft.BasicStatus()
	q := &Quorum{Leader: a.node.ControllerID(), Term: status.GetTerm(), Committed: status.GetCommit()}
	a.raft.WithProgress(func(id uint64, kind raft.ProgressType, progress tracker.Progress) {
		member := QuorumMember{nodeOf(id), -1}
		if a.leader == a.id {
			member.LogEnd = int64(progress.Match)
		}
		if kind == raft.ProgressTypeLearner {
			q.Learners = append(q.Learners, member)
		} else {
			q.Voters = append(q.Voters, member)
		}
	})
	a.node.metadata.quorum.Store(q)
}

// warnOfPair tells the operator of a two-node cluster what it cannot do.
func (n *Node) warnOfPair(old, next *controller.Image) {
	if len(next.Brokers) == 2 && len(old.Brokers) != 2 && n.Cluster != nil && n.Cluster.BootstrapExpect < 3 {
		n.Logger.Warn("this cluster has two nodes, and failover needs three: if the one that votes goes down, the other cannot take over")
	}
}
