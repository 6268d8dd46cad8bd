package interop

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func commitScenarios() []scenario {
	return []scenario{
		{kmsg.OffsetCommit, "offsets", commitOffsets},
		{kmsg.OffsetCommit, "rebalance", rebalance},
		{kmsg.OffsetCommit, "assigned", commitInAssignedGroup},
		{kmsg.OffsetFetch, "offsets", fetchCommits},
		{kmsg.OffsetDelete, "kinds", deleteOffsets},
	}
}

func commitOffsets(s *session) {
	topic, m := s.readTopic(2), s.group("group")
	p := topic.Partition(0)
	ask(s, "missing", m.Commit(missingPartitions(topic, 1)...))
	ask(s, "nothing", m.Commit())
	ask(s, "no group was made", wire.DescribeGroups(m.Group))
	ask(s, "negative", m.Commit(p.At(-5)))
	ask(s, "twice, beside a missing one", m.Commit(p.At(1), p.At(2), topic.Partition(9).At(3)))
	for _, size := range []int{4096, 4097} {
		req := m.Commit(topic.Partition(1).At(int64(size)))
		offset := &req.Topics[0].Partitions[0]
		offset.Metadata, offset.LeaderEpoch = new(strings.Repeat("m", size)), 3
		ask(s, fmt.Sprint("metadata of ", size), req)
	}
	ask(s, "result", wire.OffsetFetch(m.Group))
	s.AwaitGroupCoordinator("")
	ask(s, "no group id", wire.Outsider("").Commit(p.At(1)))
}

func commitInAssignedGroup(s *session) {
	topic := s.readTopic(1)
	m, offset := s.assignedMember("group", topic), topic.Partition(0).At(1)
	ask(s, "member", m.Commit(offset))
	ask(s, "past epoch", m.In(0).Commit(offset))
	ask(s, "future epoch", m.In(9).Commit(offset))
	ask(s, "stranger", m.Named("stranger").Commit(offset))
	ask(s, "outsider", wire.Outsider(m.Group).Commit(offset))
}

func fetchCommits(s *session) {
	topic := s.readTopic(3)
	m := s.assignedMember("group", topic)
	committed, blank, pending := topic.Partition(0), topic.Partition(1), topic.Partition(2)
	s.Commit(m, committed.At(5))
	ask(s, "some", wire.OffsetFetch(m.Group, committed, blank))
	ask(s, "twice", wire.OffsetFetch(m.Group, committed, committed))
	ask(s, "missing", wire.OffsetFetch(m.Group, topic.Partition(9), wire.NoSuchTopic().Partition(0)))
	ask(s, "unknown group", wire.OffsetFetch(s.group("unknown").Group, committed))
	if s.version >= 2 {
		ask(s, "all", wire.OffsetFetch(m.Group))
	}
	if s.version >= 8 {
		req := wire.OffsetFetch(m.Group)
		req.Groups = append(req.Groups, wire.OffsetFetch(s.name("unknown")).Groups...)
		ask(s, "two groups", req)
	}
	if s.version >= 9 {
		for _, sender := range []wire.Member{m, m.In(9), m.Named("stranger")} {
			req := wire.OffsetFetch(m.Group, committed)
			req.Groups[0].MemberID, req.Groups[0].MemberEpoch = &sender.ID, sender.Generation
			ask(s, fmt.Sprint("as ", sender.ID, " at ", sender.Generation), req)
		}
	}

	tx := s.NewTransactor(s.name("id"))
	ask(s, "commit in a transaction", tx.Commit(m, committed.At(6), pending.At(7)))
	req := wire.OffsetFetch(m.Group, committed, blank, pending)
	ask(s, "pending", req)
	if s.version >= 2 {
		ask(s, "all while pending", wire.OffsetFetch(m.Group))
	}
	req.RequireStable = false
	ask(s, "pending, unstable allowed", req)
	s.End(tx, wire.Commit)
	ask(s, "committed", req)
}

func deleteOffsets(s *session) {
	unread := s.partition("unread")
	topic := s.readTopic(1)
	for _, group := range s.groupsOfEachKind(topic) {
		name := strings.TrimPrefix(group, s.prefix)
		ask(s, name, wire.OffsetDelete(group, topic.Partition(0), topic.Partition(9), unread, wire.NoSuchTopic().Partition(0)))
		ask(s, name+" afterwards", wire.OffsetFetch(group))
	}
	ask(s, "no group id", wire.OffsetDelete("", unread))
}
