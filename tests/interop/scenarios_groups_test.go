package interop

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func groupScenarios() []scenario {
	return []scenario{
		{kmsg.FindCoordinator, "kinds", findCoordinator},
		{kmsg.JoinGroup, "refusals", joinRefusals},
		{kmsg.JoinGroup, "rebalance", rebalance},
		{kmsg.JoinGroup, "static", staticMember},
		{kmsg.SyncGroup, "refusals", syncRefusals},
		{kmsg.SyncGroup, "rebalance", rebalance},
		{kmsg.Heartbeat, "rebalance", rebalance},
		{kmsg.LeaveGroup, "leavers", leaveGroup},
		{kmsg.DescribeGroups, "rebalance", rebalance},
		{kmsg.DescribeGroups, "kinds", describeGroups},
		{kmsg.ListGroups, "kinds", listGroups},
		{kmsg.DeleteGroups, "kinds", deleteGroups},
	}
}

// group returns an outsider to a new group, whose coordinator is ready.
func (s *session) group(suffix string) wire.Member {
	s.t.Helper()
	s.AwaitGroupCoordinator(s.name(suffix))
	return wire.Outsider(s.name(suffix))
}

// readTopic is a topic that coordinators know of, which in Kafka they do last.
func (s *session) readTopic(partitions int32) wire.Topic {
	s.t.Helper()
	topic := s.topic("topic", partitions)
	s.settle()
	return topic
}

// park sends a request that must wait for other members, on a connection of its
// own. The function it returns records the reply.
func park[R kmsg.Response](s *session, step string, req wire.Request[R]) (reply func() R) {
	s.t.Helper()
	if req.Key() == s.api.Int16() {
		req.SetVersion(s.version)
	}
	pending := wire.Send(wire.Dial(s.t, s.addr), req)
	return func() R {
		s.t.Helper()
		reply := pending.Reply()
		s.recorder.record(step, reply)
		return reply
	}
}

// introduce gets a new member its id, if its version of JoinGroup needs one first.
func (s *session) introduce(step string, m wire.Member, topic wire.Topic) wire.Member {
	s.t.Helper()
	if s.api == kmsg.JoinGroup && s.version < 4 {
		return m
	}
	return m.Named(ask(s, step, m.Join(topic.Name)).MemberID)
}

func (s *session) awaitState(m wire.Member, state string) {
	s.t.Helper()
	wire.Await(s.t, state, func() bool { return wire.Do(s.Conn, wire.DescribeGroups(m.Group)).Groups[0].State == state })
}

func joined(m wire.Member, reply *kmsg.JoinGroupResponse) wire.Member {
	return m.Named(reply.MemberID).In(reply.Generation)
}

func findCoordinator(s *session) {
	group, tx := s.group("group").Group, s.NewTransactor(s.name("id"))
	ask(s, "group", wire.FindCoordinator(wire.GroupCoordinator, group))
	ask(s, "transaction", wire.FindCoordinator(wire.TransactionCoordinator, tx.Name))
	ask(s, "empty key", wire.FindCoordinator(wire.GroupCoordinator, ""))
	ask(s, "unknown kind", wire.FindCoordinator(9, group))
	if s.version >= 4 {
		ask(s, "twice", &kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{group, group}})
		ask(s, "nothing", &kmsg.FindCoordinatorRequest{})
	}
}

func joinRefusals(s *session) {
	topic, outsider := s.readTopic(1), s.group("group")
	type request = *kmsg.JoinGroupRequest
	try := func(step string, spoil func(request)) {
		req := outsider.Join(topic.Name)
		spoil(req)
		ask(s, step, req)
	}
	try("no group id", func(r request) { r.Group = "" })
	try("short session", func(r request) { r.SessionTimeoutMillis = 5999 })
	try("long session", func(r request) { r.SessionTimeoutMillis = 1_800_001 })
	try("member of an unknown group", func(r request) { r.MemberID = "stranger" })
	try("no protocols", func(r request) { r.Protocols = nil })
	try("no protocol type", func(r request) { r.ProtocolType = "" })

	member := s.JoinAlone(outsider, topic, 0)
	try("unknown member", func(r request) { r.MemberID = "stranger" })
	try("other protocol type", func(r request) { r.ProtocolType = "connect" })
	try("no protocol in common", func(r request) { r.Protocols[0].Name = "roundrobin" })
	ask(s, "undisturbed", member.Heartbeat())
}

// rebalance takes a group through each state, and tries every request in each.
func rebalance(s *session) {
	topic, outsider := s.readTopic(2), s.group("group")
	probe := func(state string, m wire.Member) {
		for _, sender := range []struct {
			name string
			wire.Member
		}{{"member", m}, {"stale member", m.In(m.Generation - 1)}, {"stranger", m.Named("stranger")}, {"outsider", outsider}} {
			ask(s, state+": heartbeat of "+sender.name, sender.Heartbeat())
			ask(s, state+": commit of "+sender.name, sender.Commit(topic.Partition(0).At(1)))
		}
		ask(s, state+": description", wire.DescribeGroups(m.Group))
	}
	probe("unknown", outsider.Named("nobody").In(1))

	leader := s.introduce("first id", outsider, topic)
	leader = joined(leader, ask(s, "first join", leader.Join(topic.Name)))
	probe("completing", leader)
	ask(s, "first sync", leader.Sync(map[string][]byte{leader.ID: wire.Share(topic, 0, 1)}))
	probe("stable", leader)

	follower := s.introduce("second id", outsider, topic)
	followerJoined := park(s, "second join", follower.Join(topic.Name))
	s.awaitState(leader, "PreparingRebalance")
	probe("preparing", leader)
	ask(s, "sync while preparing", leader.Sync(nil))
	leader = joined(leader, ask(s, "leader rejoins", leader.Join(topic.Name)))
	follower = joined(follower, followerJoined())

	followerSynced := park(s, "follower syncs", follower.Sync(nil))
	ask(s, "leader omits itself", leader.Sync(map[string][]byte{follower.ID: wire.Share(topic, 0, 1), "stranger": {1}}))
	followerSynced()
	ask(s, "follower syncs again", follower.Sync(nil))
	ask(s, "follower rejoins unchanged", follower.Join(topic.Name))
	probe("stable again", follower)

	ask(s, "leader leaves", leader.Leave())
	ask(s, "follower leads", follower.Join(topic.Name))
	ask(s, "follower leaves", follower.Leave())
	probe("empty", follower)
}

func staticMember(s *session) {
	if s.version < 5 {
		return
	}
	topic, instance := s.readTopic(1), s.group("group").Static("wire")
	old := joined(instance, ask(s, "join", instance.Join(topic.Name)))
	ask(s, "sync", old.Sync(map[string][]byte{old.ID: wire.Share(topic, 0)}))

	restarted := joined(instance, ask(s, "restart", instance.Join(topic.Name)))
	ask(s, "sync after restart", restarted.Sync(nil))
	ask(s, "old heartbeat", old.Heartbeat())
	ask(s, "old sync", old.Sync(nil))
	ask(s, "old commit", old.Commit(topic.Partition(0).At(1)))
	ask(s, "old join", old.Join(topic.Name))
	ask(s, "old leave", old.Leave())
	ask(s, "unknown instance", restarted.Static("other").Join(topic.Name))
	ask(s, "description", wire.DescribeGroups(instance.Group))
	ask(s, "removal by instance id", instance.Leave())
	ask(s, "heartbeat after removal", restarted.Heartbeat())
}

func syncRefusals(s *session) {
	topic := s.readTopic(1)
	m := s.JoinAlone(s.group("group"), topic, 0)
	ask(s, "no group id", wire.Outsider("").Sync(nil))
	ask(s, "unknown group", s.group("unknown").Sync(nil))
	ask(s, "unknown member", m.Named("stranger").Sync(nil))
	ask(s, "other generation", m.In(7).Sync(nil))
	ask(s, "unknown instance", m.Static("other").Sync(nil))
	req := m.Sync(nil)
	req.Protocol = new("roundrobin")
	ask(s, "other protocol", req)
	req.Protocol = nil
	ask(s, "no protocol", req)
	ask(s, "assignment when stable", m.Sync(map[string][]byte{m.ID: {1}}))
}

func leaveGroup(s *session) {
	topic := s.readTopic(1)
	m := s.JoinAlone(s.group("group"), topic, 0)
	ask(s, "no group id", wire.Outsider("").Leave())
	ask(s, "unknown group", s.group("unknown").Named("stranger").Leave())
	ask(s, "unknown member", m.Named("stranger").Leave())
	ask(s, "promised id", s.introduce("promise", m.Named(""), topic).Leave())
	if s.version >= 3 {
		ask(s, "unknown instance", m.Named("").Static("other").Leave())
		ask(s, "nobody", &kmsg.LeaveGroupRequest{Group: m.Group})
	}
	ask(s, "member", m.Leave())
	ask(s, "again", m.Leave())
	ask(s, "from a broker-assigned group", s.assignedMember("assigned", topic).Leave())
}

// groupsOfEachKind returns the names of groups, of which the last does not exist.
func (s *session) groupsOfEachKind(topic wire.Topic) []string {
	s.t.Helper()
	classic := s.JoinAlone(s.group("classic"), topic, 0)
	emptied := s.JoinAlone(s.group("emptied"), topic, 0)
	s.Commit(emptied, topic.Partition(0).At(1))
	wire.ExpectCode(s.t, wire.Do(s.Conn, emptied.Leave()).ErrorCode, nil)
	standalone := s.group("standalone")
	s.Commit(standalone, topic.Partition(0).At(1))
	assigned, unassigned := s.assignedMember("assigned", topic), s.assignedMember("unassigned", topic)
	wire.ExpectCode(s.t, wire.Do(s.Conn, unassigned.In(-1).Report(topic)).ErrorCode, nil)
	return []string{classic.Group, emptied.Group, standalone.Group, assigned.Group, unassigned.Group, s.group("unknown").Group}
}

func describeGroups(s *session) {
	req := wire.DescribeGroups(s.groupsOfEachKind(s.readTopic(1))...)
	ask(s, "plain", req)
	req.IncludeAuthorizedOperations = true
	ask(s, "operations", req)
	s.AwaitGroupCoordinator("")
	ask(s, "no group id", wire.DescribeGroups(""))
	ask(s, "nothing", wire.DescribeGroups())
}

func listGroups(s *session) {
	own := s.groupsOfEachKind(s.readTopic(1))
	list := func(step string, states, types []string) {
		var reply *kmsg.ListGroupsResponse
		wire.Await(s.t, "every coordinator", func() bool {
			reply = wire.Do(s.Conn, &kmsg.ListGroupsRequest{Version: s.version, StatesFilter: states, TypesFilter: types})
			return reply.ErrorCode != kerr.CoordinatorLoadInProgress.Code
		})
		reply.Groups = slices.DeleteFunc(reply.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !slices.Contains(own, g.Group) })
		s.recorder.record(step, reply)
	}
	list("all", nil, nil)
	list("by state", []string{"stable", "Dead"}, nil)
	list("by type", nil, []string{"Consumer"})
	list("by both", []string{"Empty"}, []string{"classic"})
	list("by unknown state", []string{"Happy"}, nil)
	list("by unknown type", nil, []string{"Happy"})
}

func deleteGroups(s *session) {
	groups := s.groupsOfEachKind(s.readTopic(1))
	ask(s, "each kind", wire.DeleteGroups(groups...))
	ask(s, "again", wire.DeleteGroups(groups...))
	ask(s, "offsets afterwards", wire.OffsetFetch(groups[1]))
	ask(s, "twice", wire.DeleteGroups(groups[0], groups[0]))
	s.AwaitGroupCoordinator("")
	ask(s, "no group id", wire.DeleteGroups(""))
	ask(s, "nothing", wire.DeleteGroups())
}
