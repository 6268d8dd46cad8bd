// Package cluster_test runs clusters of real processes through failures and growth.
package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/testbed"
)

// patience bounds every wait. It is far more than a busy machine needs.
const patience = 60 * time.Second

var bed *testbed.Bed

func TestMain(m *testing.M) { testbed.RunTests(m, &bed) }

// rig is one test's cluster. Whatever goes wrong in its methods fails the test.
type rig struct {
	*testbed.Cluster
	t *testing.T
}

// prepare makes the test parallel, and gives it nodes that are yet to be started.
func prepare(t *testing.T, nodes int, settings map[string]string) *rig {
	t.Helper()
	t.Parallel()
	c, err := bed.Prepare(t.Context(), testbed.Config{Broker: testbed.Troupe, Nodes: nodes, Settings: settings})
	r := &rig{c, t}
	r.must(err)
	for _, n := range c.Nodes {
		n.Flags = append(n.Flags, "--set", "broker.rack="+rack(n.ID))
	}
	t.Cleanup(func() {
		for _, n := range c.Nodes {
			if t.Failed() {
				t.Logf("node %d's log ends:\n%s", n.ID, n.LogTail())
			}
		}
		r.must(c.Close())
	})
	return r
}

// rack is different for each node, so that a fetch can ask for any replica.
func rack(node int32) string { return fmt.Sprint("rack-", node) }

func start(t *testing.T, nodes int, settings map[string]string) *rig {
	t.Helper()
	r := prepare(t, nodes, settings)
	r.start(r.Nodes...)
	return r
}

// start returns once the nodes serve clients.
func (r *rig) start(nodes ...*testbed.Node) {
	r.t.Helper()
	for _, n := range nodes {
		r.must(n.Start())
	}
	for _, n := range nodes {
		r.await(fmt.Sprintf("node %d to serve", n.ID), func(ctx context.Context) error {
			if !n.Running() {
				r.t.Fatalf("node %d has exited", n.ID)
			}
			_, err := ask(ctx, n, kmsg.NewPtrApiVersionsRequest())
			return err
		})
	}
}

func (r *rig) stop(n *testbed.Node) {
	r.t.Helper()
	r.must(n.Stop(r.context()))
}

func (r *rig) context() context.Context {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	r.t.Cleanup(cancel)
	return ctx
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// await repeats a check until it passes. One try is cut short, since it may
// have gone to a node that is paused.
func (r *rig) await(what string, check func(context.Context) error) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(r.t.Context(), 5*time.Second)
		err := check(ctx)
		if cancel(); err == nil {
			return
		} else if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s: %v", what, err)
		}
	}
}

func (r *rig) logged(n *testbed.Node, text string) bool {
	r.t.Helper()
	output, err := os.ReadFile(n.LogFile)
	r.must(err)
	return strings.Contains(string(output), text)
}

func (r *rig) awaitLog(n *testbed.Node, text string) {
	r.t.Helper()
	r.await(fmt.Sprintf("node %d to log %q", n.ID, text), func(context.Context) error { return unless(r.logged(n, text), "it has not") })
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// client retries sooner than by default, to keep the tests short.
func (r *rig) client(opts ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	var seeds []string
	for _, n := range r.running() {
		seeds = append(seeds, n.Addr)
	}
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
	}, opts...)...)
	r.must(err)
	r.t.Cleanup(client.Close)
	return client
}

// ask sends a request to one node, once, over a new connection.
func ask(ctx context.Context, n *testbed.Node, request kmsg.Request) (kmsg.Response, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(n.Addr))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.SeedBrokers()[0].Request(ctx, request)
}

// createTopic takes -1 for the default replication factor.
func (r *rig) createTopic(name string, partitions int32, factor int16) {
	r.t.Helper()
	_, err := kadm.NewClient(r.client()).CreateTopic(r.context(), partitions, factor, nil, name)
	r.must(err)
}

func describe(ctx context.Context, n *testbed.Node, topic string) (kmsg.MetadataResponseTopic, error) {
	response, err := ask(ctx, n, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	described := response.(*kmsg.MetadataResponse).Topics[0]
	return described, kerr.ErrorForCode(described.ErrorCode)
}

type partition = kmsg.MetadataResponseTopicPartition

// awaitPartitions waits until every running node says that of all a topic's partitions.
func (r *rig) awaitPartitions(topic, what string, wanted func(partition) bool) (described kmsg.MetadataResponseTopic) {
	r.t.Helper()
	for _, n := range r.running() {
		r.await(fmt.Sprintf("%s to be %s on node %d", topic, what, n.ID), func(ctx context.Context) (err error) {
			described, err = describe(ctx, n, topic)
			for _, p := range described.Partitions {
				err = errors.Join(err, unless(wanted(p), "partition %d has leader %d, replicas %v and ISR %v", p.Partition, p.Leader, p.Replicas, p.ISR))
			}
			return err
		})
	}
	return described
}

func (r *rig) awaitInSync(topic string, replicas int) kmsg.MetadataResponseTopic {
	r.t.Helper()
	return r.awaitPartitions(topic, fmt.Sprintf("in sync on %d replicas", replicas), func(p partition) bool { return len(p.ISR) == replicas })
}

func (r *rig) running() []*testbed.Node {
	return slices.DeleteFunc(slices.Clone(r.Nodes), func(n *testbed.Node) bool { return !n.Running() })
}

// awaitVoters waits for three voters that have the controller's whole log, and
// do not include the given nodes. It returns them, their leader first.
func (r *rig) awaitVoters(without ...*testbed.Node) (voters []*testbed.Node) {
	r.t.Helper()
	request := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)},
	}}
	r.await("three voters", func(ctx context.Context) error {
		response, err := ask(ctx, r.running()[0], request)
		if err != nil {
			return err
		}
		quorum := response.(*kmsg.DescribeQuorumResponse).Topics[0].Partitions[0]
		voters = nil
		for _, v := range quorum.CurrentVoters {
			if n := r.Node(v.ReplicaID); v.LogEndOffset < quorum.HighWatermark || slices.Contains(without, n) {
				return fmt.Errorf("the quorum is %+v", quorum)
			} else if voters = append(voters, n); n.ID == quorum.LeaderID {
				slices.Reverse(voters)
			}
		}
		return unless(len(voters) == 3 && voters[0].ID == quorum.LeaderID, "the quorum is %+v", quorum)
	})
	return voters
}
