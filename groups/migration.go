package groups

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/groups/internal/assign"
	"github.com/troupe-broker/troupe/groups/internal/records"
)

// migrant is a classic member on its way into a consumer group.
type migrant struct {
	id     string
	member *records.Member
	held   records.Assignment
}

// upgrade turns a classic group, empty or live, into a consumer group whose
// members are guests. It changes nothing if it fails.
func (c *Coordinator) upgrade(g *group) *rejection {
	generation := g.classic.generation
	var migrants []migrant
	for _, m := range inOrder(g.classic.members) {
		next, ok := c.asMigrant(m, generation)
		if !ok || g.classic.protocolType != consumerProtocolType {
			return &rejection{kerr.GroupIDNotFound, "The group is a live classic group whose protocol or assignor cannot be upgraded."}
		}
		if !m.newcomer { // A newcomer holds nothing, and may not know its id.
			migrants = append(migrants, next)
		}
	}

	c.groups[g.id] = g
	c.dissolveClassicGroup(g)
	// With the epoch ahead, the first heartbeat assigns and all guests rejoin.
	c.write(g.key(records.KindGroupEpoch), records.Epoch{Number: generation + 1}.Encode())
	c.write(g.key(records.KindTargetEpoch), records.Epoch{Number: generation}.Encode())
	for _, m := range migrants {
		c.addConsumer(g, m.id, m.member, m.held.Assigned, m.held)
	}
	c.resumeConsumerGroup(g)
	return nil
}

// asMigrant counts a member as holding all that it may: its last assignment,
// and also what it owned on joining, which it may not have given up yet.
func (c *Coordinator) asMigrant(m *classicMember, generation int32) (migrant, bool) {
	member, owned, subscriptionOK := c.asGuest(m)
	assigned, assignmentOK := c.decodeAssignment(m.assignment)
	held := records.Assignment{
		Epoch: generation, PreviousEpoch: generation,
		Assigned: assigned, Revoking: owned.Without(assigned), Since: make(map[assign.Partition]int32),
	}
	for _, p := range slices.Concat(assigned, owned) {
		held.Since[p] = generation
	}
	if len(held.Revoking) > 0 {
		held.Progress = records.Revoking
	}
	return migrant{m.id, member, held}, subscriptionOK && assignmentOK
}

func (c *Coordinator) downgradeIfOnlyGuests(g *group) bool {
	guests := g.consumer.guests
	if guests == 0 || guests < g.size() || guests > c.config.MaxSize {
		return false
	}
	c.downgrade(g)
	return true
}

// downgrade turns a consumer group with none but guests into a classic group.
// That has no leader, so it starts with a rebalance, even after a reload.
func (c *Coordinator) downgrade(g *group) {
	cg := g.classic
	cg.protocolType, cg.generation = consumerProtocolType, g.consumer.epoch.Number
	for id, m := range g.consumer.members {
		cg.add(&classicMember{
			id:                     id,
			instanceID:             m.InstanceID,
			clientID:               m.ClientID,
			clientHost:             m.ClientHost,
			sessionTimeoutMillis:   m.Classic.SessionTimeoutMillis,
			rebalanceTimeoutMillis: m.RebalanceTimeoutMillis,
			protocols:              m.Classic.Protocols,
			assignment:             c.encodeAssignment(g.consumer.assignments[id].Assigned),
		})
	}
	cg.protocol = cg.electProtocol()
	c.dissolveConsumerGroup(g)
	c.writeSnapshot(g)
	for _, m := range inOrder(cg.members) {
		c.touch(g, m)
	}
	if !g.empty() {
		c.rebalance(g)
	}
}
