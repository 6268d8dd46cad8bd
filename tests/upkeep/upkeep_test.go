// Package upkeep tests what keeps a node going for years: compaction,
// retention, and the return of disk space.
package upkeep

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/troupetest"
)

const patience = time.Minute

// cluster looks for work to do at once.
type cluster struct {
	*troupetest.Cluster
	t     *testing.T
	admin *kadm.Client
}

func start(t *testing.T, run func(testing.TB, ...troupetest.Option) *troupetest.Cluster) cluster {
	t.Helper()
	t.Parallel()
	c := run(t, troupetest.Setting("log.cleaner.backoff.ms", "20"), troupetest.Setting("log.retention.check.interval.ms", "20"))
	return cluster{c, t, kadm.NewClient(c.Client())}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c cluster) create(topic string, replicas int16, settings ...string) {
	c.t.Helper()
	configs := make(map[string]*string)
	for pair := range slices.Chunk(settings, 2) {
		configs[pair[0]] = &pair[1]
	}
	_, err := c.admin.CreateTopic(c.t.Context(), 1, replicas, configs, topic)
	check(c.t, err)
}

// createCompacted makes a topic that is compacted as soon and as far as it can be.
func (c cluster) createCompacted(topic string, replicas int16) {
	c.t.Helper()
	c.create(topic, replicas, "cleanup.policy", "compact", "segment.ms", "1", "min.cleanable.dirty.ratio", "0", "delete.retention.ms", "1")
}

// write takes keys and values in turn. A value of "" is a tombstone.
func (c cluster) write(client *kgo.Client, topic string, pairs ...string) {
	c.t.Helper()
	var records []*kgo.Record
	for pair := range slices.Chunk(pairs, 2) {
		record := &kgo.Record{Topic: topic, Key: []byte(pair[0])}
		if pair[1] != "" {
			record.Value = []byte(pair[1])
		}
		records = append(records, record)
	}
	check(c.t, client.ProduceSync(c.t.Context(), records...).FirstErr())
}

func (c cluster) transact(client *kgo.Client, topic string, outcome kgo.TransactionEndTry, pairs ...string) {
	c.t.Helper()
	check(c.t, client.BeginTransaction())
	c.write(client, topic, pairs...)
	check(c.t, client.EndTransaction(c.t.Context(), outcome))
}

// read returns the records, and markers, up to the one with the key "end".
func (c cluster) read(topic string) (records []string) {
	c.t.Helper()
	client, err := kgo.NewClient(append(c.ClientOptions(),
		kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())...)
	check(c.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	for ctx.Err() == nil {
		for _, r := range client.PollFetches(ctx).Records() {
			switch {
			case r.Attrs.IsControl():
				records = append(records, "marker")
			case string(r.Key) == "end":
				return records
			default:
				records = append(records, fmt.Sprintf("%d:%s=%s", r.Offset, r.Key, r.Value))
			}
		}
	}
	c.t.Fatalf("the end never came after %v", records)
	return nil
}

func (c cluster) await(describe func() string, condition func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatal("gave up waiting:", describe())
		}
	}
}

func (c cluster) awaitRecords(topic string, want ...string) {
	c.t.Helper()
	var got []string
	c.await(func() string { return fmt.Sprintf("read %v, want %v", got, want) }, func() bool {
		got = c.read(topic)
		return slices.Equal(got, want)
	})
}

// sealedBytes adds up a node's value logs, but for the open ones, which are sparse.
func (c cluster) sealedBytes(node int32) (total int64) {
	_ = filepath.WalkDir(filepath.Join(c.Node(node).Actors().Store.Path(), "volumes"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".vlog" {
			if info, err := entry.Info(); err == nil && info.Size() < 512<<20 {
				total += info.Size()
			}
		}
		return nil // Volumes come and go.
	})
	return total
}
