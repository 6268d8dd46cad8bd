package tests

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/rig"
	"github.com/troupe-broker/troupe/tests/wire"
)

// forEachTransactionProtocol passes the option that holds a client to each.
func forEachTransactionProtocol(t *testing.T, test func(*testing.T, kgo.Opt)) {
	t.Parallel()
	for name, versions := range map[string]*kversion.Versions{"v1": kversion.V3_7_0(), "v2": kversion.Stable()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, kgo.MaxVersions(versions))
		})
	}
}

func beginAndSend(t *testing.T, producer *kgo.Client, topic wire.Topic, value string) {
	t.Helper()
	wire.Check(t, producer.BeginTransaction())
	wire.Check(t, producer.ProduceSync(rig.Context(t), &kgo.Record{Topic: topic.Name, Value: []byte(value)}).FirstErr())
}

func TestAbortedRecordsReachOnlyReadersOfUncommitted(t *testing.T) {
	forEachTransactionProtocol(t, func(t *testing.T, protocol kgo.Opt) {
		cluster, ctx := rig.Use(t, &testbed.Cluster{Nodes: []*testbed.Node{sharedNode}}), rig.Context(t)
		topic := cluster.CreateTopic(newTopicName(), 1)
		producer := cluster.Client(protocol, kgo.TransactionalID(topic.Name))
		reader := cluster.Client(kgo.ConsumeTopics(topic.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		for range 5 {
			beginAndSend(t, producer, topic, "aborted")
			time.Sleep(100 * time.Millisecond) // The reader's chance to fetch too early.
			wire.Check(t, producer.EndTransaction(ctx, kgo.TryAbort))
		}
		beginAndSend(t, producer, topic, "committed")
		wire.Check(t, producer.EndTransaction(ctx, kgo.TryCommit))

		fetches := reader.PollFetches(ctx)
		wire.Check(t, fetches.Err())
		wire.Expect(t, "the first committed record", string(fetches.Records()[0].Value), "committed")
		wire.Expect(t, "uncommitted records", len(cluster.Values(topic, kgo.ReadUncommitted())), 6)
		wire.Expect(t, "their aborted list", len(dial(t, sharedNode).FetchOne(topic.Partition(0).At(0)).AbortedTransactions), 0)
	})
}

func TestARestartKeepsAbortedAndOpenTransactions(t *testing.T) {
	node := newNode(t, nil)
	c := node.start()
	p, group, tx := c.newPartition(), c.newGroup(), c.NewTransactor("id")
	c.AppendIn(tx, p, 0, "aborted")
	tx = c.End(tx, wire.Abort)
	c.AppendIn(tx, p, 0, "open")
	wire.ExpectCode(t, wire.Do(c.Conn, tx.Commit(group, p.At(7))).Topics[0].Partitions[0].ErrorCode, nil)

	node.kill()
	c = node.start(p)
	fetched := wire.Do(c.Conn, wire.FetchCommitted(p.At(0))).Topics[0].Partitions[0]
	wire.Expect(t, "last stable offset", fetched.LastStableOffset, 2)
	wire.Expect(t, "aborted transactions", len(fetched.AbortedTransactions), 1)
	c.AwaitGroupCoordinator(group.Group)
	wire.ExpectCode(t, wire.Do(c.Conn, wire.OffsetFetch(group.Group, p)).Groups[0].Topics[0].Partitions[0].ErrorCode, kerr.UnstableOffsetCommit)

	c.awaitTransactionCoordinator(tx)
	c.End(tx, wire.Commit)
	wire.Expect(t, "committed offset", c.Committed(group.Group, p), 7)
	wire.Expect(t, "producer id of a new instance", c.NewTransactor(tx.Name).ID, tx.ID)
}

func (c client) awaitTransactionCoordinator(tx wire.Transactor) {
	c.t.Helper()
	wire.Await(c.t, "the coordinator of "+tx.Name, func() bool {
		return wire.Do(c.Conn, wire.DescribeTransactions(tx.Name)).TransactionStates[0].ErrorCode == 0
	})
}

func TestATransactionOutlivesItsCoordinatorAndItsLeader(t *testing.T) {
	forEachTransactionProtocol(t, func(t *testing.T, protocol kgo.Opt) {
		cluster, ctx := startTrio(t), rig.Context(t)
		in, out := cluster.CreateTopic("in", 1), cluster.CreateTopic("out", 1)
		wire.Check(t, cluster.Client().ProduceSync(ctx, &kgo.Record{Topic: in.Name, Value: []byte("input")}).FirstErr())
		session, err := kgo.NewGroupTransactSession(append(cluster.Options(), protocol,
			kgo.TransactionalID("id"), kgo.TransactionTimeout(rig.Patience), kgo.ConsumerGroup("group"), kgo.ConsumeTopics(in.Name))...)
		wire.Check(t, err)
		defer session.Close()
		beginAndSend(t, session.Client(), out, "aborted")
		wire.Check(t, session.Client().EndTransaction(ctx, kgo.TryAbort))

		wire.Check(t, session.PollFetches(ctx).Err())
		wire.Check(t, session.Begin())
		wire.Check(t, session.ProduceSync(ctx, &kgo.Record{Topic: out.Name, Value: []byte("output")}).FirstErr())
		cluster.Outage(cluster.TransactionCoordinator("id"), func() { cluster.TransactionCoordinator("id") })
		wire.Check(t, cluster.Leader(out.Partition(0)).Kill())
		committed, err := session.End(ctx, kgo.TryCommit)
		wire.Check(t, err)

		wire.Expect(t, "committed", committed, true)
		wire.Expect(t, "output", cluster.Values(out, kgo.ReadCommitted()), []string{"output"})
		wire.Expect(t, "offset", dialCoordinator(t, cluster, "group").Committed("group", in.Partition(0)), 1)
	})
}

func TestAnAbandonedTransactionTimesOutUnderANewCoordinator(t *testing.T) {
	t.Parallel()
	cluster := startTrio(t)
	topic := cluster.CreateTopic("topic", 1)
	producer := cluster.Client(kgo.TransactionalID("id"), kgo.TransactionTimeout(3*time.Second))
	beginAndSend(t, producer, topic, "abandoned")
	id, epoch, err := producer.ProducerID(rig.Context(t))
	wire.Check(t, err)
	wire.Check(t, cluster.TransactionCoordinator("id").Kill())

	wire.Expect(t, "committed records", cluster.Values(topic, kgo.ReadCommitted()), nil)
	cluster.Await(func(ctx context.Context) error {
		late := wire.Transactor{Name: "id", Producer: wire.Producer{ID: id, Epoch: epoch}}.End(wire.Commit)
		reply, err := producer.Request(ctx, late)
		if err != nil {
			return err
		} else if code := reply.(*kmsg.EndTxnResponse).ErrorCode; code != kerr.InvalidTxnState.Code {
			return fmt.Errorf("a late commit gets %s", wire.CodeName(code))
		}
		return nil
	})
}
