package groups

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

func (c *Coordinator) syncGroup(call coordinator.Call, req *kmsg.SyncGroupRequest) kmsg.Response {
	if req.Group == "" {
		return refuse(req, kerr.InvalidGroupID)
	}
	if req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil) {
		return refuse(req, kerr.InconsistentGroupProtocol)
	}
	g := c.groupOrBlank(req.Group)
	if g.consumer != nil {
		return c.guestSync(g, req)
	}
	cg := g.classic
	switch err := g.identifyInGeneration(req.MemberID, req.InstanceID, req.Generation); {
	case err != nil:
		return refuse(req, err)
	case !expects(req, cg.protocolType, cg.protocol):
		return refuse(req, kerr.InconsistentGroupProtocol)
	case cg.state == preparingRebalance:
		return refuse(req, kerr.RebalanceInProgress)
	}

	m := cg.members[req.MemberID]
	c.refuseParked(g, m, kerr.RebalanceInProgress) // A retry overtakes its original.
	m.sync, m.owesSync = &call, false
	switch {
	case cg.state == stable:
		c.answerSync(g, m)
	case m.id == cg.leader:
		c.adoptAssignment(g, req.GroupAssignment)
	default:
		c.touch(g, m)
	}
	return nil
}

// expects reports whether a sync names this protocol, where it names one.
func expects(req *kmsg.SyncGroupRequest, protocolType, protocol string) bool {
	return (req.ProtocolType == nil || *req.ProtocolType == protocolType) && (req.Protocol == nil || *req.Protocol == protocol)
}

// adoptAssignment stores the leader's decision, and hands it out untouched.
func (c *Coordinator) adoptAssignment(g *group, shares []kmsg.SyncGroupRequestGroupAssignment) {
	cg := g.classic
	for _, m := range cg.members {
		m.assignment = nil
	}
	for _, share := range shares {
		if m := cg.members[share.MemberID]; m != nil {
			m.assignment = bytes.Clone(share.MemberAssignment)
		}
	}
	cg.state = stable
	c.writeSnapshot(g)
	for _, m := range inOrder(cg.members) {
		if m.sync != nil {
			c.answerSync(g, m)
		}
	}
}

func (c *Coordinator) answerSync(g *group, m *classicMember) {
	c.out.Reply(m.sync.Ticket, syncResponse(m.sync.Request, g.classic.protocolType, g.classic.protocol, m.assignment))
	m.sync = nil
	c.touch(g, m)
}

func syncResponse(req kmsg.Request, protocolType, protocol string, assignment []byte) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.SyncGroupResponse)
	resp.ProtocolType, resp.Protocol, resp.MemberAssignment = &protocolType, &protocol, assignment
	return resp
}

func (c *Coordinator) heartbeat(req *kmsg.HeartbeatRequest) *kerr.Error {
	if req.Group == "" {
		return kerr.InvalidGroupID
	}
	g := c.groupOrBlank(req.Group)
	if g.consumer != nil {
		return c.guestHeartbeat(g, req)
	}
	if err := g.identifyInGeneration(req.MemberID, req.InstanceID, req.Generation); err != nil {
		return err
	}
	c.touch(g, g.classic.members[req.MemberID])
	if g.classic.state == preparingRebalance {
		return kerr.RebalanceInProgress
	}
	return nil
}

// leaveGroup also serves administrators, who may remove members of either
// protocol, and static ones by instance id alone.
func (c *Coordinator) leaveGroup(req *kmsg.LeaveGroupRequest) kmsg.Response {
	if req.Group == "" {
		return refuse(req, kerr.InvalidGroupID)
	}
	leavers := req.Members
	if req.Version < 3 {
		leavers = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}

	g := c.groupOrBlank(req.Group)
	resp := req.ResponseKind().(*kmsg.LeaveGroupResponse)
	var leaving []string
	for _, leaver := range leavers {
		id := leaver.MemberID
		if id == "" {
			id = g.holderOf(leaver.InstanceID)
		}
		var err *kerr.Error
		if !g.classic.promised[id] {
			err = g.identify(id, leaver.InstanceID)
		}
		if err == nil {
			leaving = append(leaving, id)
		}
		resp.Members = append(resp.Members,
			kmsg.LeaveGroupResponseMember{MemberID: leaver.MemberID, InstanceID: leaver.InstanceID, ErrorCode: codeOf(err)})
	}
	if len(leaving) > 0 {
		c.expel(g, leaving...)
	}
	if req.Version < 3 {
		resp.ErrorCode, resp.Members = resp.Members[0].ErrorCode, nil
	}
	return resp
}
