package groups

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups/internal/records"
	"github.com/troupe-broker/troupe/internal/coordinator"
)

// classicState is spelled as clients see it.
type classicState string

const (
	empty               classicState = "Empty"
	preparingRebalance  classicState = "PreparingRebalance"  // Members are joining.
	completingRebalance classicState = "CompletingRebalance" // The leader is assigning.
	stable              classicState = "Stable"
)

// classicGroup is the membership of a group that uses JoinGroup and SyncGroup.
type classicGroup struct {
	state        classicState
	generation   int32
	protocolType string
	protocol     string
	leader       string

	members   map[string]*classicMember
	instances map[string]string
	support   protocolSupport
	// promised holds ids handed out with MEMBER_ID_REQUIRED and not yet used.
	promised map[string]bool
	// joined counts the members whose join is parked.
	joined int
	// gatherUntil is set while a group that was empty waits for more members.
	gatherUntil time.Time
}

type classicMember struct {
	id                     string
	instanceID             *string
	clientID               string
	clientHost             string
	sessionTimeoutMillis   int32
	rebalanceTimeoutMillis int32
	protocols              []records.Protocol
	assignment             []byte

	// join and sync are its parked calls. While it has one, it cannot expire.
	join, sync *coordinator.Call
	// newcomer is set until its first join is answered.
	newcomer bool
	// owesSync is set from the answer to its join until its sync arrives.
	owesSync bool
}

func newClassicGroup() *classicGroup {
	return &classicGroup{
		state:     empty,
		members:   make(map[string]*classicMember),
		instances: make(map[string]string),
		support:   make(protocolSupport),
		promised:  make(map[string]bool),
	}
}

func (cg *classicGroup) add(m *classicMember) {
	cg.members[m.id] = m
	cg.support.count(m.protocols, 1)
	if m.instanceID != nil {
		cg.instances[*m.instanceID] = m.id
	}
}

func (cg *classicGroup) remove(m *classicMember) {
	delete(cg.members, m.id)
	cg.support.count(m.protocols, -1)
	if m.instanceID != nil {
		delete(cg.instances, *m.instanceID)
	}
}

// rebalanceTimeout is the longest that any member asked for.
func (cg *classicGroup) rebalanceTimeout() time.Duration {
	var longest int32
	for _, m := range cg.members {
		longest = max(longest, m.rebalanceTimeoutMillis)
	}
	return millis(longest)
}

// electProtocol lets each member vote for its favourite among the protocols
// that all support. Of two with equal votes, the first to get there wins.
func (cg *classicGroup) electProtocol() (winner string) {
	votes, most := make(map[string]int), 0
	for _, m := range inOrder(cg.members) {
		name, _ := cg.support.firstCommon(m.protocols, len(cg.members))
		if votes[name]++; votes[name] > most {
			winner, most = name, votes[name]
		}
	}
	return winner
}

// subscriptions errs on the side of yes where members' metadata is opaque.
func (cg *classicGroup) subscriptions() func(topic string) bool {
	topics := make(map[string]bool)
	for _, m := range cg.members {
		names, ok := decodeTopics(m.metadata(cg.protocol))
		if !ok || cg.protocolType != consumerProtocolType {
			return func(string) bool { return true }
		}
		for _, name := range names {
			topics[name] = true
		}
	}
	return func(topic string) bool { return topics[topic] }
}

// metadata is what the member sent for a protocol, or else for its favourite.
func (m *classicMember) metadata(protocol string) []byte {
	i := slices.IndexFunc(m.protocols, func(p records.Protocol) bool { return p.Name == protocol })
	return m.protocols[max(i, 0)].Metadata
}

// protocolSupport counts the members that offer each protocol.
type protocolSupport tally[string]

func (s protocolSupport) count(protocols []records.Protocol, delta int) {
	for _, p := range protocols {
		tally[string](s).add(p.Name, delta)
	}
}

// firstCommon finds the first of protocols that all of so many members offer.
func (s protocolSupport) firstCommon(protocols []records.Protocol, members int) (name string, ok bool) {
	for _, p := range protocols {
		if s[p.Name] == members {
			return p.Name, true
		}
	}
	return "", false
}

func sameProtocols(a, b []records.Protocol) bool {
	return slices.EqualFunc(a, b, func(a, b records.Protocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
}

// identifyInGeneration checks a classic group's member, then its generation.
func (g *group) identifyInGeneration(memberID string, instanceID *string, generation int32) *kerr.Error {
	if err := g.identify(memberID, instanceID); err != nil {
		return err
	}
	if generation != g.classic.generation {
		return kerr.IllegalGeneration
	}
	return nil
}

// touch restarts a member's session, or suspends it while a call is parked.
func (c *Coordinator) touch(g *group, m *classicMember) {
	if m.join != nil || m.sync != nil {
		c.timers.Cancel(timer{sessionTimer, g, m.id})
		return
	}
	c.extendSession(g, m.id, millis(m.sessionTimeoutMillis))
}

// refuseParked fails whatever calls a member has parked.
func (c *Coordinator) refuseParked(g *group, m *classicMember, err *kerr.Error) {
	if m.join != nil {
		c.out.Reply(m.join.Ticket, refuse(m.join.Request, err))
		g.classic.joined--
	}
	if m.sync != nil {
		c.out.Reply(m.sync.Ticket, refuse(m.sync.Request, err))
	}
	m.join, m.sync = nil, nil
}

// removeClassicMember forgets a member or a promised id, and nothing more.
func (c *Coordinator) removeClassicMember(g *group, id string) {
	c.timers.Cancel(timer{sessionTimer, g, id})
	delete(g.classic.promised, id)
	if m := g.classic.members[id]; m != nil {
		c.refuseParked(g, m, kerr.UnknownMemberID)
		g.classic.remove(m)
	}
}

// dissolveClassicGroup erases the membership, and sends waiting members back
// to join whatever replaces it.
func (c *Coordinator) dissolveClassicGroup(g *group) {
	for id, m := range inOrder(g.classic.members) {
		c.refuseParked(g, m, kerr.RebalanceInProgress)
		c.removeClassicMember(g, id)
	}
	for id := range g.classic.promised {
		c.removeClassicMember(g, id)
	}
	c.timers.Cancel(timer{kind: joinTimer, group: g})
	c.timers.Cancel(timer{kind: syncTimer, group: g})
	g.classic = newClassicGroup()
	if g.snapshot != nil {
		c.write(g.key(records.KindClassicGroup), nil)
	}
}

// writeSnapshot logs the group as it is now.
func (c *Coordinator) writeSnapshot(g *group) {
	cg := g.classic
	snapshot := kmsg.GroupMetadataValue{
		Version: 3, ProtocolType: cg.protocolType, Generation: cg.generation, CurrentStateTimestamp: c.now.UnixMilli(),
	}
	if len(cg.members) > 0 {
		snapshot.Protocol = &cg.protocol
	}
	if cg.leader != "" {
		snapshot.Leader = &cg.leader
	}
	for id, m := range inOrder(cg.members) {
		snapshot.Members = append(snapshot.Members, kmsg.GroupMetadataValueMember{
			MemberID:               id,
			InstanceID:             m.instanceID,
			ClientID:               m.clientID,
			ClientHost:             m.clientHost,
			RebalanceTimeoutMillis: m.rebalanceTimeoutMillis,
			SessionTimeoutMillis:   m.sessionTimeoutMillis,
			Subscription:           m.metadata(cg.protocol),
			Assignment:             m.assignment,
		})
	}
	c.write(g.key(records.KindClassicGroup), snapshot.AppendTo(nil))
}

// resumeClassicGroup goes back to the snapshot. One without a leader marks a
// rebalance that is still owed.
func (c *Coordinator) resumeClassicGroup(g *group) {
	cg, snapshot := g.classic, g.snapshot
	cg.generation, cg.protocolType = snapshot.Generation, snapshot.ProtocolType
	cg.protocol, cg.leader = orZero(snapshot.Protocol), orZero(snapshot.Leader)
	for _, stored := range snapshot.Members {
		m := &classicMember{
			id:                     stored.MemberID,
			instanceID:             stored.InstanceID,
			clientID:               stored.ClientID,
			clientHost:             stored.ClientHost,
			sessionTimeoutMillis:   stored.SessionTimeoutMillis,
			rebalanceTimeoutMillis: positiveOr(stored.RebalanceTimeoutMillis, stored.SessionTimeoutMillis),
			protocols:              []records.Protocol{{Name: cg.protocol, Metadata: stored.Subscription}},
			assignment:             stored.Assignment,
		}
		cg.add(m)
		cg.state = stable
		c.touch(g, m)
	}
	if cg.state == stable && (cg.leader == "" || len(cg.members) > c.config.MaxSize) {
		c.rebalance(g)
	}
}
