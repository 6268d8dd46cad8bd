// Package rig lets a test use a cluster of real processes through franz-go, and
// kill the node that has a given role.
package rig

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// Patience bounds every wait. A failover on a loaded machine fits many times over.
const Patience = 2 * time.Minute

// A Rig is a cluster as one test sees it. Its methods end the test if they fail.
type Rig struct {
	*testbed.Cluster
	Admin  *kadm.Client
	client *kgo.Client
	t      *testing.T
}

// Start runs a cluster until the test ends.
func Start(t *testing.T, bed *testbed.Bed, config testbed.Config) *Rig {
	t.Helper()
	cluster, err := bed.Prepare(t.Context(), config) // A first build may outlast Patience.
	wire.Check(t, err)
	t.Cleanup(func() {
		for _, n := range cluster.Nodes {
			if t.Failed() {
				t.Logf("the log of node %d ends:\n%s", n.ID, n.LogTail())
			}
		}
		wire.Check(t, cluster.Close())
	})
	wire.Check(t, cluster.Start())
	wire.Check(t, cluster.WaitReady(Context(t)))
	return Use(t, cluster)
}

// Use gives the test a cluster that is running already.
func Use(t *testing.T, cluster *testbed.Cluster) *Rig {
	t.Helper()
	r := &Rig{Cluster: cluster, t: t}
	r.client = r.Client()
	r.Admin = kadm.NewClient(r.client)
	return r
}

// Context ends with the test, or when Patience runs out.
func Context(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Options connect a client that is quick to notice a failover.
func (r *Rig) Options() []kgo.Opt {
	return []kgo.Opt{
		kgo.SeedBrokers(r.Addrs()...),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.RequestRetries(int(Patience / (50 * time.Millisecond))),
		kgo.UnknownTopicRetries(-1),
		kgo.AlwaysRetryEOF(),
		kgo.ProducerLinger(0),
		kgo.FetchMaxWait(200 * time.Millisecond),
	}
}

// Client returns a client that is closed with the test.
func (r *Rig) Client(opts ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	client, err := kgo.NewClient(append(r.Options(), opts...)...)
	wire.Check(r.t, err)
	r.t.Cleanup(client.Close)
	return client
}

// Await polls until check finds nothing wrong.
func (r *Rig) Await(check func(context.Context) error) {
	r.t.Helper()
	ctx := Context(r.t)
	for err := check(ctx); err != nil; err = check(ctx) {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			r.t.Fatalf("gave up waiting: %v", err)
		}
	}
}

// CreateTopic creates a topic with a replica on every node.
func (r *Rig) CreateTopic(name string, partitions int32) wire.Topic {
	r.t.Helper()
	created, err := r.Admin.CreateTopic(Context(r.t), partitions, int16(len(r.Nodes)), nil, name)
	wire.Check(r.t, err)
	return wire.Topic{Name: name, ID: created.ID}
}

// Leader returns the running node that leads p.
func (r *Rig) Leader(p wire.Partition) *testbed.Node {
	r.t.Helper()
	return r.awaitNode(func(ctx context.Context) (int32, error) {
		topics, err := r.Admin.ListTopics(ctx, p.Topic.Name)
		return topics[p.Topic.Name].Partitions[p.Index].Leader, err
	})
}

// GroupCoordinator returns the running node that coordinates a group.
func (r *Rig) GroupCoordinator(group string) *testbed.Node {
	r.t.Helper()
	return r.awaitNode(func(ctx context.Context) (int32, error) {
		found := r.Admin.FindGroupCoordinators(ctx, group)[group]
		return found.NodeID, found.Err
	})
}

// TransactionCoordinator returns the running node that coordinates a transactional id.
func (r *Rig) TransactionCoordinator(name string) *testbed.Node {
	r.t.Helper()
	return r.awaitNode(func(ctx context.Context) (int32, error) {
		found := r.Admin.FindTxnCoordinators(ctx, name)[name]
		return found.NodeID, found.Err
	})
}

func (r *Rig) awaitNode(find func(context.Context) (int32, error)) (node *testbed.Node) {
	r.t.Helper()
	r.Await(func(ctx context.Context) error {
		id, err := find(ctx)
		if err != nil {
			return err
		} else if id < 1 || !r.Node(id).Running() {
			return fmt.Errorf("the role is with node %d, which is not running", id)
		}
		node = r.Node(id)
		return nil
	})
	return node
}

// Outage kills a node, calls meanwhile, and brings the node back into every ISR.
func (r *Rig) Outage(node *testbed.Node, meanwhile func()) {
	r.t.Helper()
	wire.Check(r.t, node.Kill())
	meanwhile()
	wire.Check(r.t, node.Start())
	wire.Check(r.t, r.WaitReady(Context(r.t)))
	r.Await(func(ctx context.Context) error {
		topics, err := r.Admin.ListTopicsWithInternal(ctx)
		topics.EachPartition(func(p kadm.PartitionDetail) {
			if len(p.ISR) < len(p.Replicas) || p.Leader < 0 {
				err = fmt.Errorf("%s-%d has leader %d and ISR %v", p.Topic, p.Partition, p.Leader, p.ISR)
			}
		})
		return err
	})
}

// Committed returns the sum of a group's offsets.
func (r *Rig) Committed(group string) (sum int64) {
	r.t.Helper()
	r.Await(func(ctx context.Context) error {
		req := wire.OffsetFetch(group)
		req.RequireStable = false
		// Left to route this itself, the client would keep dialling a dead coordinator.
		reply, err := req.RequestWith(ctx, r.client.Broker(int(r.GroupCoordinator(group).ID)))
		if err != nil {
			return err
		}
		for _, topic := range reply.Groups[0].Topics {
			for _, p := range topic.Partitions {
				sum += p.Offset
			}
		}
		return kerr.ErrorForCode(reply.Groups[0].ErrorCode) // With an error there are no topics.
	})
	return sum
}

// Values returns, sorted, all that a reader finds in a topic. To know where that
// ends it appends a last record to each partition, so it waits for transactions
// that are open.
func (r *Rig) Values(topic wire.Topic, isolation kgo.IsolationLevel) (values []string) {
	r.t.Helper()
	ctx := Context(r.t)
	topics, err := r.Admin.ListTopics(ctx, topic.Name)
	wire.Check(r.t, err)
	client := r.Client(kgo.ConsumeTopics(topic.Name), kgo.FetchIsolationLevel(isolation), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	ends := make(map[int32]int64)
	for partition := range topics[topic.Name].Partitions {
		end, err := client.ProduceSync(ctx, &kgo.Record{Topic: topic.Name, Partition: partition}).First()
		wire.Check(r.t, err)
		ends[partition] = end.Offset
	}
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		wire.Check(r.t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if record.Value != nil {
				values = append(values, string(record.Value))
			} else if end, unread := ends[record.Partition]; unread && record.Offset == end {
				delete(ends, record.Partition)
			}
		}
	}
	slices.Sort(values)
	return values
}
