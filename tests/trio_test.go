package tests

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/rig"
	"github.com/troupe-broker/troupe/tests/wire"
)

// startTrio gives the test three nodes, on which groups are quick to form and
// to notice the dead.
func startTrio(t *testing.T) *rig.Rig {
	t.Helper()
	return rig.Start(t, bed, testbed.Config{Broker: broker, Nodes: 3, Settings: map[string]string{
		"group.initial.rebalance.delay.ms":         "0",
		"group.min.session.timeout.ms":             "1000",
		"group.consumer.min.session.timeout.ms":    "1000",
		"group.consumer.min.heartbeat.interval.ms": "100",
	}})
}

// dialCoordinator connects to a group's coordinator once that has loaded.
func dialCoordinator(t *testing.T, cluster *rig.Rig, group string) (c client) {
	t.Helper()
	cluster.Await(func(context.Context) error {
		c = dial(t, cluster.GroupCoordinator(group))
		err := kerr.ErrorForCode(wire.Do(c.Conn, wire.OffsetFetch(group)).Groups[0].ErrorCode)
		if err != nil {
			c.Close()
		}
		return err
	})
	return c
}

// dialLeader connects to a partition's leader.
func dialLeader(t *testing.T, cluster *rig.Rig, p wire.Partition) client {
	t.Helper()
	c := dial(t, cluster.Leader(p))
	c.AwaitLeader(p)
	return c
}

// A link is a client's connections, which a test can cut.
type link struct {
	mu    sync.Mutex
	conns []net.Conn
	dead  bool
}

func (l *link) dialer() kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.dead {
			return nil, net.ErrClosed
		}
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err == nil {
			l.conns = append(l.conns, conn)
		}
		return conn, err
	})
}

// cut closes every connection. If it is for good, no other can be made.
func (l *link) cut(forGood bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close() // The client may have closed it already.
	}
	l.conns, l.dead = nil, forGood
}

func TestRetriesAfterAFailoverOrACutLinkAreStoredOnce(t *testing.T) {
	t.Parallel()
	cluster := startTrio(t)
	// With the same replicas, all partitions have the same leader.
	spec := kmsg.CreateTopicsRequestTopic{Topic: "stream", NumPartitions: -1, ReplicationFactor: -1}
	for index := range int32(streamPartitions) {
		spec.ReplicaAssignment = append(spec.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: index, Replicas: []int32{1, 2, 3}})
	}
	created := wire.Do(dial(t, cluster.Node(1)).Conn, wire.CreateTopics(spec)).Topics[0]
	wire.ExpectCode(t, created.ErrorCode, nil)
	topic := wire.Topic{Name: spec.Topic, ID: created.TopicID}

	var l link
	stream := streamTo(t, topic, append(cluster.Options(), l.dialer())...)
	for range 5 {
		stream.awaitProgress()
		l.cut(false)
	}
	stream.awaitProgress()
	wire.Check(t, cluster.Leader(topic.Partition(0)).Kill())
	stream.awaitProgress()
	stream.finish(dialLeader(t, cluster, topic.Partition(0)))
}
