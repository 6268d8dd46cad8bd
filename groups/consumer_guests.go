package groups

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups/internal/records"
)

// A guest is a member of a consumer group that speaks the classic protocol.
// Its generation is its member epoch and it is never the leader. Whenever it
// has a step to take, it is told to rejoin: its join reports what it owns and
// its sync fetches what it may have.

func (c *Coordinator) guestJoin(g *group, j join) kmsg.Response {
	if err := c.admitGuest(g, j); err != nil {
		return refuse(j.req, err)
	}
	member, owned, ok := c.asGuest(j.member)
	if !ok {
		return refuse(j.req, kerr.InconsistentGroupProtocol)
	}
	if j.req.MemberID == "" {
		if c.nameMember(j) {
			return memberIDRequired(j)
		}
		if holder := g.holderOf(j.req.InstanceID); holder != "" {
			c.transferInstance(g, holder, j.member.id)
		}
	}

	id := j.member.id
	c.updateConsumer(g, id, member)
	c.assignTargets(g)
	c.reconcile(g, id, report{epoch: g.consumer.assignments[id].Epoch, owned: owned})
	c.extendConsumerSession(g, id)
	c.relax(g, id)
	c.hurry(g, id) // Until it syncs.

	resp := j.req.ResponseKind().(*kmsg.JoinGroupResponse)
	resp.MemberID, resp.Generation = id, g.consumer.assignments[id].Epoch
	resp.ProtocolType, resp.Protocol = new(consumerProtocolType), new(j.member.protocols[0].Name)
	c.downgradeIfOnlyGuests(g) // It may have replaced the last of the others.
	return resp
}

func (c *Coordinator) admitGuest(g *group, j join) *kerr.Error {
	cg, req := g.consumer, j.req
	known := cg.members[req.MemberID]
	_, hasCommon := cg.support.firstCommon(j.member.protocols, cg.guests)
	switch {
	case known == nil && g.holderOf(req.InstanceID) == "" && g.size() >= c.config.ConsumerMaxSize:
		return kerr.GroupMaxSizeReached
	case !hasCommon || req.ProtocolType != consumerProtocolType:
		return kerr.InconsistentGroupProtocol
	case known != nil && known.Classic == nil:
		return kerr.UnknownMemberID
	case req.MemberID != "" && req.InstanceID != nil:
		return g.identify(req.MemberID, req.InstanceID)
	default:
		return nil
	}
}

func (g *group) identifyGuest(memberID string, instanceID *string, generation int32) *kerr.Error {
	switch err := g.identify(memberID, instanceID); {
	case err != nil:
		return err
	case g.consumer.members[memberID].Classic == nil:
		return kerr.UnknownMemberID
	case generation != g.consumer.assignments[memberID].Epoch:
		return kerr.IllegalGeneration
	default:
		return nil
	}
}

func (c *Coordinator) guestSync(g *group, req *kmsg.SyncGroupRequest) kmsg.Response {
	cg, id := g.consumer, req.MemberID
	if err := g.identifyGuest(id, req.InstanceID, req.Generation); err != nil {
		return refuse(req, err)
	}
	protocol, held := cg.members[id].Classic.Protocols[0], cg.assignments[id]
	if !expects(req, consumerProtocolType, protocol.Name) {
		return refuse(req, kerr.InconsistentGroupProtocol)
	}
	if held.Epoch < cg.epoch.Number && held.Progress != records.Revoking {
		c.hurry(g, id)
		return refuse(req, kerr.RebalanceInProgress)
	}
	c.relax(g, id)
	c.extendConsumerSession(g, id)
	return syncResponse(req, consumerProtocolType, protocol.Name, c.encodeAssignment(held.Assigned))
}

func (c *Coordinator) guestHeartbeat(g *group, req *kmsg.HeartbeatRequest) *kerr.Error {
	if err := g.identifyGuest(req.MemberID, req.InstanceID, req.Generation); err != nil {
		return err
	}
	c.extendConsumerSession(g, req.MemberID)
	if !g.consumer.mustRejoin(req.MemberID) {
		return nil
	}
	c.hurry(g, req.MemberID)
	return kerr.RebalanceInProgress
}

// mustRejoin spares a guest that waits for partitions until all are free,
// because each rejoin may interrupt its work.
func (cg *consumerGroup) mustRejoin(id string) bool {
	held := cg.assignments[id]
	if held.Epoch < cg.epoch.Number || held.Progress == records.Revoking {
		return true
	}
	if held.Progress == records.Stable {
		return false
	}
	for _, p := range cg.targets[id].Without(held.Assigned) {
		if cg.holders[p] > 0 {
			return false
		}
	}
	return true
}
