package ecosystem

import (
	"slices"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
)

const tools = "org.apache.kafka.tools."

func (s site) tool(stdin, class string, args ...string) output {
	s.t.Helper()
	return s.java(s.classPath(testbed.KafkaClassPath), stdin, class, append([]string{"--bootstrap-server", s.brokers}, args...)...)
}

func TestKafkasToolsManageATopicAndItsRecords(t *testing.T) {
	t.Parallel()
	s := visit(t, shared)
	s.tool("", tools+"TopicCommand", "--create", "--topic", "notes", "--config", "retention.ms=3600000").expect("Created topic notes")
	s.tool("", tools+"ConfigCommand", "--alter", "--topic", "notes", "--add-config", "max.message.bytes=2000", "--delete-config", "retention.ms")
	s.tool("", tools+"ConfigCommand", "--describe", "--topic", "notes").expect(`max.message.bytes=2000 sensitive=false`)
	s.tool("a\nb\nc\n", tools+"ConsoleProducer", "--topic", "notes")
	s.tool("", tools+"DeleteRecordsCommand", "--offset-json-file", s.file(`{"version": 1, "partitions": [{"topic": "notes", "partition": 0, "offset": 1}]}`)).
		expect(`notes-0\s+low_watermark: 1`)
	s.tool("", tools+"consumer.ConsoleConsumer", "--topic", "notes", "--from-beginning", "--max-messages", "2").expect(`\Ab\nc\n`)
	s.tool("", tools+"GetOffsetShell", "--topic", "notes").expect(`^notes:0:3$`)
	s.tool("", tools+"LogDirsCommand", "--describe", "--topic-list", "notes").expect(`("partition":"notes-0","size":[1-9].*){3}`)
	s.tool("", tools+"TopicCommand", "--describe", "--topic", "notes").expect(`ReplicationFactor: 3.*max.message.bytes=2000`, `Isr: \d,\d,\d`)
}

func TestKafkasToolsMoveAPartitionAndItsLeader(t *testing.T) {
	t.Parallel()
	s := visit(t, shared)
	s.tool("", tools+"TopicCommand", "--create", "--topic", "moving", "--replica-assignment", "1:2")
	s.produce("moving", "a", "b")
	plan := s.file(`{"version": 1, "partitions": [{"topic": "moving", "partition": 0, "replicas": [3, 1]}]}`)
	s.tool("", tools+"reassign.ReassignPartitionsCommand", "--execute", "--reassignment-json-file", plan, "--throttle", "50000000").
		expect("Successfully started")
	placed := func(leader int32) bool {
		topics, err := s.admin.ListTopics(s.ctx, "moving")
		p := topics["moving"].Partitions[0]
		return err == nil && slices.Equal(p.Replicas, []int32{3, 1}) && p.Leader == leader
	}
	s.await("the move", func() bool { return placed(1) })
	s.tool("", tools+"reassign.ReassignPartitionsCommand", "--verify", "--reassignment-json-file", plan).
		expect("moving-0 is completed", "Clearing broker-level throttles")
	s.tool("", tools+"LeaderElectionCommand", "--election-type", "preferred", "--topic", "moving", "--partition", "0").expect("Successfully completed")
	s.await("the preferred leader", func() bool { return placed(3) })
	if got := valuesOf(s.consume("moving", 2)); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("the new leader has %v", got)
	}
	s.tool("", tools+"MetadataQuorumCommand", "describe", "--replication").expect(`Leader`, `(?s)Follower.*Follower`)
}
