package actors_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/troupetest"
)

// stage is a broker with a topic "events" of two partitions, and one partition
// for each kind of coordinator.
type stage struct {
	*troupetest.Cluster
	t   *testing.T
	ctx context.Context

	mu  sync.Mutex
	log bytes.Buffer
}

func newStage(t *testing.T, start func(testing.TB, ...troupetest.Option) *troupetest.Cluster) *stage {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	s := &stage{t: t, ctx: ctx}
	s.Cluster = start(t, troupetest.Setting("offsets.topic.num.partitions", "1"), troupetest.Setting("transaction.state.log.num.partitions", "1"),
		func(config *troupe.Config) { config.Logger = slog.New(slog.NewTextHandler(s, nil)) })
	_, err := kadm.NewClient(s.client()).CreateTopic(ctx, 2, -1, nil, "events")
	s.must(err)
	return s
}

func (s *stage) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *stage) failures() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(s.log.String(), "an actor failed")
}

func (s *stage) must(errs ...error) {
	s.t.Helper()
	if err := errors.Join(errs...); err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) await(what string, reached func() bool) {
	s.t.Helper()
	for ; !reached(); time.Sleep(10 * time.Millisecond) {
		if s.ctx.Err() != nil {
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s *stage) client(opts ...kgo.Opt) *kgo.Client {
	return s.Client(append(opts, kgo.DefaultProduceTopic("events"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }), kgo.RequestRetries(1000))...)
}

// leader is the replica that leads a partition.
func (s *stage) leader(topic string, partition int32) *actors.Replica {
	node := s.Node(s.Leader(topic, partition)).Actors()
	return node.Replica(controller.PartitionID{Topic: node.Image().Topic(topic).ID, Partition: partition})
}

// crash returns once the actor has panicked. One that is waiting for its restart
// takes no messages, so it may have to be asked again.
func (s *stage) crash(crash func()) {
	s.t.Helper()
	before := s.failures()
	s.await("a panic", func() bool {
		crash()
		time.Sleep(50 * time.Millisecond)
		return s.failures() > before
	})
}

// produce sends numbered records to partition 0. The result waits for their answers.
func (s *stage) produce(client *kgo.Client, from, to int) func() error {
	promise := kgo.AbortingFirstErrPromise(client)
	for number := from; number < to; number++ {
		client.Produce(s.ctx, kgo.StringRecord(fmt.Sprint(number)), promise.Promise())
	}
	return promise.Err
}

func (s *stage) consume(client *kgo.Client, from, to int) {
	s.t.Helper()
	for next := from; next < to; {
		fetches := client.PollFetches(s.ctx)
		s.must(fetches.Err())
		for record := range fetches.RecordsAll() {
			if string(record.Value) != fmt.Sprint(next) {
				s.t.Fatalf("read record %s, want %d", record.Value, next)
			}
			next++
		}
	}
}

func TestAReplicaThatPanicsRestartsAloneAndClientsMerelyRetry(t *testing.T) {
	for name, start := range map[string]func(testing.TB, ...troupetest.Option) *troupetest.Cluster{"lone": troupetest.Start, "cluster": troupetest.StartCluster} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, start)
			producer, consumer := s.client(kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(512)), s.client(kgo.ConsumeTopics("events"))
			s.must(s.produce(producer, 0, 1)())
			s.consume(consumer, 0, 1)
			for round := range 2 {
				from := 1 + 2000*round
				answered := s.produce(producer, from, from+2000)
				s.crash(s.leader("events", 0).Crash)
				s.must(answered())
				s.consume(consumer, from, from+2000)
			}
			crashed := s.leader("events", 0).CurrentView(s.ctx)
			if crashed.End != 4001 {
				t.Errorf("the log ends at %d, want 4001", crashed.End)
			}
			s.await("a new epoch", func() bool { return s.leader("events", 0).View().LeaderEpoch > 0 })
			if name == "lone" && s.leader("events", 1).View().LeaderEpoch != 0 {
				t.Error("the other partition was disturbed")
			}
		})
	}
}

func TestALeaderThatKeepsFailingGivesUp(t *testing.T) {
	s := newStage(t, troupetest.StartCluster)
	first, failing := s.Leader("events", 0), s.leader("events", 0)
	s.await("another leader", func() bool {
		s.crash(failing.Crash)
		return s.Leader("events", 0) != first
	})
	s.must(s.produce(s.client(), 0, 1)())
}

// crashes are the two ways in which a coordinator can be lost.
func crashes() map[string]func(*actors.Replica) {
	return map[string]func(*actors.Replica){"coordinator": (*actors.Replica).CrashCoordinator, "its replica": (*actors.Replica).Crash}
}

func TestMembersAndOffsetsSurviveAPanic(t *testing.T) {
	for name, crash := range crashes() {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, troupetest.Start)
			producer, member := s.client(), s.client(kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("events"), kgo.DisableAutoCommit())
			s.must(s.produce(producer, 0, 3)())
			s.consume(member, 0, 3)
			s.must(member.CommitUncommittedOffsets(s.ctx))
			id, generation := member.GroupMetadata()

			s.crash(func() { crash(s.leader(controller.OffsetsTopic, 0)) })
			offsets, err := kadm.NewClient(producer).FetchOffsets(s.ctx, "readers")
			if offset, _ := offsets.Lookup("events", 0); err != nil || offset.At != 3 {
				t.Fatalf("the committed offset is %d, with error %v; want 3", offset.At, err)
			}
			s.must(s.produce(producer, 3, 5)())
			s.consume(member, 3, 5)
			s.must(member.CommitUncommittedOffsets(s.ctx))
			if idNow, generationNow := member.GroupMetadata(); idNow != id || generationNow != generation {
				t.Errorf("member %s of generation %d became %s of %d", id, generation, idNow, generationNow)
			}
		})
	}
}

func TestAnOpenTransactionSurvivesAPanic(t *testing.T) {
	for name, crash := range crashes() {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, troupetest.Start)
			producer := s.client(kgo.TransactionalID("writer"))
			transact := func(from, to int, outcome kgo.TransactionEndTry) {
				s.must(producer.BeginTransaction(), s.produce(producer, from, to-1)())
				s.crash(func() { crash(s.leader(controller.TransactionsTopic, 0)) })
				s.crash(s.leader("events", 0).Crash)
				s.must(s.produce(producer, to-1, to)(), producer.EndTransaction(s.ctx, outcome))
			}
			transact(100, 103, kgo.TryAbort)
			transact(0, 3, kgo.TryCommit)
			s.consume(s.client(kgo.ConsumeTopics("events"), kgo.FetchIsolationLevel(kgo.ReadCommitted())), 0, 3)
		})
	}
}
