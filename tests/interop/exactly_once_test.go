package interop

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/rig"
	"github.com/troupe-broker/troupe/tests/wire"
)

// The example's place and names.
const (
	exampleDir = "../../docs/examples/exactly-once"
	jobName    = "ods-to-dwd"
	jobInput   = "ods_user"
	jobOutput  = "dwd_user"
)

func TestJobsGiveEachInputExactlyOnceWhileEverythingIsKilled(t *testing.T) {
	t.Parallel()
	classPath := javaClient(testbed.KafkaClassPath).compile(t, exampleDir+"/ExactlyOnce.java")
	example := filepath.Join(t.TempDir(), "exactly-once")
	build := testbed.Command(t.Context(), "go", "build", "-o", example, ".")
	build.Dir = exampleDir
	_, err := testbed.Output(build)
	wire.Check(t, err)
	translate := strings.NewReplacer(",1,", ",男,", ",0,", ",女,").Replace

	t.Run("go", func(t *testing.T) {
		runJobThroughKills(t, translate, func(ctx context.Context, brokers string) *exec.Cmd {
			return testbed.Command(ctx, example, "--brokers", brokers)
		})
	})
	t.Run("java", func(t *testing.T) {
		runJobThroughKills(t, translate, func(ctx context.Context, brokers string) *exec.Cmd {
			return classPath.Command(ctx, "ExactlyOnce", brokers)
		})
	})
	t.Run("TransactionalMessageCopier", func(t *testing.T) {
		runJobThroughKills(t, strings.Clone, func(ctx context.Context, brokers string) *exec.Cmd {
			return classPath.Command(ctx, "org.apache.kafka.tools.TransactionalMessageCopier", "--broker-list", brokers,
				"--input-topic", jobInput, "--input-partition", "0", "--output-topic", jobOutput,
				"--consumer-group", jobName, "--transactional-id", jobName, "--transaction-size", "25", "--enable-random-aborts")
		})
	})
}

func runJobThroughKills(t *testing.T, transform func(string) string, command func(ctx context.Context, brokers string) *exec.Cmd) {
	t.Parallel()
	cluster := rig.Start(t, bed, testbed.Config{Broker: broker, Nodes: 3, Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"}})
	cluster.CreateTopic(jobInput, 1)
	out := cluster.CreateTopic(jobOutput, 3)
	j := &job{t: t, cluster: cluster, feeder: cluster.Client(kgo.DefaultProduceTopic(jobInput)), command: command}
	defer j.kill()

	for _, victim := range []func() *testbed.Node{
		func() *testbed.Node { return cluster.TransactionCoordinator(jobName) },
		func() *testbed.Node { return cluster.GroupCoordinator(jobName) },
		func() *testbed.Node { return cluster.Leader(out.Partition(0)) },
	} {
		j.advance()
		cluster.Outage(victim(), j.advance)
		j.advance()
		j.kill()
	}
	j.awaitOffset(int64(len(j.fed)), func(context.Context) {})

	want := convert(j.fed, transform)
	slices.Sort(want)
	wire.Expect(t, "output", cluster.Values(out, kgo.ReadCommitted()), want)
	t.Logf("%d lines in %d runs; %d aborted", len(want), j.runs, len(cluster.Values(out, kgo.ReadUncommitted()))-len(want))
}

// A job is a process that is fed lines, and is started again whenever it ends.
type job struct {
	t       *testing.T
	cluster *rig.Rig
	command func(ctx context.Context, brokers string) *exec.Cmd
	feeder  *kgo.Client
	fed     []string

	runs int
	// These belong to the latest run.
	stop  context.CancelFunc
	ended context.Context
}

// advance waits for more commits, and leaves the job with work in hand.
func (j *job) advance() {
	j.t.Helper()
	const stride, backlog, linesAtOnce = 100, 1000, 20
	start := j.cluster.Committed(jobName)
	j.awaitOffset(start+stride, func(ctx context.Context) {
		var records []*kgo.Record
		for len(records) < linesAtOnce && int64(len(j.fed)) < start+backlog {
			name := fmt.Sprint("张", len(j.fed))
			line := fmt.Sprintf("%s,%d,1980-10-09", name, len(j.fed)%2)
			j.fed, records = append(j.fed, line), append(records, kgo.KeyStringRecord(name, line))
		}
		wire.Check(j.t, j.feeder.ProduceSync(ctx, records...).FirstErr())
	})
}

func (j *job) awaitOffset(want int64, meanwhile func(context.Context)) {
	j.t.Helper()
	j.cluster.Await(func(ctx context.Context) error {
		got := j.cluster.Committed(jobName)
		if meanwhile(ctx); got >= want {
			return nil
		}
		j.keepRunning()
		return fmt.Errorf("the job has committed offset %d, not %d", got, want)
	})
}

func (j *job) keepRunning() {
	j.t.Helper()
	if j.runs > 0 && j.ended.Err() == nil {
		return
	}
	ctx, stop := context.WithCancel(j.t.Context())
	ended, end := context.WithCancel(context.Background())
	j.stop, j.ended = stop, ended
	j.runs++
	cmd := j.command(ctx, strings.Join(j.cluster.Addrs(), ","))
	go func() {
		defer end()
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		err := cmd.Run()
		j.t.Logf("a run ended: %v\n%s", err, stderr.Bytes()[max(0, stderr.Len()-1000):])
	}()
}

func (j *job) kill() {
	if j.runs > 0 {
		j.stop()
		<-j.ended.Done()
	}
}
