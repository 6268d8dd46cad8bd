package groups

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups/internal/assign"
	"github.com/troupe-broker/troupe/groups/internal/records"
	"github.com/troupe-broker/troupe/internal/coordinator"
)

// Member epochs with a meaning of their own.
const (
	joinEpoch  = 0
	leaveEpoch = -1
	pauseEpoch = -2 // A static member leaves, and its partitions wait for it.
)

type (
	heartbeatRequest  = kmsg.ConsumerGroupHeartbeatRequest
	heartbeatResponse = kmsg.ConsumerGroupHeartbeatResponse
)

// rejection is an error with the message that the client shows for it.
type rejection struct {
	err     *kerr.Error
	message string
}

func (c *Coordinator) consumerGroupHeartbeat(call coordinator.Call, req *heartbeatRequest) kmsg.Response {
	resp := req.ResponseKind().(*heartbeatResponse)
	rejected := validateHeartbeat(req)
	if rejected == nil {
		if req.MemberEpoch == joinEpoch {
			rejected = c.joinConsumer(call, req, resp)
		} else {
			rejected = c.hearFromConsumer(call, req, resp)
		}
	}
	if rejected != nil {
		resp.ErrorCode, resp.ErrorMessage = rejected.err.Code, &rejected.message
	}
	return resp
}

func validateHeartbeat(req *heartbeatRequest) *rejection {
	if problem := malformation(req); problem != "" {
		return &rejection{kerr.InvalidRequest, problem}
	}
	if req.ServerAssignor != nil && assign.ByName(*req.ServerAssignor) == nil {
		return &rejection{kerr.UnsupportedAssignor, "The supported assignors are uniform and range."}
	}
	if req.SubscribedTopicRegex != nil {
		if _, err := regexp.Compile(*req.SubscribedTopicRegex); err != nil {
			return &rejection{kerr.InvalidRegularExpression, fmt.Sprintf("%.1000s", err)}
		}
	}
	return nil
}

// malformation says what makes a heartbeat an invalid request, if anything.
func malformation(req *heartbeatRequest) string {
	blank := func(s *string) bool { return s != nil && strings.TrimSpace(*s) == "" }
	joining := req.MemberEpoch == joinEpoch
	switch {
	case blank(&req.MemberID) && (req.Version >= 1 || !joining):
		return "The member id is empty."
	case blank(&req.Group):
		return "The group id is empty."
	case blank(req.InstanceID) || blank(req.RackID):
		return "An instance id or rack id may be null, but not empty."
	case !storable(req.Group, req.MemberID, orZero(req.InstanceID), orZero(req.RackID), orZero(req.SubscribedTopicRegex)),
		!storable(req.SubscribedTopicNames...):
		return "A string is longer than 32767 bytes."
	case req.MemberEpoch < pauseEpoch:
		return "The member epoch is below -2."
	case req.MemberEpoch == pauseEpoch && req.InstanceID == nil:
		return "Only a static member may leave with epoch -2."
	case !joining:
		return ""
	case req.RebalanceTimeoutMillis < 0:
		return "A joining member must give its rebalance timeout."
	case req.Topics == nil || len(req.Topics) > 0:
		return "A joining member must report an empty list of partitions."
	case req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil:
		return "A joining member must give topic names or a regular expression."
	}
	return ""
}

func (c *Coordinator) joinConsumer(call coordinator.Call, req *heartbeatRequest, resp *heartbeatResponse) *rejection {
	g, id := c.groupOrBlank(req.Group), req.MemberID
	if id == "" {
		id = c.newMemberID(call.ClientID)
	}
	if rejected := c.admitConsumer(g, id, req.InstanceID); rejected != nil {
		return rejected
	}
	if g.consumer == nil {
		if rejected := c.upgrade(g); rejected != nil {
			return rejected
		}
	}
	if holder := g.holderOf(req.InstanceID); holder != "" && holder != id {
		c.transferInstance(g, holder, id)
	}
	// A joining member says everything, so nothing carries over from before.
	c.updateConsumer(g, id, amend(records.Member{}, call, req))
	c.answerConsumer(g, id, req, report{}, resp)
	return nil
}

// admitConsumer checks a join, before any change to a group of either kind.
func (c *Coordinator) admitConsumer(g *group, id string, instanceID *string) *rejection {
	holder, known := g.holderOf(instanceID), g.has(id)
	switch {
	case holder == "" && !known && g.size() >= c.config.ConsumerMaxSize:
		return &rejection{kerr.GroupMaxSizeReached, "The group is full."}
	case holder == "" || holder == id:
		return nil
	case known:
		return &rejection{kerr.FencedInstanceID, "The instance id belongs to another member."}
	case g.consumer != nil && g.consumer.members[holder].Classic == nil && g.consumer.assignments[holder].Epoch != pauseEpoch:
		return &rejection{kerr.UnreleasedInstanceID, "The member with this instance id has not left."}
	}
	return nil
}

func (c *Coordinator) hearFromConsumer(call coordinator.Call, req *heartbeatRequest, resp *heartbeatResponse) *rejection {
	g, id := c.groups[req.Group], req.MemberID
	if g == nil || g.consumer == nil {
		return &rejection{kerr.GroupIDNotFound, whyNotFound(req.Group, g, "consumer")}
	}
	if err := g.identify(id, req.InstanceID); err != nil {
		return &rejection{err, "The member is not in the group, or another has taken its place."}
	}
	member, held := g.consumer.members[id], g.consumer.assignments[id]
	r := reportOf(req)
	switch {
	case member.Classic != nil:
		return &rejection{kerr.UnknownMemberID, "The member joined with the classic protocol."}
	case req.MemberEpoch == leaveEpoch:
		c.expel(g, id)
		resp.MemberID, resp.MemberEpoch = &id, leaveEpoch
	case req.MemberEpoch == pauseEpoch:
		held.Epoch, held.Progress, held.Revoking = pauseEpoch, records.Stable, nil
		c.write(g.memberKey(records.KindAssignment, id), held.Encode())
		c.relax(g, id)
		resp.MemberID, resp.MemberEpoch = &id, pauseEpoch
	case r.epoch != held.Epoch && !missedReply(r, held):
		return &rejection{kerr.FencedMemberEpoch, "The member must give up its partitions and rejoin."}
	default:
		c.updateConsumer(g, id, amend(*member, call, req))
		c.answerConsumer(g, id, req, r, resp)
	}
	return nil
}

func reportOf(req *heartbeatRequest) report {
	var owned []assign.Partition
	for _, topic := range req.Topics {
		owned = assign.Append(owned, topic.TopicID, topic.Partitions)
	}
	return report{epoch: req.MemberEpoch, owned: assign.NewSet(owned), silent: req.Topics == nil}
}

// missedReply reports whether a member is behind only because it never got the
// reply that advanced it.
func missedReply(r report, held records.Assignment) bool {
	return r.epoch == held.PreviousEpoch && r.epoch < held.Epoch && !r.silent && len(r.owned.Without(held.Assigned)) == 0
}

// amend applies the fields that a heartbeat sets. Null means unchanged.
func amend(m records.Member, call coordinator.Call, req *heartbeatRequest) *records.Member {
	m.ClientID, m.ClientHost = call.ClientID, call.ClientHost
	if req.InstanceID != nil {
		m.InstanceID = req.InstanceID
	}
	if req.RackID != nil {
		m.RackID = req.RackID
	}
	if req.RebalanceTimeoutMillis >= 0 {
		m.RebalanceTimeoutMillis = req.RebalanceTimeoutMillis
	}
	if req.SubscribedTopicNames != nil {
		m.Topics = sortedSet(req.SubscribedTopicNames)
	}
	if req.SubscribedTopicRegex != nil {
		m.Regex = *req.SubscribedTopicRegex
	}
	if req.ServerAssignor != nil {
		m.Assignor = req.ServerAssignor
	}
	return &m
}

// answerConsumer moves a member on, and tells it where it stands.
func (c *Coordinator) answerConsumer(g *group, id string, req *heartbeatRequest, r report, resp *heartbeatResponse) {
	cg := g.consumer
	before := cg.assignments[id].Assigned
	if c.assignmentIsDue(cg) {
		c.assignTargets(g)
	}
	c.reconcile(g, id, r)
	c.extendConsumerSession(g, id)

	held := cg.assignments[id]
	resp.MemberID, resp.MemberEpoch = &id, held.Epoch
	resp.HeartbeatIntervalMillis = int32(c.heartbeatInterval(g).Milliseconds())
	// A client sends every field when it joins, and after an error or a timeout.
	full := req.RebalanceTimeoutMillis >= 0 && !r.silent && (req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil)
	// Some instead repeat the same short request, so a change within an epoch may
	// have been lost with a reply: an earlier coordinator's, or one that revoked.
	doubtful := r.silent && (!cg.told[id] || len(held.Revoking) > 0)
	if full || doubtful || r.epoch != held.Epoch || !slices.Equal(before, held.Assigned) {
		cg.told[id] = true
		resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for topic, partitions := range held.Assigned.ByTopic() {
			resp.Assignment.Topics = append(resp.Assignment.Topics,
				kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic, Partitions: partitions})
		}
	}
}

// heartbeatInterval is short after a change and grows back as the group stays
// quiet. Members learn of changes only by asking, and changes come in bursts,
// so even one that has its whole target should ask again soon.
func (c *Coordinator) heartbeatInterval(g *group) time.Duration {
	const (
		shortest  = 50 * time.Millisecond
		perMember = 500 * time.Microsecond // Caps a group at 2,000 heartbeats a second.
	)
	timing, quiet := c.config.ConsumerTiming(g.id), c.now.Sub(g.consumer.changedAt)
	// The two are set apart, and no pair of values may expire a member that obeys.
	longest := min(timing.HeartbeatInterval, timing.SessionTimeout/2)
	return min(max(quiet/4, shortest, time.Duration(g.size())*perMember), longest)
}
