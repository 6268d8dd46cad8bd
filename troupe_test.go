package troupe_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/troupe-broker/troupe"
)

func startNode(t *testing.T, config troupe.Config) *troupe.Node {
	t.Helper()
	node, err := troupe.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := node.Close(); err != nil {
			t.Error(err)
		}
	})
	return node
}

func TestRecordsOutliveTheNodeThatTookThem(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	config := troupe.Config{DataDir: t.TempDir()}
	first := startNode(t, config)
	exercise(t, first)
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	client, err := startNode(t, config).Client(kgo.ConsumeTopics("events"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if fetches := client.PollFetches(ctx); fetches.NumRecords() != 1 {
		t.Errorf("read %d records, with error %v; want 1", fetches.NumRecords(), fetches.Err())
	}
}

func TestARefusalToStartIsOneLineThatNamesTheCause(t *testing.T) {
	locked, used := t.TempDir(), t.TempDir()
	running := startNode(t, troupe.Config{DataDir: locked, Listen: "127.0.0.1:0"})
	if err := startNode(t, troupe.Config{DataDir: used, NodeID: 41}).Close(); err != nil {
		t.Fatal(err)
	}
	for want, config := range map[string]troupe.Config{
		"data directory":  {},
		locked:            {DataDir: locked},
		"41":              {DataDir: used, NodeID: 2},
		running.Addr():    {DataDir: t.TempDir(), Listen: running.Addr()},
		"num.partitions":  {DataDir: t.TempDir(), Settings: map[string]string{"num.partitions": "many"}},
		"cluster address": {DataDir: t.TempDir(), Cluster: troupe.ClusterConfig{BootstrapExpect: 3}},
	} {
		if _, err := troupe.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %q, want one line that mentions %q", err, want)
		}
	}
}

// Their Fetch replies end with the records, and so with nothing more to write.
func TestAClientOfOlderVersionsReadsLargeRecordsInProcess(t *testing.T) {
	const count = 20
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client, err := startNode(t, troupe.Config{DataDir: t.TempDir()}).Client(kgo.MaxVersions(kversion.V2_6_0()), kgo.FetchMaxBytes(1),
		kgo.ConsumeTopics("a"), kgo.MetadataMinAge(10*time.Millisecond), kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for range count {
		if err := client.ProduceSync(ctx, &kgo.Record{Topic: "a", Value: make([]byte, 100_000)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	for read := 0; read < count; read += client.PollFetches(ctx).NumRecords() {
		if ctx.Err() != nil {
			t.Fatalf("read %d records of %d", read, count)
		}
	}
}
