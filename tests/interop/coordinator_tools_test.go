package interop

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/troupe-broker/troupe/internal/coordinator"
	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// A script is one of Kafka's command-line tools, by its class under org.apache.kafka.tools.
type script struct {
	t     *testing.T
	class string
	// common is given to every run.
	common []string
}

// expect runs the tool on the subject, and matches its output against each pattern.
func (s script) expect(args []string, patterns ...string) {
	s.t.Helper()
	ctx := clientContext(s.t)
	classPath, err := testbed.KafkaClassPath(ctx)
	wire.Check(s.t, err)
	output, err := testbed.Output(classPath.Command(ctx, "org.apache.kafka.tools."+s.class,
		slices.Concat([]string{"--bootstrap-server", subject.addr(s.t)}, s.common, args)...))
	wire.Check(s.t, err)
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).Match(output) {
			s.t.Errorf("%v printed nothing like %s:\n%s", args, pattern, output)
		}
	}
}

func TestKafkaConsumerGroupsListsDescribesAndResets(t *testing.T) {
	t.Parallel()
	conn, tool := wire.Dial(t, subject.addr(t)), script{t, "consumer.group.ConsumerGroupCommand", []string{"--timeout", "60000"}}
	topic := conn.CreateTopic("lag", 1)
	p := topic.Partition(0)
	conn.Append(p, wire.Values("a", "b", "c", "d", "e"))
	for _, group := range []string{"lag-classic", "lag-assigned", "lag-idle"} {
		conn.AwaitGroupCoordinator(group)
		conn.Commit(wire.Outsider(group), p.At(2))
	}
	classic := conn.JoinAlone(wire.Outsider("lag-classic"), topic, 0)
	assigned := wire.Outsider("lag-assigned").Named("member").In(0)
	wire.ExpectCode(t, wire.Do(conn, assigned.Report(topic)).ErrorCode, nil)

	tool.expect([]string{"--describe", "--group", classic.Group, "--group", assigned.Group},
		`^lag-classic +lag +0 +2 +5 +3 +`+classic.ID+` +/127.0.0.1 +wire`,
		`^lag-assigned +lag +0 +2 +5 +3 +member +/127.0.0.1 +wire`)
	wire.Do(conn, assigned.In(-1).Report(topic))
	tool.expect([]string{"--list", "--state", "--type"},
		`^lag-classic +Classic +Stable`, `^lag-assigned +Consumer +Empty`, `^lag-idle +Classic +Empty`)
	tool.expect([]string{"--reset-offsets", "--group", "lag-idle", "--group", assigned.Group, "--topic", topic.Name, "--shift-by", "2", "--execute"},
		`^lag-idle +lag +0 +4`, `^lag-assigned +lag +0 +4`)
	wire.Expect(t, "offsets after the reset", []int64{conn.Committed("lag-idle", p), conn.Committed(assigned.Group, p)}, []int64{4, 4})
}

func TestKafkasFormattersReadTheCoordinatorsLogs(t *testing.T) {
	t.Parallel()
	const name = "formatted"
	conn, tool := wire.Dial(t, subject.addr(t)), script{t, "consumer.ConsoleConsumer", []string{"--offset", "earliest", "--timeout-ms", "60000"}}
	topic := conn.CreateTopic(name, 1)
	conn.AwaitGroupCoordinator(name)
	m := conn.JoinAlone(wire.Outsider(name), topic, 0)
	conn.Commit(m, topic.Partition(0).At(42))
	tx := conn.NewTransactor(name)
	conn.AppendIn(tx, topic.Partition(0), 0, "a")
	conn.End(tx, wire.Commit)

	read := func(log, formatter string, patterns ...string) {
		t.Helper()
		p := wire.Topic{Name: log, ID: wire.Do(conn, wire.Metadata(log)).Topics[0].TopicID}.Partition(coordinator.PartitionFor(name, 50))
		tool.expect([]string{
			"--topic", log, "--partition", fmt.Sprint(p.Index),
			"--max-messages", fmt.Sprint(countData(conn.Batches(p))), "--formatter", "org.apache.kafka.tools.consumer." + formatter,
		}, patterns...)
	}
	read("__consumer_offsets", "OffsetsMessageFormatter", `"group":"formatted","topic":"formatted","partition":0\}.{0,40}"offset":42,`)
	read("__consumer_offsets", "GroupMetadataMessageFormatter", `"group":"formatted"\}.{0,200}"protocol":"range","leader":"`+m.ID)
	read("__transaction_state", "TransactionLogMessageFormatter", `"transactionalId":"formatted"\}.{0,400}"topic":"formatted","partitionIds":\[0\]`)
}

func countData(batches []wire.Batch) (records int32) {
	for _, b := range batches {
		if b.Attributes&wire.ControlBit == 0 {
			records += b.NumRecords
		}
	}
	return records
}

func TestKafkaTransactionsListsDescribesAndAborts(t *testing.T) {
	t.Parallel()
	conn, tool := wire.Dial(t, subject.addr(t)), script{t, "TransactionsCommand", nil}
	p, tx := conn.CreateTopic("stuck", 1).Partition(0), conn.NewTransactor("stuck")
	conn.AppendIn(tx, p, 0, "a", "b")

	tool.expect([]string{"list"}, fmt.Sprintf(`^stuck\s+1\s+%d\s+Ongoing`, tx.ID))
	tool.expect([]string{"describe", "--transactional-id", tx.Name}, fmt.Sprintf(`^1\s+stuck\s+%d\s+%d\s+Ongoing\s.*\sstuck-0`, tx.ID, tx.Epoch))
	tool.expect([]string{"abort", "--topic", p.Topic.Name, "--partition", "0", "--start-offset", "0"})

	fetched := wire.Do(conn, wire.FetchCommitted(p.At(0))).Topics[0].Partitions[0]
	wire.Expect(t, "last stable offset", fetched.LastStableOffset, 3)
	wire.Expect(t, "aborted transactions", len(fetched.AbortedTransactions), 1)
}
