package interop

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/rig"
	"github.com/troupe-broker/troupe/tests/wire"
)

// A subscription names a group, and the topic of the same name that it reads.
type subscription struct{ addr, name string }

// A consumer is one library's way to be a member of a group. It reads from the
// start, passes on each value, commits, and leaves the group when ctx ends.
type consumer func(ctx context.Context, to subscription, deliver func(value string)) error

func TestClientsShareAGroupsPartitionsAndHandThemOver(t *testing.T) {
	t.Parallel()
	java := javaClient(testbed.KafkaClassPath).compile(t, "testdata/Member.java")
	javaClassic := javaConsumer(java, "partition.assignment.strategy=org.apache.kafka.clients.consumer.CooperativeStickyAssignor", "heartbeat.interval.ms=200")
	javaAssigned := javaConsumer(java, "group.protocol=consumer")
	oldJava := javaConsumer(javaClient(testbed.OldClientsClassPath).compile(t, "testdata/Member.java"),
		"partition.assignment.strategy=org.apache.kafka.clients.consumer.StickyAssignor", "heartbeat.interval.ms=200")
	pair := func(c consumer) [2]consumer { return [2]consumer{c, c} }

	for name, consumers := range map[string][2]consumer{
		"java-classic":             pair(javaClassic),
		"java-assigned":            pair(javaAssigned),
		"java-upgrade":             {javaClassic, javaAssigned},
		"java-downgrade":           {javaAssigned, javaClassic},
		"old-java":                 pair(oldJava),
		"confluent-kafka-classic":  pair(pythonConsumer("confluent_member.py", "classic")),
		"confluent-kafka-assigned": pair(pythonConsumer("confluent_member.py", "consumer")),
		"kcat":                     pair(kcatConsumer),
		"kafka-python":             pair(pythonConsumer("kafka_python_member.py")),
		"kafkajs":                  pair(kafkaJSConsumer),
		"franz-go-classic":         pair(franzConsumer()),
		"franz-go-assigned":        pair(franzConsumer(kgo.ServerSideBalancer())),
		"sarama":                   pair(saramaConsumer),
		"kafka-go":                 pair(kafkaGoConsumer),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newLiveGroup(t, "members-"+name)
			first := g.join(consumers[0])
			g.round("alone", 1)
			second := g.join(consumers[1])
			g.round("shared", 2)
			byFirst := first()
			g.round("left", 1)
			bySecond := second()

			// Either partition may be the one that moved.
			moved, kept := "shared-0", "shared-1"
			if slices.Contains(byFirst, moved) {
				moved, kept = kept, moved
			}
			wire.Expect(t, "the first member's records", byFirst, []string{"alone-0", "alone-1", kept})
			wire.Expect(t, "the second member's records", bySecond, []string{"left-0", "left-1", moved})
		})
	}
}

// A liveGroup is a group of real clients on a topic of two partitions.
type liveGroup struct {
	*rig.Rig
	t      *testing.T
	topic  wire.Topic
	conn   *wire.Conn
	rounds int64
}

func newLiveGroup(t *testing.T, name string) *liveGroup {
	t.Helper()
	conn := wire.Dial(t, subject.addr(t))
	conn.AwaitGroupCoordinator(name)
	return &liveGroup{Rig: subject.rig(t), t: t, topic: conn.CreateTopic(name, 2), conn: conn}
}

func (start sharedNode) rig(t *testing.T) *rig.Rig {
	t.Helper()
	cluster, err := start()
	wire.Check(t, err)
	return rig.Use(t, cluster)
}

// join starts a member, and returns a function that stops it and gives its values.
func (g *liveGroup) join(consume consumer) (leave func() []string) {
	ctx, stop := context.WithCancel(g.t.Context())
	var (
		running sync.WaitGroup
		mu      sync.Mutex
		values  []string
	)
	running.Go(func() {
		err := consume(ctx, subscription{g.Nodes[0].Addr, g.topic.Name}, func(value string) {
			mu.Lock()
			defer mu.Unlock()
			values = append(values, value)
		})
		if err != nil {
			g.t.Errorf("a member failed: %v", err)
		}
	})
	g.t.Cleanup(running.Wait)
	return func() []string {
		stop()
		running.Wait()
		return slices.Sorted(slices.Values(values))
	}
}

// round waits for the members to settle on even shares, and has them read and
// commit one more record in each partition.
func (g *liveGroup) round(label string, members int) {
	g.t.Helper()
	want := slices.Repeat([]int{2 / members}, members)
	g.await(func(ctx context.Context) error {
		if got := g.shares(ctx); !slices.Equal(got, want) {
			return fmt.Errorf("%s: the members have %v partitions, not %v", label, got, want)
		}
		return nil
	})
	for index := range int32(2) {
		g.conn.Append(g.topic.Partition(index), wire.Values(fmt.Sprint(label, "-", index)))
	}
	g.rounds++
	g.await(func(context.Context) error {
		if got := g.Committed(g.topic.Name); got != 2*g.rounds {
			return fmt.Errorf("%s: the offsets add up to %d, not %d", label, got, 2*g.rounds)
		}
		return nil
	})
}

// await gives up as soon as a member has failed.
func (g *liveGroup) await(check func(context.Context) error) {
	g.t.Helper()
	g.Await(func(ctx context.Context) error {
		if g.t.Failed() {
			g.t.FailNow()
		}
		return check(ctx)
	})
}

// shares counts each member's partitions, if the group is stable under either protocol.
func (g *liveGroup) shares(ctx context.Context) (counts []int) {
	name := g.topic.Name
	if groups, _ := g.Admin.DescribeConsumerGroups(ctx, name); groups[name].State == "Stable" {
		return convert(groups[name].Members, func(m kadm.ConsumerGroupMember) int { return len(m.Assignment[name]) })
	}
	if groups, _ := g.Admin.DescribeGroups(ctx, name); groups[name].State == "Stable" {
		for _, m := range groups[name].Members {
			if share, ok := m.Assigned.AsConsumer(); ok && len(share.Topics) == 1 {
				counts = append(counts, len(share.Topics[0].Partitions))
			} else {
				counts = append(counts, 0)
			}
		}
	}
	return counts
}
