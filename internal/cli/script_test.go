package cli_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/cli"
	"github.com/troupe-broker/troupe/troupetest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"troupe": func() {
		ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt)
		os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}})
}

// TestScripts runs the files in testdata/scripts. Beside testscript's commands they have:
//
//	node [KEY=VALUE]...   start a lone node, and point TROUPE_BROKERS at it
//	cluster               the same with three nodes
//	hold ID TOPIC         write a record in a transaction, and leave that open
//	member GROUP TOPIC    join a group by the broker-assigned protocol
//	crowd TOPIC           put each partition of a topic on nodes 1 and 2
//	stop-node ID          stop one of them
//	start-node ID         start it again
//	data-dir              point TROUPE_DATA_DIR at node 1's
//	exits CODE ARGS...    run troupe and expect that exit code
//	until REGEXP ARGS...  run troupe until its output matches
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts",
		Setup: func(env *testscript.Env) error {
			env.Values[worldKey{}] = &world{t: env.T().(testing.TB)}
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Condition: func(name string) (bool, error) { return name == "root" && os.Geteuid() == 0, nil },
		Cmds: map[string]command{
			"node":       starter(troupetest.Start),
			"cluster":    starter(troupetest.StartCluster),
			"stop-node":  onNode((*troupetest.Cluster).Stop),
			"start-node": onNode((*troupetest.Cluster).Restart),
			"data-dir":   dataDir,
			"hold":       hold,
			"member":     member,
			"crowd":      crowd,
			"exits":      exits,
			"until":      until,
		},
	})
}

type command = func(ts *testscript.TestScript, negated bool, args []string)

// world is what a script has started.
type world struct {
	t       testing.TB
	cluster *troupetest.Cluster
}

type worldKey struct{}

func worldOf(ts *testscript.TestScript) *world { return ts.Value(worldKey{}).(*world) }

func starter(start func(testing.TB, ...troupetest.Option) *troupetest.Cluster) command {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		var options []troupetest.Option
		for _, arg := range args {
			key, value, _ := strings.Cut(arg, "=")
			options = append(options, troupetest.Setting(key, value))
		}
		w := worldOf(ts)
		w.cluster = start(w.t, options...)
		ts.Setenv("TROUPE_BROKERS", strings.Join(w.cluster.Addrs(), ","))
	}
}

func onNode(do func(*troupetest.Cluster, ...int32)) command {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		id, err := strconv.Atoi(args[0])
		ts.Check(err)
		do(worldOf(ts).cluster, int32(id))
	}
}

func dataDir(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("TROUPE_DATA_DIR", worldOf(ts).cluster.Node(1).Actors().Store.Path())
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("troupe", args[1:]...)); ok {
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
	if lines := strings.Count(ts.ReadFile("stderr"), "troupe: "); code != 0 && lines != 1 {
		ts.Fatalf("%d error lines, want one", lines)
	}
}

func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		_ = ts.Exec("troupe", args[1:]...) // Only the output counts.
		if pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("the output never matched %s", args[0])
}

func hold(ts *testscript.TestScript, _ bool, args []string) {
	w := worldOf(ts)
	client := w.cluster.Client(kgo.TransactionalID(args[0]), kgo.TransactionTimeout(10*time.Minute))
	ts.Check(client.BeginTransaction())
	ts.Check(client.ProduceSync(w.t.Context(), &kgo.Record{Topic: args[1], Value: []byte(args[0])}).FirstErr())
}

func member(ts *testscript.TestScript, _ bool, args []string) {
	worldOf(ts).cluster.Client(kgo.ConsumerGroup(args[0]), kgo.ConsumeTopics(args[1]), kgo.ServerSideBalancer(), kgo.DisableAutoCommit())
}

func crowd(ts *testscript.TestScript, _ bool, args []string) {
	w := worldOf(ts)
	admin := kadm.NewClient(w.cluster.Client())
	topics, err := admin.ListTopics(w.t.Context(), args[0])
	ts.Check(err)
	var request kadm.AlterPartitionAssignmentsReq
	for partition := range topics[args[0]].Partitions {
		request.Assign(args[0], partition, []int32{1, 2})
	}
	responses, err := admin.AlterPartitionAssignments(w.t.Context(), request)
	ts.Check(errors.Join(err, responses.Error()))
}
