package actors

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/storage"
)

// The controller counts time in ticks, not by the clock. A node that was paused
// then does not take its own absence for the silence of all the others.
const (
	controllerTick = 100 * time.Millisecond
	electionTicks  = 10

	// The log is condensed into a snapshot after this many entries or bytes.
	condenseEntries, condenseBytes = 512, 4 << 20
	// snapshotBytesPerTick is how fast a snapshot is assumed to travel, at worst.
	snapshotBytesPerTick = 512 << 10
)

func ticksIn(d time.Duration) int64 { return int64(d / controllerTick) }

// controllerActor is one node's part in the Raft group that orders metadata.
type controllerActor struct {
	supervisor
	node *Node
	self *actor.PID
	id   uint64

	log     *storage.RaftLog
	raft    *raft.RawNode
	image   *controller.Image
	members *raftpb.ConfState
	leader  uint64

	entriesSinceSnapshot, bytesSinceSnapshot int
	// arrivals holds the tick by which each member should have the snapshot sent to it.
	arrivals map[uint64]int64

	timer *time.Timer
	now   int64 // In ticks.

	proposer proposer
	watch    watch
}

// controllerTicked is tagged, because a timer may outlive the instance that set it.
type controllerTicked struct{ instance *controllerActor }

func (a *controllerActor) receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started:
		a.start(ctx.Self())
	case controllerTicked:
		if m.instance == a {
			a.tick()
		}
	case *raftpb.Message:
		if m.GetTo() == a.id { // Otherwise it is for this node as it was before a wipe.
			a.watch.heard[m.GetFrom()] = a.now
			_ = a.raft.Step(m) // Raft refuses strangers and proposals that it cannot take.
		}
	case *joinRequest:
		a.admit(m.raftID)
	case *proposal:
		a.proposer.add(m)
	case backlogBegun:
	case *handOver:
		a.watch.handOver = m.done
		a.handOver()
	default:
		return
	}
	a.advance()
}

func (a *controllerActor) start(self *actor.PID) {
	n := a.node
	a.self, a.id, a.log = self, ownRaftID(n.Store), n.Store.Raft()
	a.proposer, a.watch, a.arrivals = newProposer(n.ID), newWatch(), make(map[uint64]int64)
	var err error
	a.image, a.members, err = loadController(n.Store)
	must(err)
	a.bindDirectory()
	a.raft, err = raft.NewRawNode(&raft.Config{
		ID: a.id, Storage: a.log, Applied: a.image.Index,
		ElectionTick: electionTicks, HeartbeatTick: 2,
		MaxSizePerMsg: 256 << 10, MaxInflightMsgs: 16, MaxUncommittedEntriesSize: 64 << 20,
		CheckQuorum: true, PreVote: true, StepDownOnRemoval: true,
		Logger: raftLogger{n.Logger},
	})
	must(err)
	a.advance() // Committed changes of membership must apply before a campaign.
	if voters := a.members.GetVoters(); len(voters) == 1 && voters[0] == a.id {
		must(a.raft.Campaign())
		a.advance()
	}
	a.tick()
}

// bindDirectory ties the data directory to the cluster whose log it now holds.
func (a *controllerActor) bindDirectory() {
	if store := a.node.Store; store.Identity().ClusterID == "" && a.image.ClusterID != "" {
		must(store.JoinCluster(a.image.ClusterID))
	}
}

func (a *controllerActor) tick() {
	a.now++
	a.raft.Tick()
	a.reportSnapshots()
	a.proposer.tick()
	a.watchSelf()
	if a.leader == a.id {
		a.watchBrokers()
		a.watchMembers()
	} else {
		a.watchLeader()
	}
	a.handOver()
	a.publishQuorum()
	a.timer = a.node.after(controllerTick, a.self, controllerTicked{a})
}

// advance does what Raft has ready: store, then send, then apply.
func (a *controllerActor) advance() {
	for a.submit(); a.raft.HasReady(); a.submit() {
		ready := a.raft.Ready()
		if !raft.IsEmptySnap(ready.Snapshot) {
			a.restore(ready.Snapshot)
		}
		if ready.MustSync {
			must(a.log.Save(ready.HardState, ready.Entries))
		}
		for _, m := range ready.Messages {
			a.node.send(a.node.peer(nodeOf(m.GetTo())).pid, m)
		}
		if ready.SoftState != nil {
			a.follow(ready.Lead)
		}
		a.apply(ready.CommittedEntries)
		a.raft.Advance(ready)
		for _, m := range ready.Messages {
			if m.GetType() == raftpb.MsgSnap {
				a.arrivals[m.GetTo()] = a.now + int64(len(m.GetSnapshot().GetData())/snapshotBytesPerTick)
				a.reportSnapshots()
			}
		}
	}
}

// reportSnapshots has Raft probe the members whose snapshots should have arrived,
// in case one was lost. A probe overtakes a snapshot that is still on its way, and
// so one that came sooner would bring on another copy at every heartbeat.
func (a *controllerActor) reportSnapshots() {
	for member, due := range a.arrivals {
		if due <= a.now {
			delete(a.arrivals, member)
			a.raft.ReportSnapshot(member, raft.SnapshotFinish)
		}
	}
}

func (a *controllerActor) submit() {
	if a.leader == raft.None {
		return
	}
	if entry := a.proposer.due(&a.node.backlog); entry != nil {
		_ = a.raft.Propose(entry) // The proposer sends it again until it is applied.
	}
}

func (a *controllerActor) follow(leader uint64) {
	if leader == a.leader {
		return
	}
	a.leader = leader
	a.watch.leaderChanged(a.now, leader, a.id)
	a.proposer.resend()
	if leader == raft.None {
		a.node.metadata.leader.Store(noNode)
		return
	}
	a.node.metadata.leader.Store(nodeOf(leader))
	if a.node.mesh != nil {
		a.node.Logger.Info("the controller has a leader", "leader", nodeOf(leader))
	}
}

func (a *controllerActor) restore(snapshot *raftpb.Snapshot) {
	image, err := controller.DecodeImage(snapshot.GetData())
	must(err)
	must(a.log.Restore(snapshot))
	a.members = snapshot.GetMetadata().GetConfState()
	a.setImage(image)
	a.bindDirectory()
	a.proposer.restored(image)
}

func (a *controllerActor) apply(entries []*raftpb.Entry) {
	if len(entries) == 0 {
		return
	}
	editor, membersChanged := a.image.Edit(), false
	for _, entry := range entries {
		if entry.GetType() == raftpb.EntryConfChangeV2 {
			change := new(raftpb.ConfChangeV2)
			must(proto.Unmarshal(entry.GetData(), change))
			a.members, membersChanged = a.raft.ApplyConfChange(change), true
		}
		applied, results, err := applyEntry(editor, entry)
		must(err)
		a.proposer.applied(applied, outcome{results, entry.GetIndex()})
		a.entriesSinceSnapshot++
		a.bytesSinceSnapshot += len(entry.GetData())
	}
	// A new member is sent a snapshot, and takes only one that lists it. A
	// restarted one finds the other nodes' addresses there.
	condense := membersChanged || addressesDiffer(a.image, editor.Image) ||
		a.entriesSinceSnapshot >= condenseEntries || a.bytesSinceSnapshot >= condenseBytes
	if a.setImage(editor.Image); condense {
		data, err := a.image.Encode()
		must(err)
		must(a.log.Condense(a.image.Index, a.members, data, condenseEntries))
		a.entriesSinceSnapshot, a.bytesSinceSnapshot = 0, 0
	}
}

func addressesDiffer(old, next *controller.Image) bool {
	for id, b := range next.Brokers {
		if was := old.Brokers[id]; b.ClusterAddress != "" && (was == nil || was.ClusterAddress != b.ClusterAddress) {
			return true
		}
	}
	return false
}

// applyEntry returns the batch that the entry held, if it took effect.
func applyEntry(editor *controller.Editor, entry *raftpb.Entry) (*controller.Batch, []controller.Result, error) {
	if editor.Index = entry.GetIndex(); entry.GetType() != raftpb.EntryNormal || len(entry.GetData()) == 0 {
		return nil, nil, nil
	}
	b, err := decodeBatch(entry.GetData())
	if err != nil {
		return nil, nil, fmt.Errorf("controller log entry %d: %w", entry.GetIndex(), err)
	}
	if results, fresh := editor.Apply(entry.GetIndex(), b); fresh {
		return b, results, nil
	}
	return nil, nil, nil
}

// decodeBatch refuses a command of a newer version. Passing over it would leave
// this node's metadata different from the others' for good, even once upgraded.
func decodeBatch(data []byte) (*controller.Batch, error) {
	b := new(controller.Batch)
	if err := json.Unmarshal(data, b); err != nil || !slices.Contains(b.Commands, controller.Command{}) {
		return b, err
	}
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(controller.Batch)); err != nil {
		return nil, fmt.Errorf("it is from a newer version of Troupe, so upgrade this node: %w", err)
	}
	return b, nil
}

// setImage passes an image on, unless a restart has taken this actor back in time.
func (a *controllerActor) setImage(image *controller.Image) {
	n := a.node
	a.image = image
	if newest := n.metadata.applied.Load(); newest == nil || image.Index > newest.Index {
		n.metadata.applied.Store(image)
		n.send(n.replicas.Load(), imageApplied{})
	}
}

func (a *controllerActor) halt(any) {
	if a.timer != nil {
		a.timer.Stop()
	}
	a.node.metadata.leader.Store(noNode)
	a.proposer.abandon()
}
