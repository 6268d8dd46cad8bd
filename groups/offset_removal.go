package groups

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

func (c *Coordinator) offsetDelete(req *kmsg.OffsetDeleteRequest) kmsg.Response {
	g := c.groups[req.Group]
	switch {
	case req.Group == "":
		return refuse(req, kerr.InvalidGroupID)
	case g == nil:
		return refuse(req, kerr.GroupIDNotFound)
	case len(g.classic.members) > 0 && g.classic.protocolType != consumerProtocolType:
		return refuse(req, kerr.NonEmptyGroup)
	}

	resp := req.ResponseKind().(*kmsg.OffsetDeleteResponse)
	subscribed := g.subscriptions()
	for _, asked := range req.Topics {
		topic, _ := c.topics.ByName(asked.Topic)
		answer := kmsg.OffsetDeleteResponseTopic{Topic: asked.Topic}
		for _, p := range asked.Partitions {
			var err *kerr.Error
			switch {
			case !hasPartition(topic, p.Partition):
				err = kerr.UnknownTopicOrPartition
			case subscribed(topic.Name):
				err = kerr.GroupSubscribedToTopic
			case g.slot(topic.Name, p.Partition) != nil:
				c.write(g.offsetKey(topic.Name, p.Partition), nil)
			}
			answer.Partitions = append(answer.Partitions,
				kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: codeOf(err)})
		}
		resp.Topics = append(resp.Topics, answer)
	}
	return resp
}

func hasPartition(topic coordinator.Topic, partition int32) bool {
	return 0 <= partition && partition < topic.Partitions
}

// dropOffsets writes tombstones for a topic's doomed offsets.
func (c *Coordinator) dropOffsets(g *group, topic string, doomed func(*offsetSlot) bool) {
	for partition, slot := range inOrder(g.offsets[topic].slots) {
		if doomed(slot) {
			c.write(g.offsetKey(topic, partition), nil)
		}
	}
}

func everyOffset(*offsetSlot) bool { return true }

func (c *Coordinator) dropOffsetsOfDeletedTopics(g *group) {
	for name, offsets := range inOrder(g.offsets) {
		topic, exists := c.topics.ByName(name)
		if recreated := offsets.id != [16]byte{} && offsets.id != topic.ID; !exists || recreated {
			c.dropOffsets(g, name, everyOffset)
		}
	}
}

// scheduleSweep keeps the sweep timer running only while there are groups.
func (c *Coordinator) scheduleSweep() {
	if len(c.groups) == 0 {
		c.timers.Cancel(timer{kind: sweepTimer})
		return
	}
	c.timers.Set(timer{kind: sweepTimer}, c.now.Add(c.config.OffsetsRetentionCheckInterval))
}

// sweep expires offsets, and then the groups that are left with nothing.
func (c *Coordinator) sweep() {
	for _, g := range inOrder(c.groups) {
		c.expireOffsets(g)
		if g.empty() && len(g.offsets) == 0 && len(g.classic.promised) == 0 {
			c.deleteGroup(g)
		}
	}
	c.scheduleSweep()
}

// expireOffsets drops offsets that nobody subscribes to, once the retention
// has passed both since their commit and since the group became empty.
func (c *Coordinator) expireOffsets(g *group) {
	now := c.now.UnixMilli()
	var emptySince int64
	if g.empty() {
		emptySince = g.emptySince()
	}
	expired := func(slot *offsetSlot) bool {
		switch offset := slot.committed; {
		case len(slot.pending) > 0:
			return false
		case offset.ExpiresAt != -1:
			return now >= offset.ExpiresAt
		default:
			return now-max(offset.CommittedAt, emptySince) >= c.config.OffsetsRetention.Milliseconds()
		}
	}
	subscribed := g.subscriptions()
	for topic := range inOrder(g.offsets) {
		if !subscribed(topic) {
			c.dropOffsets(g, topic, expired)
		}
	}
}
