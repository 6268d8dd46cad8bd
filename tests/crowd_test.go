package tests

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/tests/rig"
	"github.com/troupe-broker/troupe/tests/wire"
)

// A groupProtocol is how a client is made to speak it.
type groupProtocol struct {
	balancer kgo.Opt
	// A broker-assigned member of franz-go 1.22 that is refused a connection
	// dials the same node until it is back, and never asks who took over.
	followsCoordinator bool
}

func forEachGroupProtocol(t *testing.T, test func(*testing.T, groupProtocol)) {
	t.Parallel()
	for name, protocol := range map[string]groupProtocol{
		"classic":         {balancer: kgo.Balancers(kgo.RangeBalancer()), followsCoordinator: true},
		"broker-assigned": {balancer: kgo.ServerSideBalancer()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, protocol)
		})
	}
}

// A crowd is a group of franz-go members that read numbered records. It fails
// the test if a partition gets two owners in one generation.
type crowd struct {
	t          *testing.T
	cluster    *rig.Rig
	name       string // Of the group, and of its topic.
	partitions int
	options    []kgo.Opt
	feeder     *kgo.Client
	fed        int

	mu      sync.Mutex
	members []*crowdMember // The living, oldest first.
	owners  map[tenure]string
	read    map[string]bool
}

type tenure struct{ generation, partition int32 }

type crowdMember struct {
	link
	owned map[int32]bool
	stop  context.CancelFunc
}

func newCrowd(t *testing.T, cluster *rig.Rig, topic wire.Topic, protocol groupProtocol) *crowd {
	t.Helper()
	g := &crowd{
		t: t, cluster: cluster, name: topic.Name, owners: make(map[tenure]string), read: make(map[string]bool),
		feeder: cluster.Client(kgo.DefaultProduceTopic(topic.Name), kgo.RecordPartitioner(kgo.RoundRobinPartitioner())),
		// Offsets start at 0, and a member that finds none skips to the end.
		options: slices.Concat(cluster.Options(), []kgo.Opt{
			protocol.balancer,
			kgo.ConsumerGroup(topic.Name), kgo.ConsumeTopics(topic.Name), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
			kgo.AutoCommitMarks(), kgo.AutoCommitInterval(100 * time.Millisecond), kgo.HeartbeatInterval(100 * time.Millisecond),
		}),
	}
	cluster.Await(func(ctx context.Context) error {
		starts, err := cluster.Admin.ListStartOffsets(ctx, topic.Name)
		if err := errors.Join(err, starts.Error()); err != nil {
			return err
		}
		g.partitions = len(starts[topic.Name])
		return cluster.Admin.CommitAllOffsets(ctx, g.name, starts.Offsets())
	})
	return g
}

// shortenSessions has the members that join from now on taken for dead after two seconds.
func (g *crowd) shortenSessions() {
	g.t.Helper()
	g.options = append(g.options, kgo.SessionTimeout(2*time.Second))
	c := dialCoordinator(g.t, g.cluster, g.name)
	for _, setting := range [][2]string{{"consumer.heartbeat.interval.ms", "200"}, {"consumer.session.timeout.ms", "2000"}} {
		wire.ExpectCode(g.t, wire.Do(c.Conn, wire.SetGroupConfig(g.name, setting[0], setting[1])).Resources[0].ErrorCode, nil)
	}
}

func (g *crowd) join() {
	g.t.Helper()
	ctx, stop := context.WithCancel(g.t.Context())
	m := &crowdMember{owned: make(map[int32]bool), stop: stop}
	release := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, p := range partitions[g.name] {
			delete(m.owned, p)
		}
	}
	client, err := kgo.NewClient(append(slices.Clip(g.options), kgo.WithContext(ctx), m.dialer(),
		kgo.OnPartitionsRevoked(release), kgo.OnPartitionsLost(release),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
			id, generation := client.GroupMetadata()
			g.claim(m, id, generation, partitions[g.name])
		}))...)
	wire.Check(g.t, err)
	g.mu.Lock()
	g.members = append(g.members, m)
	g.mu.Unlock()

	var polling sync.WaitGroup
	g.t.Cleanup(polling.Wait)
	polling.Go(func() {
		defer client.Close()
		for ctx.Err() == nil {
			records := client.PollFetches(ctx).Records() // The client recovers from its errors.
			g.mu.Lock()
			for _, r := range records {
				g.read[string(r.Value)] = true
			}
			g.mu.Unlock()
			client.MarkCommitRecords(records...)
		}
	})
}

func (g *crowd) claim(m *crowdMember, id string, generation int32, partitions []int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range partitions {
		m.owned[p] = true
		if owner, taken := g.owners[tenure{generation, p}]; taken && owner != id && generation > 0 {
			g.t.Errorf("in generation %d, partition %d belongs to %s and to %s", generation, p, owner, id)
		}
		g.owners[tenure{generation, p}] = id
	}
}

// killOldest ends a member with no word to the group.
func (g *crowd) killOldest() {
	g.mu.Lock()
	m := g.members[0]
	g.members = g.members[1:]
	g.mu.Unlock()
	m.cut(true)
	m.stop()
}

func (g *crowd) feed(count int) {
	g.t.Helper()
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = kgo.StringRecord(strconv.Itoa(g.fed + i))
	}
	g.fed += count
	wire.Check(g.t, g.feeder.ProduceSync(rig.Context(g.t), records...).FirstErr())
}

// unsettled is nil once each partition has one living owner, and each member some.
func (g *crowd) unsettled() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	var owned []int32
	for i, m := range g.members {
		if len(m.owned) == 0 {
			return fmt.Errorf("member %d of %d has no partition", i+1, len(g.members))
		}
		owned = slices.AppendSeq(owned, maps.Keys(m.owned))
	}
	if slices.Sort(owned); len(owned) != g.partitions || len(slices.Compact(slices.Clone(owned))) != g.partitions {
		return fmt.Errorf("the members own partitions %v", owned)
	}
	return nil
}

func (g *crowd) awaitSettled() {
	g.t.Helper()
	g.cluster.Await(func(context.Context) error { return g.unsettled() })
}

func (g *crowd) awaitAllRead() {
	g.t.Helper()
	g.cluster.Await(func(context.Context) error {
		g.mu.Lock()
		defer g.mu.Unlock()
		if len(g.read) != g.fed {
			return fmt.Errorf("%d of %d records were read", len(g.read), g.fed)
		}
		return nil
	})
}
