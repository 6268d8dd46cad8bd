package groups

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// client is a model consumer of topic "t", with one request in flight at most.
type client struct {
	*simulation
	protocol protocol
	me       identity
	owned    []int32
	// leaseEnd is when the coordinator may have expired it, so it must let go.
	leaseEnd time.Time
	nextSend time.Time

	request kmsg.Request
	ticket  uint64
	sentAt  time.Time
	inbox   kmsg.Response
}

// protocol is the part of a client that differs between the two protocols.
type protocol interface {
	next() kmsg.Request
	// receive gets nil if the request or its reply was lost.
	receive(kmsg.Response)
	// lose gives up all partitions, and prepares to join again.
	lose()
	farewell() kmsg.Request
}

func (c *client) act() {
	if len(c.owned) > 0 && !c.now.Before(c.leaseEnd) {
		c.protocol.lose()
		c.ticket, c.inbox = 0, nil
	}
	if c.inbox != nil && !c.fault(0.3) {
		if c.fault(0.05) {
			c.inbox = nil
		}
		c.protocol.receive(c.inbox)
		c.ticket, c.inbox = 0, nil
	}
	if len(c.owned) > 0 && c.chance(0.05) {
		c.commitOffsets()
	}
	if c.ticket == 0 && !c.now.Before(c.nextSend) {
		c.request, c.sentAt = c.protocol.next(), c.now
		if c.fault(0.03) {
			c.protocol.receive(nil)
		} else {
			c.ticket = c.send(c.request)
		}
	}
}

func (c *client) commitOffsets() {
	c.offsetClock++
	if c.chance(0.2) {
		c.send(txnCommitRequest(c.me, 1, c.offsetClock, c.owned[0]))
		c.openTransaction = true
	} else {
		c.send(commitRequest(c.me, c.offsetClock, c.owned...))
	}
}

func (c *client) renewLease() { c.leaseEnd = c.sentAt.Add(sessionTimeout) }

// stop ends the client. One that dies leaves a last commit in the network.
func (c *client) stop(gracefully bool) {
	if gracefully {
		c.send(c.protocol.farewell())
	} else if len(c.owned) > 0 {
		c.zombies = append(c.zombies, commitRequest(c.me, c.offsetClock, c.owned...))
	}
}

type modernProtocol struct {
	*client
	byRegex  bool
	assignor string
	// upToDate is set while the coordinator has nothing new to hear.
	upToDate bool
}

func (p *modernProtocol) next() kmsg.Request {
	if p.upToDate {
		return bareHeartbeat(p.me)
	}
	req := p.fullHeartbeat(p.me, p.owned...)
	req.ServerAssignor = &p.assignor
	if p.byRegex {
		req.SubscribedTopicNames, req.SubscribedTopicRegex = nil, new("t.*")
	}
	return req
}

func (p *modernProtocol) receive(response kmsg.Response) {
	resp, _ := response.(*heartbeatResponse)
	switch {
	case resp == nil || resp.ErrorCode == kerr.NotCoordinator.Code:
		p.upToDate = false
	case resp.ErrorCode != 0:
		p.lose()
	default:
		p.renewLease()
		p.me.generation, p.upToDate = resp.MemberEpoch, true
		p.nextSend = p.now.Add(millis(resp.HeartbeatIntervalMillis))
		if assigned := p.assigned(resp)["t"]; resp.Assignment != nil && !slices.Equal(assigned, p.owned) {
			p.owned, p.upToDate = assigned, false
		}
	}
}

func (p *modernProtocol) lose() { p.owned, p.me.generation, p.upToDate = nil, joinEpoch, false }

func (p *modernProtocol) farewell() kmsg.Request {
	if p.me.instance != nil {
		return p.fullHeartbeat(p.me.in(pauseEpoch))
	}
	return bareHeartbeat(p.me.in(leaveEpoch))
}

type classicProtocol struct {
	*client
	// cooperative clients keep their partitions while they rejoin.
	cooperative bool
	// joined is the answer to its last join, or nil if it must join again.
	joined *kmsg.JoinGroupResponse
	synced bool
	// dealt is how many partitions it gave out as the leader.
	dealt int32
}

func (p *classicProtocol) next() kmsg.Request {
	if p.synced && p.joined != nil && p.joined.LeaderID == p.me.id && p.dealt != p.topics["t"].Partitions {
		p.joined = nil
	}
	switch {
	case p.joined == nil:
		if p.synced = false; !p.cooperative {
			p.owned = nil
		}
		return joinRequest(p.me, p.owned...)
	case !p.synced:
		return syncRequest(p.me.in(p.joined.Generation), p.deal())
	default:
		return classicHeartbeat(p.me)
	}
}

// deal assigns in turn, holding back what another member has yet to give up.
func (p *classicProtocol) deal() map[string][]byte {
	p.dealt = 0
	members := p.joined.Members
	if len(members) == 0 || p.joined.SkipAssignment {
		return nil
	}
	owners := make(map[int32][]string)
	for _, m := range members {
		var metadata kmsg.ConsumerMemberMetadata
		p.noError(metadata.ReadFrom(m.ProtocolMetadata))
		for _, partition := range metadata.OwnedPartitions[0].Partitions {
			owners[partition] = append(owners[partition], m.MemberID)
		}
	}
	shares := make(map[string][]byte)
	for i, m := range members {
		var partitions []int32
		for partition := int32(i); partition < p.topics["t"].Partitions; partition += int32(len(members)) {
			if !slices.ContainsFunc(owners[partition], func(id string) bool { return id != m.MemberID }) {
				partitions = append(partitions, partition)
				p.dealt++
			}
		}
		shares[m.MemberID] = share(partitions...)
	}
	return shares
}

func (p *classicProtocol) receive(response kmsg.Response) {
	code := kerr.NotCoordinator.Code
	switch resp := response.(type) {
	case *kmsg.JoinGroupResponse:
		if code = resp.ErrorCode; code == 0 {
			p.joined, p.me.id = resp, resp.MemberID
		} else if code == kerr.MemberIDRequired.Code {
			p.me.id = resp.MemberID
		}
	case *kmsg.SyncGroupResponse:
		if code = resp.ErrorCode; code == 0 {
			p.adopt(resp.MemberAssignment)
		}
	case *kmsg.HeartbeatResponse:
		if code = resp.ErrorCode; code == 0 {
			p.renewLease()
			p.nextSend = p.now.Add(time.Second)
		}
	}
	switch code {
	case kerr.RebalanceInProgress.Code:
		p.joined = nil
	case kerr.IllegalGeneration.Code:
		p.lose()
	case kerr.UnknownMemberID.Code, kerr.FencedInstanceID.Code:
		p.lose()
		p.me.id = ""
	}
}

func (p *classicProtocol) adopt(data []byte) {
	var assignment kmsg.ConsumerMemberAssignment
	if len(data) > 0 {
		p.noError(assignment.ReadFrom(data))
	}
	previous := p.owned
	p.owned, p.synced, p.me.generation = nil, true, p.joined.Generation
	for _, topic := range assignment.Topics {
		p.owned = topic.Partitions
	}
	p.renewLease()
	if slices.ContainsFunc(previous, func(partition int32) bool { return !slices.Contains(p.owned, partition) }) {
		p.joined = nil // So that what it gave up finds its new owner.
	}
}

func (p *classicProtocol) lose() { p.owned, p.joined = nil, nil }

func (p *classicProtocol) farewell() kmsg.Request { return leaveRequest(p.me) }
