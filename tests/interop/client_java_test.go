package interop

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// A javaClient runs testdata/Exchange.java with one release of Kafka's clients.
type javaClient func(context.Context) (testbed.ClassPath, error)

func (fetch javaClient) run(ctx context.Context, at target, input []string, args ...string) ([]string, error) {
	classPath, err := fetch(ctx)
	if err != nil {
		return nil, err
	}
	return filter(classPath.Command(ctx, "testdata/Exchange.java", append([]string{at.addr, at.topic}, args...)...), input)
}

func (fetch javaClient) write(ctx context.Context, to target, codecs []wire.Codec, records []record) error {
	_, err := fetch.run(ctx, to, lines(records), append([]string{"write"}, convert(codecs, wire.Codec.String)...)...)
	return err
}

func (fetch javaClient) read(ctx context.Context, from target, _ int) ([]string, error) {
	return fetch.run(ctx, from, nil, "read")
}

// filter feeds cmd the lines and returns those that it prints.
func filter(cmd *exec.Cmd, input []string) ([]string, error) {
	cmd.Stdin = strings.NewReader(strings.Join(input, "\n"))
	output, err := testbed.Output(cmd)
	return strings.Split(strings.TrimSuffix(string(output), "\n"), "\n"), err
}

func TestProducerPerfTestStoresEveryRecordOnce(t *testing.T) {
	t.Parallel()
	const count, partitions = 50_000, 3
	addr, ctx := subject.addr(t), clientContext(t)
	conn := wire.Dial(t, addr)
	topic := conn.CreateTopic("perf-test", partitions)
	classPath, err := testbed.KafkaClassPath(ctx)
	wire.Check(t, err)

	_, err = testbed.Output(classPath.Command(ctx, "org.apache.kafka.tools.ProducerPerformance",
		"--bootstrap-server", addr, "--topic", topic.Name,
		"--num-records", fmt.Sprint(count), "--payload-monotonic", "--throughput", "-1"))
	wire.Check(t, err)

	stored, distinct := 0, make(map[string]bool)
	for index := range int32(partitions) {
		for _, r := range conn.Records(topic.Partition(index)) {
			stored++
			distinct[string(r.Value)] = true
		}
	}
	wire.Expect(t, "records stored, and distinct ones", []int{stored, len(distinct)}, []int{count, count})
}
