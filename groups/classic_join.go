package groups

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups/internal/records"
	"github.com/troupe-broker/troupe/internal/coordinator"
)

// join is a JoinGroup call, with the member as it describes itself.
type join struct {
	call   coordinator.Call
	req    *kmsg.JoinGroupRequest
	member *classicMember
}

func (c *Coordinator) joinGroup(call coordinator.Call, req *kmsg.JoinGroupRequest) kmsg.Response {
	if err := c.validateJoin(req); err != nil {
		return refuse(req, err)
	}
	j := join{call, req, &classicMember{
		id:                     req.MemberID,
		instanceID:             req.InstanceID,
		clientID:               call.ClientID,
		clientHost:             call.ClientHost,
		sessionTimeoutMillis:   req.SessionTimeoutMillis,
		rebalanceTimeoutMillis: positiveOr(req.RebalanceTimeoutMillis, req.SessionTimeoutMillis),
		protocols:              distinctProtocols(req.Protocols),
	}}

	g := c.groupOrBlank(req.Group)
	if g.consumer != nil && !g.empty() {
		return c.guestJoin(g, j)
	}
	if !c.hasRoomFor(g, req) {
		c.expel(g, req.MemberID) // Or the rebalance would wait for it.
		return refuse(req, kerr.GroupMaxSizeReached)
	}
	if err := g.admitJoin(j); err != nil {
		return refuse(req, err)
	}
	c.groups[g.id] = g
	if g.consumer != nil {
		c.downgrade(g)
	}

	cg := g.classic
	if req.MemberID != "" {
		return c.joinWithID(g, j)
	}
	if c.nameMember(j) {
		cg.promised[j.member.id] = true
		c.touch(g, j.member)
		return memberIDRequired(j)
	}
	if previous := cg.members[g.holderOf(req.InstanceID)]; previous != nil {
		return c.replaceStaticMember(g, j, previous)
	}
	c.addNewcomer(g, j)
	return nil
}

func (c *Coordinator) validateJoin(req *kmsg.JoinGroupRequest) *kerr.Error {
	switch session := millis(req.SessionTimeoutMillis); {
	case !validGroupID(req.Group):
		return kerr.InvalidGroupID
	case session < c.config.MinSessionTimeout || session > c.config.MaxSessionTimeout:
		return kerr.InvalidSessionTimeout
	case !storable(req.MemberID, orZero(req.InstanceID), req.ProtocolType):
		return kerr.InvalidRequest
	}
	for _, p := range req.Protocols {
		if !storable(p.Name) {
			return kerr.InvalidRequest
		}
	}
	return nil
}

// distinctProtocols copies the first offer of each name, so that a member
// neither counts twice nor pins its request's buffer.
func distinctProtocols(offers []kmsg.JoinGroupRequestProtocol) (protocols []records.Protocol) {
	seen := make(map[string]bool)
	for _, offer := range offers {
		if !seen[offer.Name] {
			seen[offer.Name] = true
			protocols = append(protocols, records.Protocol{Name: offer.Name, Metadata: bytes.Clone(offer.Metadata)})
		}
	}
	return protocols
}

// admitJoin checks a join to a classic or an empty group.
func (g *group) admitJoin(j join) *kerr.Error {
	cg, req := g.classic, j.req
	_, hasCommon := cg.support.firstCommon(j.member.protocols, len(cg.members))
	switch {
	case !hasCommon || req.ProtocolType == "" || len(cg.members) > 0 && req.ProtocolType != cg.protocolType:
		return kerr.InconsistentGroupProtocol
	case req.MemberID == "" || cg.promised[req.MemberID] && req.InstanceID == nil:
		return nil
	default:
		return g.identify(req.MemberID, req.InstanceID)
	}
}

// hasRoomFor counts only those that have rejoined during a rebalance, so that
// a group over a lowered limit shrinks to it.
func (c *Coordinator) hasRoomFor(g *group, req *kmsg.JoinGroupRequest) bool {
	cg := g.classic
	known := cg.members[req.MemberID]
	if req.MemberID == "" {
		known = cg.members[g.holderOf(req.InstanceID)]
	}
	if cg.state == preparingRebalance {
		return known != nil && known.join != nil || cg.joined < c.config.MaxSize
	}
	return known != nil || len(cg.members) < c.config.MaxSize
}

// nameMember gives a new member its id, and reports whether it must join again
// with it. That keeps a client that retries from leaving ghosts behind.
func (c *Coordinator) nameMember(j join) (mustConfirm bool) {
	if j.req.InstanceID != nil {
		j.member.id = c.newMemberID(*j.req.InstanceID)
		return false
	}
	j.member.id = c.newMemberID(j.call.ClientID)
	return j.req.Version >= 4
}

func memberIDRequired(j join) kmsg.Response {
	resp := refuse(j.req, kerr.MemberIDRequired).(*kmsg.JoinGroupResponse)
	resp.MemberID = j.member.id
	return resp
}

func (c *Coordinator) addNewcomer(g *group, j join) {
	delete(g.classic.promised, j.member.id)
	j.member.newcomer = true
	g.classic.protocolType = j.req.ProtocolType
	g.classic.add(j.member)
	c.parkJoin(g, j)
}

func (c *Coordinator) joinWithID(g *group, j join) kmsg.Response {
	cg := g.classic
	known := cg.members[j.member.id]
	if known == nil {
		c.addNewcomer(g, j)
		return nil
	}
	// An unchanged member has merely missed its answer, except that a leader
	// rejoins a stable group to have it reassigned.
	settled := cg.state == completingRebalance || cg.state == stable && known.id != cg.leader
	if settled && sameProtocols(known.protocols, j.member.protocols) {
		c.touch(g, known)
		return cg.joinResponse(j.req, known.id)
	}
	c.succeed(g, known, j.member, kerr.RebalanceInProgress)
	c.parkJoin(g, j)
	return nil
}

// succeed puts next in the place of previous, whose parked calls fail with err.
func (c *Coordinator) succeed(g *group, previous, next *classicMember, err *kerr.Error) {
	next.instanceID, next.assignment, next.newcomer = previous.instanceID, previous.assignment, previous.newcomer
	c.refuseParked(g, previous, err)
	c.removeClassicMember(g, previous.id)
	g.classic.add(next)
	if g.classic.leader == previous.id {
		g.classic.leader = next.id
	}
}

// replaceStaticMember lets a restarted instance take over its own work, with
// no rebalance if the group is stable and its protocol stays the same.
func (c *Coordinator) replaceStaticMember(g *group, j join, previous *classicMember) kmsg.Response {
	cg, previousLeader := g.classic, g.classic.leader
	c.succeed(g, previous, j.member, kerr.FencedInstanceID)
	if cg.state != stable || cg.electProtocol() != cg.protocol {
		c.parkJoin(g, j)
		return nil
	}
	c.writeSnapshot(g)
	c.touch(g, j.member)

	// A stable group would ignore a new assignment, so a leader must not make one.
	resp := cg.joinResponse(j.req, j.member.id)
	if j.req.Version >= 9 {
		resp.SkipAssignment = cg.leader == j.member.id
	} else {
		resp.LeaderID, resp.Members = previousLeader, nil
	}
	return resp
}

func (c *Coordinator) parkJoin(g *group, j join) {
	j.member.join = &j.call
	g.classic.joined++
	c.touch(g, j.member)
	if g.classic.state == empty || j.member.newcomer && g.classic.gathering() {
		c.gather(g)
	} else {
		c.rebalance(g)
	}
}

// joinResponse tells a member of the current generation. Only the leader
// learns of the other members.
func (cg *classicGroup) joinResponse(req kmsg.Request, memberID string) *kmsg.JoinGroupResponse {
	resp := req.ResponseKind().(*kmsg.JoinGroupResponse)
	resp.MemberID, resp.Generation, resp.LeaderID = memberID, cg.generation, cg.leader
	resp.ProtocolType, resp.Protocol = new(cg.protocolType), new(cg.protocol)
	if memberID == cg.leader {
		for id, m := range inOrder(cg.members) {
			resp.Members = append(resp.Members,
				kmsg.JoinGroupResponseMember{MemberID: id, InstanceID: m.instanceID, ProtocolMetadata: m.metadata(cg.protocol)})
		}
	}
	return resp
}
