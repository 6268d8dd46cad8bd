package client_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/client"
)

func TestStartAndSeekTakeAnyPosition(t *testing.T) {
	f := newFixture(t, 1)
	p, epoch := f.producer(client.ProducerConfig{}), time.Now()
	for i, value := range numbers(0, 5) {
		_, err := p.Send(f.ctx, message{Value: value, Timestamp: epoch.Add(time.Duration(i-5) * time.Second)})
		f.must(err)
	}
	positions := []client.Position{client.AtOffset(3), client.Earliest(), client.AtTime(epoch.Add(-3500 * time.Millisecond)), client.AtOffset(4)}
	for _, group := range []string{"", "g"} {
		seeker := f.consumer(f.topic, client.ConsumerConfig{Group: group, Start: client.AtOffset(1)})
		f.equal(f.read(seeker, 1), []string{"1"})
		for i, want := range []string{"3", "0", "2", "4"} {
			f.must(seeker.Seek(f.ctx, partition(0), positions[i]))
			f.equal(f.read(seeker, 1), []string{want})
		}
		f.refused(seeker.Seek(f.ctx, partition(1), client.Earliest()), "events-1")
		f.refused(seeker.Seek(f.ctx, partition(0), client.AtOffset(-1)), "negative")
	}

	tail := f.consumer(f.topic, client.ConsumerConfig{Start: client.Latest()})
	unpolled := f.consumer(f.topic, client.ConsumerConfig{Start: client.Latest()})
	f.must(unpolled.Seek(f.ctx, partition(0), client.AtOffset(2)))
	f.send(0, "new")
	f.equal(f.read(tail, 1), []string{"new"})
	f.equal(f.read(unpolled, 1), []string{"2"})
}

func TestIsolationAndLagAcrossTransactions(t *testing.T) {
	f := newFixture(t, 1)
	writer := f.Client(kgo.TransactionalID("writer"))
	for _, value := range []string{"aborted", "committed"} {
		f.must(writer.BeginTransaction())
		f.must(writer.ProduceSync(f.ctx, &kgo.Record{Topic: "events", Value: []byte(value)}).FirstErr())
		f.must(writer.EndTransaction(f.ctx, value == "committed"))
	}
	f.equal(f.read(f.consumer(f.topic, client.ConsumerConfig{ReadUncommitted: true}), 2), []string{"aborted", "committed"})

	c := f.consumer(f.topic, client.ConsumerConfig{})
	lag := func() int64 {
		lags, err := c.Lag(f.ctx)
		f.must(err)
		return lags[partition(0)]
	}
	f.await("both markers", func() bool { return lag() == 4 })
	f.equal(f.read(c, 1), []string{"committed"})
	f.await("no lag", func() bool {
		brief, cancel := context.WithTimeout(f.ctx, 20*time.Millisecond)
		defer cancel()
		records, _ := c.Poll(brief)
		f.equal(len(records), 0)
		return lag() == 0
	})
}

func TestAutomaticCommitsCoverOnlyWhatWasHandled(t *testing.T) {
	f := newFixture(t, 1)
	f.send(0, numbers(0, 10)...)
	first := f.consumer(f.topic, client.ConsumerConfig{Group: "g", CommitInterval: 100 * time.Millisecond})
	f.equal(f.read(first, 3), numbers(0, 3))
	f.await("a commit", func() bool { return f.committed("g", 0) == 2 })
	f.must(first.Close())
	if _, err := first.Poll(f.ctx); !errors.Is(err, client.ErrClosed) {
		t.Errorf("polled %v after Close", err)
	}

	second := f.consumer(f.topic, client.ConsumerConfig{Group: "g", CommitInterval: time.Hour})
	f.equal(f.read(second, 4), numbers(2, 6))
	f.must(second.Close())
	f.equal(f.committed("g", 0), int64(5))
}

func TestManualCommits(t *testing.T) {
	f := newFixture(t, 1)
	f.send(0, numbers(0, 10)...)
	c := f.consumer(f.topic, client.ConsumerConfig{Group: "g", ManualCommit: true})
	f.read(c, 2)
	f.must(c.Commit(f.ctx))
	f.equal(f.committed("g", 0), int64(2))
	f.read(c, 2)
	done := make(chan error)
	c.CommitAsync(func(err error) { done <- err })
	f.must(<-done)
	f.equal(f.committed("g", 0), int64(4))
	f.must(c.CommitOffsets(f.ctx, client.Offsets{partition(0): 1}))
	f.refused(c.CommitOffsets(f.ctx, client.Offsets{partition(9): 1}), "events-9")
	f.read(c, 4)
	f.must(c.Close())
	f.equal(f.committed("g", 0), int64(1))

	f.refused(f.consumer(f.topic, client.ConsumerConfig{}).Commit(f.ctx), "group")
}

func TestARecordThatCannotBeDecodedIsReportedInItsTurn(t *testing.T) {
	f := newFixture(t, 1)
	f.send(0, "1", "2", "three", "4")
	c, err := client.NewConsumer(f.ctx, f, client.Topic[string, int]{Name: "events"}, client.ConsumerConfig{})
	f.must(err)
	var seen []any
	for len(seen) < 4 {
		records, err := c.Poll(f.ctx)
		if bad, ok := errors.AsType[*client.RecordError](err); ok {
			f.refused(err, "events-0, offset 2: decode the value")
			seen, err = append(seen, string(bad.Record.Value)), nil
		}
		f.must(err)
		for _, r := range records {
			seen = append(seen, r.Value)
		}
	}
	f.must(c.Close())
	f.equal(seen, []any{1, 2, "three", 4})
}

func TestAConsumerRefusesMistakesAtOnce(t *testing.T) {
	f := newFixture(t, 1)
	for mention, config := range map[string]client.ConsumerConfig{
		`"misspelt"`: {Group: "g", MoreTopics: []string{"misspelt"}}, "Assignor": {Assignor: 9},
		"MaxPollRecords": {MaxPollRecords: -1}, "Start": {Group: "g", Start: client.AtOffset(-2)},
	} {
		_, err := client.NewConsumer(f.ctx, f, f.topic, config)
		f.refused(err, mention)
	}
}

func TestEveryAssignorSharesPartitionsBetweenMembers(t *testing.T) {
	f := newFixture(t, 4)
	for name, assignor := range map[string]client.Assignor{
		"cooperative-sticky": client.CooperativeSticky, "sticky": client.Sticky, "range": client.Range, "roundrobin": client.RoundRobin,
	} {
		var owners sync.Map
		listener := func(member int) client.RebalanceListener {
			return client.RebalanceListener{
				Assigned: func(_ context.Context, partitions []client.TopicPartition) (client.Offsets, error) {
					for _, p := range partitions {
						if other, taken := owners.Swap(p, member); taken && other != member {
							t.Errorf("%s gave %v to two members", name, p)
						}
					}
					return nil, nil
				},
				Revoked: func(_ context.Context, partitions []client.TopicPartition) {
					for _, p := range partitions {
						owners.Delete(p)
					}
				},
			}
		}
		for member := range 2 {
			f.consumer(f.topic, client.ConsumerConfig{Group: name, Assignor: assignor, Listener: listener(member)})
			f.await("even shares", func() bool {
				var shares [2]int
				for _, owner := range owners.Range {
					shares[owner.(int)]++
				}
				return shares == [2]int{4 - 2*member, 2 * member}
			})
		}
		groups, err := kadm.NewClient(f.Client()).DescribeGroups(f.ctx, name)
		f.must(err)
		f.equal(groups[name].Protocol, name)
	}
}

func TestAListenersOffsetsOverruleTheGroups(t *testing.T) {
	f := newFixture(t, 1)
	f.send(0, numbers(0, 10)...)
	var calls journal
	c := f.consumer(f.topic, client.ConsumerConfig{Group: "g", ManualCommit: true, Listener: client.RebalanceListener{
		Assigned: func(_ context.Context, partitions []client.TopicPartition) (client.Offsets, error) {
			if calls.add(fmt.Sprint("assigned ", partitions)); calls.count("assigned") == 1 {
				return nil, errors.New("the database is down")
			}
			return client.Offsets{partition(0): 7}, nil
		},
		Revoked: func(_ context.Context, partitions []client.TopicPartition) {
			calls.add(fmt.Sprint("revoked ", partitions))
		},
	}})
	_, err := c.Poll(f.ctx)
	f.refused(err, "the database is down")
	f.equal(f.read(c, 1), []string{"7"})
	f.must(c.Close())
	f.equal(calls.all(), []string{"assigned [{events 0}]", "assigned [{events 0}]", "revoked [{events 0}]"})
}

func TestPartitionsThatAreAddedLaterAreReadFromTheirStart(t *testing.T) {
	f := newFixture(t, 1)
	grown := make(chan struct{})
	c, err := client.NewConsumer(f.ctx, f, f.topic, client.ConsumerConfig{
		Group: "g", Start: client.Latest(), Options: append(quickRebalances(), kgo.MetadataMaxAge(200*time.Millisecond)),
		Listener: client.RebalanceListener{Assigned: func(context.Context, []client.TopicPartition) (client.Offsets, error) {
			<-grown
			return nil, nil
		}},
	})
	f.must(err)
	f.Cleanup(func() { _ = c.Close() })
	f.newTopic("events", 2)
	f.send(1, "early")
	close(grown)
	f.equal(f.read(c, 1), []string{"early"})
}
