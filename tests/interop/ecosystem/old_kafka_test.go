package ecosystem

import (
	"fmt"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

func TestOldConsoleToolsWriteReadAndShowOffsets(t *testing.T) {
	t.Parallel()
	s := visit(t, shared)
	path := s.classPath(testbed.OldToolsClassPath)
	s.java(path, "a\nb\n", "kafka.tools.ConsoleProducer", "--broker-list", s.brokers, "--topic", "old-console")
	consume := func(args ...string) output {
		return s.java(path, "", "kafka.tools.ConsoleConsumer", append([]string{"--bootstrap-server", s.brokers}, args...)...)
	}
	consume("--topic", "old-console", "--from-beginning", "--max-messages", "2", "--group", "test").expect(`\Aa\nb\n`)

	const partitionOfTest = 48
	ends, err := s.admin.ListEndOffsets(s.ctx, "__consumer_offsets")
	wire.Check(t, err)
	consume("--topic", "__consumer_offsets", "--partition", fmt.Sprint(partitionOfTest), "--offset", "earliest",
		"--max-messages", fmt.Sprint(ends["__consumer_offsets"][partitionOfTest].Offset),
		"--formatter", "kafka.coordinator.group.GroupMetadataManager$OffsetsMessageFormatter").
		expect(`\[test,old-console,0\]::OffsetAndMetadata\(offset=2`)
}

func TestOldJavaProgramsPartitionInterceptAndTransact(t *testing.T) {
	t.Parallel()
	s := visit(t, shared)
	s.create("old-in", 2, nil)
	s.create("old-out", 1, nil)
	s.java(s.classPath(testbed.OldClientsClassPath), "", "testdata/OldPrograms.java", s.brokers).expect(`^2 sent, 0 failed$`)

	for _, r := range s.consume("old-in", 2) {
		wire.Expect(t, "record in its partition", string(r.Value), []string{"stamped,dog", "stamped,joe"}[r.Partition])
	}
	wire.Expect(t, "the job's output", valuesOf(s.consume("old-out", 1)), []string{"STAMPED,JOE"})
	offsets, err := s.admin.FetchOffsets(s.ctx, "old-job")
	wire.Check(t, err)
	wire.Expect(t, "the job's offset", offsets["old-in"][1].At, 1)
}
