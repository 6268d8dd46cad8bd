package client_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/client"
	"github.com/troupe-broker/troupe/troupetest"
)

func (f *fixture) subscribe(config client.SubscriptionConfig, props *actor.Props) *client.Subscription {
	f.Helper()
	config.Group, config.Backoff, config.CommitInterval = "g", time.Millisecond, 100*time.Millisecond
	if config.Options = append(config.Options, quickRebalances()...); config.Logger == nil {
		config.Logger = new(journal).logger()
	}
	s, err := client.Subscribe(f.ctx, f, f.topic, props, config)
	f.must(err)
	f.Cleanup(func() { _ = s.Close() })
	return s
}

func onRecord(handle func(actor.Context, *record), options ...actor.PropsOption) *actor.Props {
	return actor.PropsFromFunc(func(ctx actor.Context) {
		if r, ok := ctx.Message().(*record); ok {
			handle(ctx, r)
		}
	}, options...)
}

func (f *fixture) awaitCommit(partition int32, offset int64) {
	f.Helper()
	f.await(fmt.Sprint("a commit of ", offset), func() bool { return f.committed("g", partition) == offset })
}

func TestAPanicRestartsTheActorAndRedelivers(t *testing.T) {
	f := newFixture(t, 1)
	f.send(0, "a", "b", "c")
	var seen, log journal
	s := f.subscribe(client.SubscriptionConfig{Logger: log.logger()}, actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *actor.Started:
			seen.add("started")
		case *actor.Restarting, *actor.Stopping:
			panic("clean-up failed")
		case *record:
			if seen.add(m.Value); m.Value == "b" && seen.count("b") < 3 {
				m.Value = "spoilt"
				panic("boom")
			}
		}
	}))
	f.awaitCommit(0, 3)
	f.must(s.Close())
	f.equal(seen.all(), []string{"started", "a", "b", "started", "b", "started", "b", "c"})
	f.equal(log.count("cause=boom stack="), 2)
}

func TestRecordsThatAreGivenUpGoToTheDeadLetterTopic(t *testing.T) {
	f := newFixture(t, 1)
	f.send(0, "a", "poison", "garbled", "b")
	dead := f.newTopic("dead", 1)
	f.topic.Value = client.NewCodec(nil, func(data []byte) (string, error) {
		if string(data) == "garbled" {
			return "", errors.New("unreadable")
		}
		return string(data), nil
	})
	var seen journal
	s := f.subscribe(client.SubscriptionConfig{Tries: 2, DeadLetterTopic: "dead"}, onRecord(func(_ actor.Context, r *record) {
		if seen.add(r.Value); r.Value == "poison" {
			panic("boom")
		}
	}))
	f.awaitCommit(0, 4)
	f.must(s.Close())
	f.equal(seen.all(), []string{"a", "poison", "poison", "b"})
	var letters []string
	for _, r := range f.records(f.consumer(dead, client.ConsumerConfig{}), 2) {
		letters = append(letters, fmt.Sprintf("%s %s", r.Value, r.Headers))
	}
	f.equal(letters, []string{
		"poison [{dead-letter-topic events} {dead-letter-partition 0} {dead-letter-offset 1} {dead-letter-error after 2 tries: panic: boom}]",
		"garbled [{dead-letter-topic events} {dead-letter-partition 0} {dead-letter-offset 2} {dead-letter-error decode the value: unreadable}]",
	})
}

func TestWithNoDeadLetterTopicOnlyThatPartitionStops(t *testing.T) {
	f := newFixture(t, 2)
	f.send(0, "a", "poison", "never")
	var seen journal
	stopped := make(chan client.TopicPartition, 1)
	s := f.subscribe(client.SubscriptionConfig{OnStop: func(p client.TopicPartition, _ error) { stopped <- p }}, onRecord(func(_ actor.Context, r *record) {
		if seen.add(r.Value); r.Value == "poison" {
			panic("boom")
		}
	}))
	f.equal(<-stopped, partition(0))
	f.send(1, "other")
	f.awaitCommit(1, 1)
	lag, err := s.Lag(f.ctx)
	f.must(err)
	f.equal(lag, map[client.TopicPartition]int64{partition(0): 2, partition(1): 0})
	f.refused(s.Err(), "events-0, offset 1: after 3 tries: panic: boom")
	f.refused(s.Close(), "offset 1")
	f.equal(seen.all(), []string{"a", "poison", "poison", "poison", "other"})
	f.equal(f.committed("g", 0), int64(1))
}

func TestFailuresThatAreNoRecordsFaultLoseNone(t *testing.T) {
	for mention, props := range map[string]*actor.Props{
		"panic: no database": actor.PropsFromFunc(func(actor.Context) { panic("no database") }),
		"panic: no actor":    actor.PropsFromProducer(func() actor.Actor { panic("no actor") }),
		"it was stopped": actor.PropsFromFunc(func(ctx actor.Context) {
			if _, ok := ctx.Message().(*actor.Started); ok {
				ctx.Stop(ctx.Self())
			}
		}),
	} {
		t.Run(mention, func(t *testing.T) {
			f := newFixture(t, 1)
			f.send(0, "a", "b")
			s := f.subscribe(client.SubscriptionConfig{DeadLetterTopic: f.newTopic("dead", 1).Name}, props)
			f.await("the partition to stop", func() bool { return s.Err() != nil })
			f.refused(s.Close(), mention)
			if offset := f.committed("g", 0); offset > 0 {
				t.Errorf("committed offset %d", offset)
			}
		})
	}
}

func TestMiddlewareAndOtherMailDoNotConfuseDelivery(t *testing.T) {
	f := newFixture(t, 1)
	f.send(0, "a", "filtered", "b")
	filter := actor.WithReceiverMiddleware(func(next actor.ReceiverFunc) actor.ReceiverFunc {
		return func(ctx actor.ReceiverContext, envelope *actor.MessageEnvelope) {
			if r, ok := envelope.Message.(*record); !ok || r.Value != "filtered" {
				next(ctx, envelope)
			}
		}
	})
	var seen journal
	s := f.subscribe(client.SubscriptionConfig{Tries: 1}, actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *record:
			seen.add(m.Value)
			ctx.Send(ctx.Self(), []string{"uncomparable", "and fatal"})
		case []string:
			panic("boom")
		}
	}, filter))
	f.awaitCommit(0, 3)
	f.must(s.Close())
	f.equal(seen.all(), []string{"a", "b"})
}

// fetchCounter counts the records that a client has handed over.
type fetchCounter struct{ atomic.Int64 }

func (c *fetchCounter) OnFetchRecordUnbuffered(r *kgo.Record, polled bool) {
	if polled && r.Partition == 0 {
		c.Add(1)
	}
}

func TestASlowActorHoldsBackOnlyItsOwnPartition(t *testing.T) {
	f := newFixture(t, 2)
	const total = 40
	p := f.producer(client.ProducerConfig{BatchBytes: 2000})
	for range total {
		p.SendAsync(f.ctx, message{Value: strings.Repeat("x", 1500), Partition: new(int32(0))}, nil)
	}
	f.must(p.Close())

	var fetched fetchCounter
	gate := make(chan struct{})
	f.subscribe(client.SubscriptionConfig{BufferBytes: 8000, Options: []kgo.Opt{kgo.FetchMaxPartitionBytes(2000), kgo.WithHooks(&fetched)}},
		onRecord(func(_ actor.Context, r *record) {
			if r.Partition == 0 {
				<-gate
			}
		}))
	for i := range int64(5) {
		f.send(1, "other")
		f.awaitCommit(1, i+1)
	}
	if count, offset := fetched.Load(), f.committed("g", 0); count > 10 || offset > 0 {
		t.Errorf("with no record handled, %d were fetched and offset %d committed", count, offset)
	}
	close(gate)
	f.awaitCommit(0, total)
}

func TestRevocationDrainsSoThatNoRecordIsRepeatedOrReordered(t *testing.T) {
	t.Parallel()
	f := on(t, troupetest.StartCluster(t, fewCoordinators()...), 4)
	var seen [4]journal
	var handledBy [2]atomic.Int64
	member := func(id int) *client.Subscription {
		return f.subscribe(client.SubscriptionConfig{}, onRecord(func(_ actor.Context, r *record) {
			time.Sleep(5 * time.Millisecond) // So that a record is nearly always in hand.
			seen[r.Partition].add(r.Value)
			handledBy[id].Add(1)
		}))
	}
	sent := 0
	feedUntil := func(what string, holds func() bool) {
		f.await(what, func() bool {
			for p := range int32(4) {
				f.send(p, numbers(sent, sent+20)...)
			}
			sent += 20
			return holds()
		})
	}
	first := member(0)
	feedUntil("the first member", func() bool { return handledBy[0].Load() > 0 })
	member(1)
	feedUntil("the second member", func() bool { return handledBy[1].Load() > 0 })
	f.must(first.Close())
	for p := range int32(4) {
		f.awaitCommit(p, int64(sent))
		f.equal(seen[p].all(), numbers(0, sent))
	}
}

func TestAStuckActorIsLeftBehindAndItsRecordNotCommitted(t *testing.T) {
	f := newFixture(t, 1)
	f.send(0, "a", "stuck")
	var log journal
	stuck, gate := make(chan struct{}), make(chan struct{})
	defer close(gate)
	s := f.subscribe(client.SubscriptionConfig{DrainTimeout: 50 * time.Millisecond, Logger: log.logger()}, onRecord(func(_ actor.Context, r *record) {
		if r.Value == "stuck" {
			close(stuck)
			<-gate
		}
	}))
	<-stuck
	f.must(s.Close())
	f.equal([]any{f.committed("g", 0), log.count("did not finish in time")}, []any{int64(1), 1})
}

func TestSubscribeRefusesMistakesAtOnce(t *testing.T) {
	f := newFixture(t, 1)
	for mention, config := range map[string]client.SubscriptionConfig{
		"Group": {}, "Tries": {Group: "g", Tries: -1}, `"misspelt"`: {Group: "g", DeadLetterTopic: "misspelt"}, "for ever": {Group: "g", DeadLetterTopic: "events"},
	} {
		_, err := client.Subscribe(f.ctx, f, f.topic, onRecord(nil), config)
		f.refused(err, mention)
	}
}

func TestARecordThatStoppedItsPartitionIsNotSkippedByAGroupThatBeganAtLatest(t *testing.T) {
	f := newFixture(t, 1)
	f.send(0, "old")
	config := client.SubscriptionConfig{Start: client.Latest(), Tries: 1}
	broken := f.subscribe(config, onRecord(func(actor.Context, *record) { panic("boom") }))
	f.await("the partition", func() bool {
		lag, _ := broken.Lag(f.ctx)
		return len(lag) == 1
	})
	f.send(0, "new")
	f.await("the partition to stop", func() bool { return broken.Err() != nil })
	f.refused(broken.Close(), "offset 1")
	f.equal(f.committed("g", 0), int64(1))

	var seen journal
	f.subscribe(config, onRecord(func(_ actor.Context, r *record) { seen.add(r.Value) }))
	f.awaitCommit(0, 2)
	f.equal(seen.all(), []string{"new"})
}

func TestAnActorThatSpawnsAChildAndThenFailsToStartStopsItsPartition(t *testing.T) {
	f := newFixture(t, 1)
	var log journal
	s := f.subscribe(client.SubscriptionConfig{Logger: log.logger()}, actor.PropsFromFunc(func(ctx actor.Context) {
		if _, ok := ctx.Message().(*actor.Started); ok {
			ctx.Spawn(actor.PropsFromFunc(func(actor.Context) {}))
			panic("no database")
		}
	}))
	f.await("the partition to stop", func() bool { return s.Err() != nil || log.count("an actor panicked") > 3 })
	f.refused(s.Close(), "no database")
}

func TestACodecThatPanicsStopsOnlyThePartition(t *testing.T) {
	f := newFixture(t, 1)
	f.send(0, "long enough", "short")
	f.topic.Value = client.NewCodec(nil, func(data []byte) (string, error) { return string(data[8]), nil })
	s := f.subscribe(client.SubscriptionConfig{}, onRecord(func(actor.Context, *record) {}))
	f.await("the partition to stop", func() bool { return s.Err() != nil })
	f.refused(s.Close(), "offset 1: decode: panic: runtime error: index out of range")
}

func TestBytesThatAFailedTryChangedAreDeliveredAndGivenUpAsTheyWere(t *testing.T) {
	f := newFixture(t, 1)
	dead := f.newTopic("dead", 1)
	_, err := f.producer(client.ProducerConfig{}).Send(f.ctx, message{Key: "key", Value: "value", Headers: []client.Header{{Key: "h", Value: []byte("header")}}})
	f.must(err)
	var seen, log journal
	s, err := client.Subscribe(f.ctx, f, client.Topic[[]byte, []byte]{Name: "events"}, actor.PropsFromFunc(func(ctx actor.Context) {
		if r, ok := ctx.Message().(*client.Record[[]byte, []byte]); ok {
			seen.add(fmt.Sprintf("%s %s %s", r.Key, r.Value, r.Headers[0]))
			r.Key[0], r.Value[0], r.Headers[0].Value[0], r.Headers[0].Key = '!', '!', '!', "!"
			panic("boom")
		}
	}), client.SubscriptionConfig{Group: "g", Tries: 2, DeadLetterTopic: dead.Name, Logger: log.logger()})
	f.must(err)
	r := f.records(f.consumer(dead, client.ConsumerConfig{}), 1)[0]
	f.must(s.Close())
	seen.add(fmt.Sprintf("%s %s %s", r.Key, r.Value, r.Headers[0]))
	f.equal(seen.all(), slices.Repeat([]string{"key value {h header}"}, 3))
}

func TestCloseReportsAPartitionThatStopsWhileItDrains(t *testing.T) {
	f := newFixture(t, 2)
	f.send(0, "poison")
	inHand, draining := make(chan struct{}), make(chan struct{})
	drain := sync.OnceFunc(func() { close(draining) })
	s := f.subscribe(client.SubscriptionConfig{Tries: 1}, actor.PropsFromFunc(func(ctx actor.Context) {
		switch ctx.Message().(type) {
		case *record:
			close(inHand)
			<-draining
			panic("boom")
		case *actor.Stopped: // The idle partition's actor is first.
			drain()
		}
	}))
	<-inHand
	f.refused(s.Close(), "boom")
	f.refused(s.Err(), "boom")
}
