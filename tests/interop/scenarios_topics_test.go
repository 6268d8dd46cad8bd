package interop

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func topicScenarios() []scenario {
	return []scenario{
		{kmsg.CreateTopics, "accepted", createTopics},
		{kmsg.CreateTopics, "names", createTopicsWithBadNames},
		{kmsg.CreateTopics, "shapes", createTopicsWithOddShapes},
		{kmsg.CreateTopics, "configs", createTopicsWithOddConfigs},
		{kmsg.DeleteTopics, "by-name", deleteTopicsByName},
		{kmsg.DeleteTopics, "by-id", deleteTopicsByID},
		{kmsg.CreatePartitions, "counts", createPartitionsByCount},
		{kmsg.CreatePartitions, "assignments", createPartitionsByAssignment},
	}
}

func validating(specs ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	req := wire.CreateTopics(specs...)
	req.ValidateOnly = true
	return req
}

func createTopics(s *session) {
	spec := wire.TopicSpec(s.name("new"), 2, "retention.ms=1234567", "cleanup.policy=compact,delete")
	other := wire.TopicSpec(s.name("other"), 1)
	ask(s, "validate", validating(spec))
	ask(s, "create", wire.CreateTopics(spec))
	ask(s, "validate again", validating(spec))
	ask(s, "again beside a new one", wire.CreateTopics(spec, other))
	ask(s, "nothing", wire.CreateTopics())
	s.settle()
	ask(s, "result", wire.Metadata(spec.Topic, other.Topic))
}

func createTopicsWithBadNames(s *session) {
	const longest = 249
	s.topic("dot.ted", 1)
	for _, name := range []string{
		"", ".", "..", "no spaces", "naïve", "a/b", "__cluster_metadata",
		strings.Repeat("x", longest+1), s.name("dot_ted"),
	} {
		ask(s, "named "+strings.TrimPrefix(name, s.prefix), wire.CreateTopics(wire.TopicSpec(name, 1)))
	}
	ask(s, "longest", validating(wire.TopicSpec(strings.Repeat("x", longest), 1)))
	twice := wire.TopicSpec(s.name("twice"), 1)
	ask(s, "twice in a request", wire.CreateTopics(twice, twice))
}

func createTopicsWithOddShapes(s *session) {
	type assignment = kmsg.CreateTopicsRequestTopicReplicaAssignment
	on := func(partition int32, brokers ...int32) assignment {
		return assignment{Partition: partition, Replicas: brokers}
	}
	for _, shape := range []struct {
		name        string
		partitions  int32
		replicas    int16
		assignments []assignment
	}{
		{"defaults", -1, -1, nil},
		{"no partitions", 0, 1, nil},
		{"negative partitions", -2, 1, nil},
		{"a million partitions", 1_000_000, 1, nil},
		{"no replicas", 1, 0, nil},
		{"negative replicas", 1, -2, nil},
		{"more replicas than brokers", 1, 2, nil},
		{"both wrong", 0, 0, nil},
		{"assigned", -1, -1, []assignment{on(1, 1), on(0, 1)}},
		{"assigned and counted", 1, -1, []assignment{on(0, 1)}},
		{"assigned and replicated", -1, 1, []assignment{on(0, 1)}},
		{"assigned to nobody", -1, -1, []assignment{on(0)}},
		{"assigned to a stranger", -1, -1, []assignment{on(0, 7)}},
		{"assigned to a broker twice", -1, -1, []assignment{on(0, 1, 1)}},
		{"assigned twice", -1, -1, []assignment{on(0, 1), on(0, 1)}},
		{"assigned with a gap", -1, -1, []assignment{on(0, 1), on(2, 1)}},
	} {
		ask(s, shape.name, validating(kmsg.CreateTopicsRequestTopic{
			Topic: s.name("shaped"), NumPartitions: shape.partitions, ReplicationFactor: shape.replicas, ReplicaAssignment: shape.assignments,
		}))
	}
}

func createTopicsWithOddConfigs(s *session) {
	for _, configs := range []string{
		"no.such.config=1", "log.retention.ms=1", "retention.ms", "retention.ms=", "retention.ms=soon", "retention.ms=-2",
		"retention.ms=1;retention.ms=2", "retention.ms= 5 ", "retention.bytes=-5",
		"cleanup.policy=shred", "cleanup.policy=", "cleanup.policy=delete,delete", "cleanup.policy=compact, delete",
		"compression.type=none", "compression.type=GZIP", "message.timestamp.type=createtime",
		"segment.bytes=1048575", "segment.bytes=2147483648", "segment.ms=0", "max.message.bytes=-1",
		"min.insync.replicas=0", "min.insync.replicas=5", "min.cleanable.dirty.ratio=1.5",
		"unclean.leader.election.enable=TRUE", "unclean.leader.election.enable=yes",
		"min.compaction.lag.ms=10;max.compaction.lag.ms=5", "remote.storage.enable=true",
	} {
		ask(s, configs, validating(wire.TopicSpec(s.name("configured"), 1, strings.Split(configs, ";")...)))
	}
}

func deleteTopicsByName(s *session) {
	doomed, spared := s.topic("doomed", 1).Name, s.topic("spared", 1).Name
	ask(s, "known and unknown", wire.DeleteTopics(doomed, s.name("unknown")))
	ask(s, "again", wire.DeleteTopics(doomed))
	ask(s, "twice in a request", wire.DeleteTopics(spared, spared))
	ask(s, "illegal name", wire.DeleteTopics("no spaces"))
	ask(s, "nothing", wire.DeleteTopics())
	s.settle()
	ask(s, "result", wire.Metadata(doomed, spared))
}

func deleteTopicsByID(s *session) {
	if s.version < 6 {
		return
	}
	type target = kmsg.DeleteTopicsRequestTopic
	request := func(targets ...target) *kmsg.DeleteTopicsRequest {
		req := wire.DeleteTopics()
		req.Topics = targets
		return req
	}
	doomed, spared := s.topic("doomed", 1), s.topic("spared", 1)
	ask(s, "known", request(target{TopicID: doomed.ID}))
	ask(s, "again", request(target{TopicID: doomed.ID}))
	ask(s, "neither name nor id", request(target{}))
	ask(s, "both name and id", request(target{Topic: &spared.Name, TopicID: spared.ID}))
	ask(s, "twice by id", request(target{TopicID: spared.ID}, target{TopicID: spared.ID}))
	ask(s, "by name and by id", request(target{Topic: &spared.Name}, target{TopicID: spared.ID}))
	s.settle()
	ask(s, "result", wire.Metadata(doomed.Name, spared.Name))
}

func createPartitionsByCount(s *session) {
	name := s.topic("growing", 2).Name
	ask(s, "more", wire.CreatePartitions(name, 3))
	ask(s, "as many", wire.CreatePartitions(name, 3))
	ask(s, "fewer", wire.CreatePartitions(name, 1))
	ask(s, "negative", wire.CreatePartitions(name, -1))
	ask(s, "unknown topic", wire.CreatePartitions(s.name("unknown"), 3))
	req := wire.CreatePartitions(name, 5)
	req.ValidateOnly = true
	ask(s, "validate", req)
	req.ValidateOnly, req.Topics = false, append(req.Topics, req.Topics...)
	ask(s, "twice in a request", req)
	s.settle()
	ask(s, "result", wire.Metadata(name))
}

func createPartitionsByAssignment(s *session) {
	name := s.topic("growing", 1).Name
	toThree := func(assignments ...[]int32) *kmsg.CreatePartitionsRequest {
		req := wire.CreatePartitions(name, 3)
		req.Topics[0].Assignment = make([]kmsg.CreatePartitionsRequestTopicAssignment, len(assignments))
		for i, brokers := range assignments {
			req.Topics[0].Assignment[i].Replicas = brokers
		}
		return req
	}
	here := []int32{1}
	ask(s, "empty", toThree())
	ask(s, "too few", toThree(here))
	ask(s, "too many", toThree(here, here, here))
	ask(s, "to nobody", toThree(here, nil))
	ask(s, "to a stranger", toThree(here, []int32{7}))
	ask(s, "to a broker twice", toThree(here, []int32{1, 1}))
	ask(s, "right", toThree(here, here))
	s.settle()
	ask(s, "result", wire.Metadata(name))
}
