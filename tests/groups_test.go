package tests

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/rig"
	"github.com/troupe-broker/troupe/tests/wire"
)

// newGroup returns an outsider to a group that no other test uses.
func (c client) newGroup() wire.Member {
	c.t.Helper()
	name := "group-" + newTopicName()
	c.AwaitGroupCoordinator(name)
	return wire.Outsider(name)
}

// joinAssigned returns the first member of a broker-assigned group.
func (c client) joinAssigned(outsider wire.Member, topic wire.Topic) wire.Member {
	c.t.Helper()
	m := outsider.Named("member").In(0)
	reply := wire.Do(c.Conn, m.Report(topic))
	wire.ExpectCode(c.t, reply.ErrorCode, nil)
	return m.In(reply.MemberEpoch)
}

func TestASecondMemberGetsAShareOfThePartitions(t *testing.T) {
	forEachGroupProtocol(t, func(t *testing.T, protocol groupProtocol) {
		cluster := rig.Use(t, &testbed.Cluster{Nodes: []*testbed.Node{sharedNode}})
		g := newCrowd(t, cluster, cluster.CreateTopic(newTopicName(), 3), protocol)
		g.join()
		g.feed(30)
		g.awaitAllRead()
		g.join()
		g.awaitSettled()
		g.feed(30)
		g.awaitAllRead()
	})
}

func TestEachMemberGetsExactlyTheBytesThatItsLeaderGave(t *testing.T) {
	c := connect(t)
	topic, second := c.newTopic(1), dial(t, sharedNode)
	leader := c.JoinAlone(c.newGroup(), topic)
	follower := leader.Named(wire.Do(c.Conn, leader.Named("").Join(topic.Name)).MemberID)
	joining := wire.Send(second.Conn, follower.Join(topic.Name))
	wire.Await(t, "the rebalance", func() bool { return wire.Do(c.Conn, leader.Heartbeat()).ErrorCode == kerr.RebalanceInProgress.Code })
	leader = leader.In(wire.Do(c.Conn, leader.Join(topic.Name)).Generation)
	follower = follower.In(joining.Reply().Generation)

	shares := map[string][]byte{leader.ID: {0xff, 0, 1}, follower.ID: []byte("no assignor's format")}
	syncing := wire.Send(second.Conn, follower.Sync(nil))
	wire.Expect(t, "the leader's share", wire.Do(c.Conn, leader.Sync(shares)).MemberAssignment, shares[leader.ID])
	wire.Expect(t, "the follower's share", syncing.Reply().MemberAssignment, shares[follower.ID])
}

func TestAPartitionWithNoCommitHasOffsetMinusOne(t *testing.T) {
	c := connect(t)
	topic, m := c.newTopic(2), c.newGroup()
	c.Commit(m, topic.Partition(0).At(7))
	wire.Expect(t, "offset", c.Committed(m.Group, topic.Partition(1)), -1)

	old := wire.Do(c.Conn, wire.At(1, wire.OffsetFetch(m.Group, topic.Partition(1)))).Topics[0].Partitions[0]
	wire.ExpectCode(t, old.ErrorCode, nil)
	wire.Expect(t, "offset in v1", old.Offset, -1)
}

func TestARestartKeepsMembersAndOffsetsButNoDeletedGroup(t *testing.T) {
	node := newNode(t, nil)
	c := node.start()
	topic := c.newTopic(1)
	p := topic.Partition(0)
	classic, assigned, deleted := c.JoinAlone(c.newGroup(), topic, 0), c.joinAssigned(c.newGroup(), topic), c.newGroup()
	for _, m := range []wire.Member{classic, assigned, deleted} {
		c.Commit(m, p.At(7))
	}
	wire.ExpectCode(t, wire.Do(c.Conn, wire.DeleteGroups(deleted.Group)).Groups[0].ErrorCode, nil)

	node.kill()
	c = node.start()
	c.expectClassicMember(classic, p.At(7))
	c.expectAssignedMember(assigned, p.At(7))
	c.AwaitGroupCoordinator(deleted.Group)
	wire.Expect(t, "the deleted group's offset", c.Committed(deleted.Group, p), -1)
	var listed *kmsg.ListGroupsResponse
	wire.Await(t, "every coordinator", func() bool {
		listed = wire.Do(c.Conn, wire.Latest(&kmsg.ListGroupsRequest{}))
		return listed.ErrorCode == 0
	})
	if len(listed.Groups) != 2 || slices.ContainsFunc(listed.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == deleted.Group }) {
		t.Fatalf("the groups are %+v", listed.Groups)
	}
}

// expectClassicMember ends the test unless m is still in its generation, with
// partition 0 and the given offset.
func (c client) expectClassicMember(m wire.Member, offset wire.Position) {
	c.t.Helper()
	c.AwaitGroupCoordinator(m.Group)
	wire.ExpectCode(c.t, wire.Do(c.Conn, m.Heartbeat()).ErrorCode, nil)
	wire.Expect(c.t, "share", wire.Do(c.Conn, m.Sync(nil)).MemberAssignment, wire.Share(offset.Topic, 0))
	wire.Expect(c.t, "offset", c.Committed(m.Group, offset.Partition), offset.Value)
}

// expectAssignedMember is expectClassicMember for the broker-assigned protocol.
func (c client) expectAssignedMember(m wire.Member, offset wire.Position) {
	c.t.Helper()
	c.AwaitGroupCoordinator(m.Group)
	reply := wire.Do(c.Conn, m.Report(offset.Topic, 0))
	wire.ExpectCode(c.t, reply.ErrorCode, nil)
	wire.Expect(c.t, "member epoch", reply.MemberEpoch, m.Generation)
	wire.Expect(c.t, "share", reply.Assignment.Topics[0].Partitions, []int32{0})
	wire.Expect(c.t, "offset", c.Committed(m.Group, offset.Partition), offset.Value)
}

func TestAGroupsOwnSessionTimeoutAppliesWhileItRuns(t *testing.T) {
	c := newNode(t, map[string]string{
		"group.consumer.min.session.timeout.ms":    "500",
		"group.consumer.min.heartbeat.interval.ms": "100",
	}).start()
	topic := c.newTopic(1)
	hasty, other := c.joinAssigned(c.newGroup(), topic), c.joinAssigned(c.newGroup(), topic)
	set := func(name, value string) int16 {
		return wire.Do(c.Conn, wire.SetGroupConfig(hasty.Group, name, value)).Resources[0].ErrorCode
	}
	members := func(m wire.Member) int {
		return len(wire.Do(c.Conn, wire.ConsumerGroupDescribe(m.Group)).Groups[0].Members)
	}
	wire.ExpectCode(t, set("consumer.session.timeout.ms", "499"), kerr.InvalidConfig)
	wire.ExpectCode(t, set("consumer.heartbeat.interval.ms", "100"), nil)
	wire.ExpectCode(t, set("consumer.session.timeout.ms", "500"), nil)

	wire.Await(t, "the new interval", func() bool { return wire.Do(c.Conn, hasty.Report(topic, 0)).HeartbeatIntervalMillis <= 100 })
	wire.Await(t, "the silent member's removal", func() bool { return members(hasty) == 0 })
	wire.Expect(t, "members of the other group", members(other), 1)
}

func TestMembersCarryOnWhenTheirCoordinatorMoves(t *testing.T) {
	t.Parallel()
	cluster := startTrio(t)
	topic := cluster.CreateTopic("topic", 1)
	// These names hash alike, so one coordinator serves both.
	classic, assigned := wire.Outsider("Aa"), wire.Outsider("BB")
	c := dialCoordinator(t, cluster, classic.Group)
	classic, assigned = c.JoinAlone(classic, topic, 0), c.joinAssigned(assigned, topic)

	for round := range int64(2) {
		offset := topic.Partition(0).At(round + 1)
		c.Commit(classic, offset)
		c.Commit(assigned, offset)
		cluster.Outage(cluster.GroupCoordinator(classic.Group), func() {
			c = dialCoordinator(t, cluster, classic.Group)
			c.expectClassicMember(classic, offset)
			c.expectAssignedMember(assigned, offset)
		})
	}
}

func TestMembersComeAndDieWhileTheCoordinatorIsKilled(t *testing.T) {
	forEachGroupProtocol(t, func(t *testing.T, protocol groupProtocol) {
		cluster := startTrio(t)
		g := newCrowd(t, cluster, cluster.CreateTopic("topic", 6), protocol)
		g.shortenSessions()
		g.join()
		g.join()
		for range 3 {
			g.awaitSettled()
			g.feed(100)
			g.join()
			cluster.Outage(cluster.GroupCoordinator(g.name), func() {
				g.killOldest()
				g.join()
				// What is fed meanwhile is skipped if a new owner starts too far on.
				cluster.Await(func(context.Context) error {
					g.feed(10)
					if !protocol.followsCoordinator {
						return nil // It settles once the node is back.
					}
					return g.unsettled()
				})
			})
			g.killOldest()
		}
		g.awaitSettled()
		g.awaitAllRead()
		cluster.Await(func(context.Context) error {
			if committed := cluster.Committed(g.name); committed != int64(g.fed) {
				return fmt.Errorf("%d of %d records are committed", committed, g.fed)
			}
			return nil
		})
	})
}
