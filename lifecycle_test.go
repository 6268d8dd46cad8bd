package troupe_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/troupetest"
)

// forbidLeftovers fails the test if it ends with more goroutines or, where /proc
// tells, more files, sockets or mappings of its directories than it began with.
// The test must not be parallel.
func forbidLeftovers(t *testing.T) {
	t.Helper()
	percent := debug.SetGCPercent(-1) // Finalizers would close what was forgotten.
	root := filepath.Dir(t.TempDir())
	goroutines, before := goleak.IgnoreCurrent(), heldFiles(root)
	t.Cleanup(func() {
		defer debug.SetGCPercent(percent)
		for _, held := range heldFiles(root) {
			if !slices.Contains(before, held) {
				t.Errorf("left open: %s", held)
			}
		}
		leak := goleak.Find(goroutines)
		for deadline := time.Now().Add(30 * time.Second); leak != nil && time.Now().Before(deadline); {
			leak = goleak.Find(goroutines)
		}
		if leak != nil {
			t.Error(leak)
		}
	})
}

func heldFiles(root string) (held []string) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, root) || strings.HasPrefix(target, "socket:") {
			held = append(held, target)
		}
	}
	mappings, _ := os.ReadFile("/proc/self/maps")
	for mapping := range strings.Lines(string(mappings)) {
		if strings.Contains(mapping, root) {
			held = append(held, mapping)
		}
	}
	return held
}

// exercise uses the logs and both coordinators through a node's own client.
func exercise(t *testing.T, node *troupe.Node) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client, err := node.Client(kgo.AllowAutoTopicCreation(), kgo.TransactionalID("writer"), kgo.ConsumerGroup("readers"),
		kgo.ConsumeTopics("events"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := errors.Join(
		client.BeginTransaction(),
		client.ProduceSync(ctx, &kgo.Record{Topic: "events", Value: []byte("private")}).FirstErr(),
		client.EndTransaction(ctx, kgo.TryCommit),
		client.PollFetches(ctx).Err(),
	); err != nil {
		t.Fatal(err)
	}
}

func TestCloseLeavesNothingOfALoneNode(t *testing.T) {
	forbidLeftovers(t)
	config := troupe.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0"}
	for range 2 { // The second run needs the first one's lock.
		node, err := troupe.Start(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		exercise(t, node)
		idle, err := net.Dial("tcp", node.Addr())
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(node.Close(), node.Close(), idle.Close()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestANodeOpensNoPortUnlessAsked(t *testing.T) {
	forbidLeftovers(t)
	before := heldFiles("socket:")
	node, err := troupe.Start(t.Context(), troupe.Config{DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	exercise(t, node)
	for _, socket := range heldFiles("socket:") {
		if !slices.Contains(before, socket) {
			t.Errorf("opened %s", socket)
		}
	}
	if err := node.Close(); err != nil || node.Addr() != "" {
		t.Errorf("closed with %v, and has address %q", err, node.Addr())
	}
}

// lockedBuffer collects a log.
type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func TestAClusterLeavesTheApplicationsActorSystemAsItWas(t *testing.T) {
	forbidLeftovers(t)
	var log lockedBuffer
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.NewTextHandler(&log, nil))
	}))
	processes := func() (ids []string) {
		for _, bucket := range system.ProcessRegistry.LocalPIDs.LocalPIDs {
			if !bucket.IsEmpty() {
				ids = append(ids, bucket.Keys()...)
			}
		}
		return ids
	}
	before := processes()
	share := func(config *troupe.Config) { config.ActorSystem = system }

	lone, cluster := troupetest.Start(t, share), troupetest.StartCluster(t, share) // Both have a node 1.
	exercise(t, lone.Node(1))
	exercise(t, cluster.Node(2))
	if len(processes()) <= len(before) {
		t.Error("the nodes' actors are not in the system")
	}
	lone.Stop(1)
	cluster.Stop(1, 2, 3)

	if after := processes(); !slices.Equal(after, before) || system.IsStopped() || len(system.ProcessRegistry.RemoteHandlers) > 0 {
		t.Errorf("the system was changed; it had processes %v, and has %v", before, after)
	}
	log.Lock()
	defer log.Unlock()
	if strings.Contains(log.String(), "DeadLetter") {
		t.Errorf("the application's log has the nodes' mail:\n%s", log.String())
	}
}

func TestAFailedStartLeavesNothing(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = busy.Close() })
	const free, secret = "127.0.0.1:0", "sixteen characters"
	taken := busy.Addr().String()
	for name, tc := range map[string]struct {
		config troupe.Config
		want   string
	}{
		"unknown setting":    {troupe.Config{Settings: map[string]string{"log.retention.hourz": "1"}}, "log.retention.hourz"},
		"client port taken":  {troupe.Config{Listen: taken}, taken},
		"cluster port taken": {troupe.Config{Listen: free, Cluster: troupe.ClusterConfig{Listen: taken, Secret: secret}}, taken},
		"short secret":       {troupe.Config{Listen: free, Cluster: troupe.ClusterConfig{Listen: free, Secret: "short"}}, "secret"},
		"nobody to meet":     {troupe.Config{Listen: free, Cluster: troupe.ClusterConfig{Listen: free, Secret: secret, BootstrapExpect: 3}}, "deadline"},
	} {
		t.Run(name, func(t *testing.T) {
			forbidLeftovers(t)
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			if tc.want != "deadline" {
				ctx = t.Context()
			}
			tc.config.DataDir = t.TempDir()
			if _, err := troupe.Start(ctx, tc.config); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want a mention of %q", err, tc.want)
			}
		})
	}
}

func TestAStartThatFindsNoMajorityLeavesNothing(t *testing.T) {
	forbidLeftovers(t)
	var last troupe.Config
	troupetest.StartCluster(t, func(config *troupe.Config) { last = *config }).Stop(1, 2, 3)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := troupe.Start(ctx, last); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the deadline", err)
	}
}
