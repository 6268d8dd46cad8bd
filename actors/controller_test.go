package actors

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/storage"
)

func TestACommandOfANewerVersionIsNotPassedOver(t *testing.T) {
	apply := func(command string) error {
		entry := &raftpb.Entry{Data: []byte(`{"Node":1,"Session":1,"Sequence":1,"Commands":[` + command + `]}`)}
		_, _, err := applyEntry(controller.NewImage().Edit(), entry)
		return err
	}
	if err := apply(`{"Tier":{}}`); err == nil || !strings.Contains(err.Error(), `upgrade this node: json: unknown field "Tier"`) {
		t.Errorf("got %v", err)
	}
	for _, harmless := range []string{`{}`, `{"ReserveProducerIDs":{"Count":1,"Added":true}}`} {
		if err := apply(harmless); err != nil {
			t.Errorf("%s: %v", harmless, err)
		}
	}
}

// emptyMember answers as a member with no log does, and never gets a snapshot.
type emptyMember struct {
	actor.Process
	answers   []*raftpb.Message
	snapshots int
}

func (e *emptyMember) SendUserMessage(_ *actor.PID, message any) {
	m := message.(*raftpb.Message)
	answer := &raftpb.Message{From: m.To, To: m.From, Term: m.Term, Type: new(raftpb.MsgHeartbeatResp)}
	if m.GetType() == raftpb.MsgSnap {
		e.snapshots++
		return
	} else if m.GetType() == raftpb.MsgApp {
		answer.Type, answer.Index, answer.Reject = new(raftpb.MsgAppResp), m.Index, new(true)
	}
	e.answers = append(e.answers, answer)
}

func TestALargeSnapshotIsSentAgainOnlyOnceItIsOverdue(t *testing.T) {
	const travelTicks = 10
	n := &Node{ID: 1, Config: Config{System: NewSystem(), Logger: slog.New(slog.DiscardHandler)}}
	var err error
	n.Settings, err = settings.ParseNode(nil)
	must(err)
	n.Store, err = storage.Open(storage.Options{Dir: t.TempDir(), NodeID: n.ID, Logger: n.Logger})
	must(err)
	defer func() { must(n.Store.Close()) }()
	image, _, err := loadController(n.Store)
	must(err)
	image.Index, image.Administrator = 1, strings.Repeat("x", travelTicks*snapshotBytesPerTick)
	must(foundAlone(n.Store, image, 1))
	member := new(emptyMember)
	pid, _ := n.System.ProcessRegistry.Add(member, "member")
	n.peers.Store(int32(2), &peer{pid: pid})

	a := &controllerActor{node: n}
	a.start(nil) // With no address, it gets no ticks but ours.
	a.admit(raftID(1, 2))
	pass := func(ticks int) {
		for range ticks {
			a.tick()
			for a.advance(); len(member.answers) > 0; member.answers = member.answers[1:] {
				a.watch.heard[raftID(1, 2)] = a.now
				must(a.raft.Step(member.answers[0]))
				a.advance()
			}
		}
	}
	if pass(travelTicks); member.snapshots != 1 {
		t.Fatalf("%d copies were sent in the time that one takes", member.snapshots)
	}
	if pass(travelTicks); member.snapshots != 2 {
		t.Errorf("%d copies were sent once the first was overdue", member.snapshots)
	}
}
