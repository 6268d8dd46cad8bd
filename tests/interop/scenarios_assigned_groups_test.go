package interop

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func assignedGroupScenarios() []scenario {
	return []scenario{
		{kmsg.ConsumerGroupHeartbeat, "refusals", reportRefusals},
		{kmsg.ConsumerGroupHeartbeat, "handover", handover},
		{kmsg.ConsumerGroupHeartbeat, "static", pausedMember},
		{kmsg.ConsumerGroupHeartbeat, "migration", migration},
		{kmsg.ConsumerGroupDescribe, "kinds", describeAssignedGroups},
		{kmsg.IncrementalAlterConfigs, "group", groupSettings},
	}
}

// assignedMember returns the one member of a new broker-assigned group.
func (s *session) assignedMember(group string, topic wire.Topic) wire.Member {
	s.t.Helper()
	m := s.group(group).Named("a").In(0)
	reply := wire.Do(s.Conn, m.Report(topic))
	wire.ExpectCode(s.t, reply.ErrorCode, nil)
	return m.In(reply.MemberEpoch)
}

// report sends a member's heartbeat, and returns the member at its new epoch.
func (s *session) report(step string, m wire.Member, topic wire.Topic, owned ...int32) wire.Member {
	s.t.Helper()
	return m.In(ask(s, step, m.Report(topic, owned...)).MemberEpoch)
}

func reportRefusals(s *session) {
	topic := s.readTopic(1)
	m := s.assignedMember("group", topic)
	type request = *kmsg.ConsumerGroupHeartbeatRequest
	try := func(step string, spoil func(request)) {
		req := m.Named("b").In(0).Report(topic)
		spoil(req)
		ask(s, step, req)
	}
	try("no group id", func(r request) { r.Group = "" })
	try("no member id", func(r request) { r.MemberID, r.MemberEpoch = "", 1 })
	try("empty instance id", func(r request) { r.InstanceID = new("") })
	try("empty rack", func(r request) { r.RackID = new("") })
	try("no rebalance timeout", func(r request) { r.RebalanceTimeoutMillis = -1 })
	try("no partition list", func(r request) { r.Topics = nil })
	try("joins with partitions", func(r request) { r.Topics = m.Report(topic, 0).Topics })
	try("no subscription", func(r request) { r.SubscribedTopicNames = nil })
	try("meaningless epoch", func(r request) { r.MemberEpoch = -3 })
	try("dynamic member pauses", func(r request) { r.MemberEpoch = -2 })
	try("unknown assignor", func(r request) { r.ServerAssignor = new("magic") })
	try("unknown group", func(r request) { r.Group, r.MemberEpoch = s.group("unknown").Group, 1 })
	try("unknown member", func(r request) { r.MemberEpoch = 1 })
	try("unknown member leaves", func(r request) { r.MemberEpoch = -1 })
	try("future epoch", func(r request) { r.MemberID, r.MemberEpoch = m.ID, 9 })
	if s.version >= 1 {
		try("joins with no member id", func(r request) { r.MemberID = "" })
		try("bad regular expression", func(r request) { r.SubscribedTopicRegex = new("(") })
	}
	ask(s, "undisturbed", wire.ConsumerGroupDescribe(m.Group))
}

// handover moves a partition from one member to another.
func handover(s *session) {
	topic, outsider := s.readTopic(2), s.group("group")
	a := s.report("a joins", outsider.Named("a").In(0), topic)
	ask(s, "a has no news", &kmsg.ConsumerGroupHeartbeatRequest{Group: a.Group, MemberID: a.ID, MemberEpoch: a.Generation, RebalanceTimeoutMillis: -1})
	b := s.report("b joins", outsider.Named("b").In(0), topic)
	a = s.report("a is asked for a partition", a, topic, 0, 1)
	b = s.report("b waits", b, topic)
	ask(s, "midway", wire.ConsumerGroupDescribe(a.Group))
	before := a
	a = s.report("a lets go", a, topic, 0)
	s.report("a missed the reply", before, topic, 0)
	s.report("a claims too much at its old epoch", before, topic, 0, 1)
	b = s.report("b takes it", b, topic)
	ask(s, "old epoch commits what it kept", before.Commit(topic.Partition(0).At(1)))
	ask(s, "old epoch commits what it lost", before.Commit(topic.Partition(1).At(1)))
	ask(s, "settled", wire.ConsumerGroupDescribe(a.Group))
	s.report("a leaves", a.In(-1), topic)
	ask(s, "after leaving", wire.ConsumerGroupDescribe(a.Group))
	s.report("b takes all", b, topic, 1)
}

func pausedMember(s *session) {
	topic, instance := s.readTopic(1), s.group("group").Static("instance").In(0)
	old := s.report("join", instance.Named("old"), topic)
	s.report("twin", instance.Named("twin"), topic)
	s.report("pause", old.In(-2), topic)
	ask(s, "paused", wire.ConsumerGroupDescribe(old.Group))
	restarted := s.report("restart", instance.Named("new"), topic)
	s.report("old member", old, topic, 0)
	s.report("unknown instance", restarted.Static("other"), topic, 0)
	s.report("leave for good", restarted.In(-1), topic)
	ask(s, "result", wire.ConsumerGroupDescribe(old.Group))
}

// migration takes a live classic group to the broker-assigned protocol and back.
func migration(s *session) {
	topic := s.readTopic(2)
	classic := s.JoinAlone(s.group("group"), topic, 0, 1)
	modern := s.report("modern member joins", classic.Named("z").In(0), topic)
	ask(s, "mixed", wire.ConsumerGroupDescribe(classic.Group))
	ask(s, "classic heartbeat", classic.Heartbeat())
	ask(s, "classic commit", classic.Commit(topic.Partition(0).At(1)))
	classic = joined(classic, ask(s, "classic rejoins", classic.Join(topic.Name)))
	ask(s, "classic syncs", classic.Sync(nil))
	ask(s, "classic is settled", classic.Heartbeat())
	modern = s.report("modern member gets its share", modern, topic)
	s.report("modern member leaves", modern.In(-1), topic)
	ask(s, "classic again", wire.DescribeGroups(classic.Group))
	ask(s, "last heartbeat", classic.Heartbeat())
}

func describeAssignedGroups(s *session) {
	req := wire.ConsumerGroupDescribe(s.groupsOfEachKind(s.readTopic(1))...)
	ask(s, "plain", req)
	req.IncludeAuthorizedOperations = true
	ask(s, "operations", req)
	s.AwaitGroupCoordinator("")
	ask(s, "no group id", wire.ConsumerGroupDescribe(""))
	ask(s, "nothing", wire.ConsumerGroupDescribe())
}

func groupSettings(s *session) {
	const heartbeat, session = "consumer.heartbeat.interval.ms", "consumer.session.timeout.ms"
	for _, edit := range [][2]string{
		{heartbeat, "4999"}, {heartbeat, "15001"}, {heartbeat, "soon"}, {heartbeat, "15000"},
		{session, "44999"}, {session, "60001"}, {session, "60000"}, {"consumer.unknown", "1"},
	} {
		ask(s, edit[0]+"="+edit[1], wire.SetGroupConfig(s.name("group"), edit[0], edit[1]))
	}
	s.settle()
	ask(s, "result", wire.DescribeConfigs(kmsg.ConfigResourceTypeGroupConfig, s.name("group"), heartbeat, session))
}
