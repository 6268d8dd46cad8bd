package tests

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/tests/wire"
	"github.com/troupe-broker/troupe/troupetest"
)

// lines passes on what is written to it.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestACoordinatorThatPanicsRestartsAloneAndForgetsNothing(t *testing.T) {
	t.Parallel()
	failures := make(lines, 100)
	node := troupetest.Start(t, func(config *troupe.Config) {
		config.Logger = slog.New(slog.NewTextHandler(failures, &slog.HandlerOptions{Level: slog.LevelError}))
	}).Node(1)
	crash := func(topic, key string) {
		id, _, err := node.Actors().CoordinatorOf(topic, key)
		wire.Check(t, err)
		node.Actors().Replica(id).CrashCoordinator()
		if failure := <-failures; !strings.Contains(failure, "/coordinator") {
			t.Fatalf("another actor failed: %s", failure)
		}
	}
	c := client{wire.Dial(t, node.Addr()), t}
	p := c.newPartition()
	c.AwaitGroupCoordinator("group")
	member, tx := c.JoinAlone(wire.Outsider("group"), p.Topic, 0), c.NewTransactor("id")
	c.Commit(member, p.At(1))
	// A promised id is held only in memory, so it is good only if its coordinator has not restarted.
	c.AwaitGroupCoordinator("bystander")
	bystander := wire.Outsider("bystander")
	bystander = bystander.Named(wire.Do(c.Conn, bystander.Join(p.Topic.Name)).MemberID)

	crash(controller.OffsetsTopic, member.Group)
	c.expectClassicMember(member, p.At(1))

	c.AppendIn(tx, p, 0, "a")
	wire.ExpectCode(t, wire.Do(c.Conn, tx.Commit(member, p.At(2))).Topics[0].Partitions[0].ErrorCode, nil)
	crash(controller.TransactionsTopic, tx.Name)
	crash(controller.OffsetsTopic, member.Group)
	c.awaitTransactionCoordinator(tx)
	c.End(tx, wire.Commit)
	c.expectClassicMember(member, p.At(2))
	wire.Expect(t, "last stable offset", wire.Do(c.Conn, wire.FetchCommitted(p.At(0))).Topics[0].Partitions[0].LastStableOffset, 2)

	wire.ExpectCode(t, wire.Do(c.Conn, bystander.Join(p.Topic.Name)).ErrorCode, nil)
	wire.Expect(t, "other failures", len(failures), 0)
}
