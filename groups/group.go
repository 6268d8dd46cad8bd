package groups

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups/internal/records"
)

// group is everything kept under one group id.
type group struct {
	id      string
	offsets map[string]*topicOffsets

	// consumer is set for a consumer group, which leaves the fields below blank.
	consumer *consumerGroup
	// classic is the working state of a classic group. One that is used only
	// for its offsets is an empty classic group without a protocol type.
	classic *classicGroup
	// snapshot is the classic group as the log has it, if it does.
	snapshot *kmsg.GroupMetadataValue
}

func newGroup(id string) *group {
	return &group{id: id, offsets: make(map[string]*topicOffsets), classic: newClassicGroup()}
}

func (c *Coordinator) ensureGroup(id string) *group {
	g := c.groups[id]
	if g == nil {
		g = newGroup(id)
		c.groups[id] = g
	}
	return g
}

// groupOrBlank lets a request about an unknown group meet an empty one,
// without creating it.
func (c *Coordinator) groupOrBlank(id string) *group {
	if g := c.groups[id]; g != nil {
		return g
	}
	return newGroup(id)
}

func (g *group) size() int {
	if g.consumer != nil {
		return len(g.consumer.members)
	}
	return len(g.classic.members)
}

func (g *group) empty() bool { return g.size() == 0 }

// emptySince is when the last member left an empty group, in Unix milliseconds.
func (g *group) emptySince() int64 {
	if g.consumer != nil {
		return g.consumer.targetEpoch.Stamp
	}
	return orZero(g.snapshot).CurrentStateTimestamp
}

// subscriptions returns a test for whether any member may be reading a topic.
func (g *group) subscriptions() func(topic string) bool {
	if g.consumer != nil {
		return g.consumer.subscribesTo
	}
	return g.classic.subscriptions()
}

// identify checks that a member exists and, if static, has not been replaced.
func (g *group) identify(memberID string, instanceID *string) *kerr.Error {
	switch holder := g.holderOf(instanceID); {
	case holder != "" && holder != memberID:
		return kerr.FencedInstanceID
	case holder == "" && instanceID != nil, !g.has(memberID):
		return kerr.UnknownMemberID
	default:
		return nil
	}
}

func (g *group) has(memberID string) bool {
	if g.consumer != nil {
		return g.consumer.members[memberID] != nil
	}
	return g.classic.members[memberID] != nil
}

// holderOf is the member id of a static member, or "" if there is none.
func (g *group) holderOf(instanceID *string) string {
	switch {
	case instanceID == nil:
		return ""
	case g.consumer != nil:
		return g.consumer.instances[*instanceID]
	default:
		return g.classic.instances[*instanceID]
	}
}

func (c *Coordinator) extendSession(g *group, memberID string, timeout time.Duration) {
	c.timers.Set(timer{sessionTimer, g, memberID}, c.now.Add(timeout))
}

// expel removes members and has the rest take over their work.
func (c *Coordinator) expel(g *group, memberIDs ...string) {
	if g.consumer != nil {
		for _, id := range memberIDs {
			c.removeConsumer(g, id)
		}
		c.consumersLeft(g)
		return
	}
	before := len(g.classic.members)
	for _, id := range memberIDs {
		c.removeClassicMember(g, id)
	}
	if len(g.classic.members) < before {
		c.rebalance(g)
	} else {
		c.completeJoinIfReady(g) // It may have waited only for a promised id.
	}
}

// deleteGroup erases an empty group and its offsets.
func (c *Coordinator) deleteGroup(g *group) {
	for topic := range inOrder(g.offsets) {
		c.dropOffsets(g, topic, everyOffset)
	}
	c.dissolveClassicGroup(g)
	c.dissolveConsumerGroup(g)
	delete(c.groups, g.id)
}

func validGroupID(id string) bool { return id != "" && storable(id) }

// storable reports whether records can hold the strings. Newer requests can
// carry longer ones.
func storable(texts ...string) bool {
	return !slices.ContainsFunc(texts, func(s string) bool { return len(s) > records.MaxString })
}
