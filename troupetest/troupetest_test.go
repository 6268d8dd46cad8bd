package troupetest_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/troupetest"
)

// journal writes numbered records to a topic of one partition, and checks them.
type journal struct {
	t       *testing.T
	cluster *troupetest.Cluster
	written []string
}

func newJournal(t *testing.T, cluster *troupetest.Cluster) *journal {
	t.Helper()
	if _, err := kadm.NewClient(cluster.Client()).CreateTopic(t.Context(), 1, -1, nil, "journal"); err != nil {
		t.Fatal(err)
	}
	return &journal{t: t, cluster: cluster}
}

func (j *journal) write(client *kgo.Client) {
	j.t.Helper()
	ctx, cancel := context.WithTimeout(j.t.Context(), time.Minute)
	defer cancel()
	j.written = append(j.written, fmt.Sprint(len(j.written)))
	if err := client.ProduceSync(ctx, &kgo.Record{Topic: "journal", Value: []byte(j.written[len(j.written)-1])}).FirstErr(); err != nil {
		j.t.Fatal(err)
	}
}

func (j *journal) check() {
	j.t.Helper()
	ctx, cancel := context.WithTimeout(j.t.Context(), time.Minute)
	defer cancel()
	var read []string
	for client := j.cluster.Client(kgo.ConsumeTopics("journal")); len(read) < len(j.written) && ctx.Err() == nil; {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { read = append(read, string(r.Value)) })
	}
	if !slices.Equal(read, j.written) {
		j.t.Fatalf("read %v, want %v", read, j.written)
	}
}

func TestARestartedNodeKeepsItsAddressAndRecords(t *testing.T) {
	t.Parallel()
	cluster := troupetest.Start(t)
	j, client := newJournal(t, cluster), cluster.Client()
	j.write(client)
	cluster.Restart(1)
	j.write(client)
	j.check()
}

func TestRecordsOutliveMovesAndStopsOfTheirLeader(t *testing.T) {
	t.Parallel()
	cluster := troupetest.StartCluster(t)
	j, client := newJournal(t, cluster), cluster.Client()
	for _, id := range []int32{3, 1, 2} {
		cluster.MoveLeader("journal", 0, id)
		if got := cluster.Leader("journal", 0); got != id {
			t.Fatalf("node %d leads, want %d", got, id)
		}
		j.write(client)
	}
	cluster.Stop(2)
	if cluster.Leader("journal", 0) == 2 {
		t.Fatal("a stopped node leads")
	}
	j.write(client)
	cluster.Restart(1, 2, 3)
	j.write(client)
	j.check()
}

func TestAnIsolatedLeaderIsReplacedAndComesBack(t *testing.T) {
	t.Parallel()
	cluster := troupetest.StartCluster(t)
	j := newJournal(t, cluster)
	cluster.MoveLeader("journal", 0, 1)
	j.write(cluster.Client())

	cluster.Isolate(1)
	successor := cluster.Leader("journal", 0)
	if successor == 1 {
		t.Fatal("the isolated node still leads")
	}
	majority, err := cluster.Node(successor).Client()
	if err != nil {
		t.Fatal(err)
	}
	defer majority.Close()
	j.write(majority)
	if stale := cluster.Node(1).Actors().Image().Topic("journal").Partition(0).Leader; stale != 1 {
		t.Fatalf("the isolated node heard that node %d leads", stale)
	}

	cluster.Heal(1)
	cluster.MoveLeader("journal", 0, 1)
	j.check()
}

// fatalRecorder keeps the message that would have failed a test.
type fatalRecorder struct {
	testing.TB
	message string
}

func (r *fatalRecorder) Fatalf(format string, args ...any) {
	r.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMistakesFailTheTestWithTheirCause(t *testing.T) {
	t.Parallel()
	for want, mistake := range map[string]func(testing.TB){
		"no.such.setting": func(t testing.TB) { troupetest.Start(t, troupetest.Setting("no.such.setting", "1")) },
		"no node 2":       func(t testing.TB) { troupetest.Start(t).Stop(2) },
		"no cluster":      func(t testing.TB) { troupetest.Start(t).Isolate(1) },
		`topic "absent"`:  func(t testing.TB) { troupetest.Start(t).Leader("absent", 0) },
	} {
		recorder, done := &fatalRecorder{TB: t}, make(chan struct{})
		go func() {
			defer close(done)
			mistake(recorder)
		}()
		if <-done; !strings.Contains(recorder.message, want) {
			t.Errorf("failed with %q, want a mention of %q", recorder.message, want)
		}
	}
}
