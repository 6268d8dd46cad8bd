package troupetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// Leader returns the id of a partition's leader, once it has one that is neither
// stopped nor isolated.
func (c *Cluster) Leader(topic string, partition int32) (id int32) {
	c.t.Helper()
	c.await(topic, partition, func(_ context.Context, _ *actors.Node, _ controller.PartitionID, p *controller.Partition) error {
		if id = p.Leader; id == partitions.NoLeader || c.reachable()[id] == nil {
			return errors.New("it has no leader")
		}
		return nil
	})
	return id
}

// MoveLeader makes a node the leader of a partition, and its preferred one. It
// waits for the node's replica to be in sync, so no record is lost.
func (c *Cluster) MoveLeader(topic string, partition, to int32) {
	c.t.Helper()
	c.Node(to)
	c.await(topic, partition, func(ctx context.Context, node *actors.Node, id controller.PartitionID, p *controller.Partition) error {
		at := slices.Index(p.Replicas, to)
		if at < 0 {
			c.t.Fatalf("troupetest: node %d has no replica of %s-%d; nodes %v do", to, topic, partition, p.Replicas)
		} else if p.Leader == to {
			return nil
		}
		order := slices.Concat(p.Replicas[at:], p.Replicas[:at])
		_, err := node.Administer(ctx,
			controller.Command{Reassign: &controller.Reassign{PartitionID: id, Replicas: order}},
			controller.Command{Elect: &controller.Elect{PartitionID: id}})
		return errors.Join(err, fmt.Errorf("node %d leads it, with %v in sync", p.Leader, p.ISR))
	})
}

// await calls settled with the newest state of a partition until it returns nil.
func (c *Cluster) await(topic string, partition int32, settled func(context.Context, *actors.Node, controller.PartitionID, *controller.Partition) error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var err error
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		node := c.bestInformed()
		t := node.Image().Topic(topic)
		if t.Partition(partition) == nil {
			c.t.Fatalf("troupetest: there is no partition %d of a topic %q", partition, topic)
		}
		if err = settled(ctx, node, controller.PartitionID{Topic: t.ID, Partition: partition}, t.Partition(partition)); err == nil {
			return
		}
	}
	c.t.Fatalf("troupetest: gave up on %s-%d after %v: %v", topic, partition, patience, err)
}

func (c *Cluster) bestInformed() (best *actors.Node) {
	c.t.Helper()
	for _, node := range c.reachable() {
		if best == nil || node.Image().Index > best.Image().Index {
			best = node
		}
	}
	if best == nil {
		c.t.Fatal("troupetest: every node is stopped or isolated")
	}
	return best
}

func (c *Cluster) reachable() map[int32]*actors.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes := make(map[int32]*actors.Node)
	for id, node := range c.nodes {
		if !node.Actors().Isolated() {
			nodes[id] = node.Actors()
		}
	}
	return nodes
}
