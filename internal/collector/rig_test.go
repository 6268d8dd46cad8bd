package collector_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/collector"
	"github.com/troupe-broker/troupe/troupetest"
)

const patience = 2 * time.Minute

// rig is a directory of logs, a topic of its own, and a collector between them.
type rig struct {
	*testing.T
	cluster *troupetest.Cluster
	dir     string
	config  collector.Config
	around  collector.Surroundings
	// written is every line that log has written.
	written []string
}

func newRig(t *testing.T, cluster *troupetest.Cluster) *rig {
	t.Parallel()
	if cluster == nil {
		cluster = troupetest.Start(t)
	}
	r := &rig{T: t, cluster: cluster, dir: filepath.Join(t.TempDir(), "logs")}
	r.must(os.Mkdir(r.dir, 0o700))
	r.config = collector.Config{Topic: strings.ReplaceAll(t.Name(), "/", "-"), StateDir: t.TempDir()}
	r.around = collector.Surroundings{ClientOptions: cluster.ClientOptions(), Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	r.tail("*.log")
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) tail(glob string) { r.config.Sources = []collector.Source{{Tail: r.path(glob)}} }

func (r *rig) createTopic(partitions int32, maxBytes string) {
	_, err := kadm.NewClient(r.cluster.Client()).CreateTopic(r.Context(), partitions, -1, map[string]*string{"max.message.bytes": &maxBytes}, r.config.Topic)
	r.must(err)
}

// start runs a collector until stop is called.
func (r *rig) start() (c *collector.Collector, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	c, err := collector.New(ctx, r.config, r.around)
	r.must(err)
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.Run(ctx); err != nil {
			r.Error(err)
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		r.must(c.Close())
	})
	r.Cleanup(stop)
	return c, stop
}

// tryOnce runs a collector to the end of its sources.
func (r *rig) tryOnce() error {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	config := r.config
	config.Once = true
	c, err := collector.New(ctx, config, r.around)
	if err != nil {
		return err
	}
	defer func() { r.must(c.Close()) }()
	return c.Run(ctx)
}

func (r *rig) once() { r.Helper(); r.must(r.tryOnce()) }

func (r *rig) write(name, text string) {
	file, err := os.OpenFile(r.path(name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	r.must(err)
	_, err = file.WriteString(text)
	r.must(err)
	r.must(file.Close())
}

// log appends numbered lines, at a later file time than any before.
func (r *rig) log(name string, count int) {
	time.Sleep(15 * time.Millisecond) // File times move in ticks.
	var text strings.Builder
	for range count {
		line := fmt.Sprintf("line %06d", len(r.written))
		r.written = append(r.written, line)
		text.WriteString(line + "\n")
	}
	r.write(name, text.String())
}

func (r *rig) rename(from, to string) {
	r.must(os.MkdirAll(filepath.Dir(r.path(to)), 0o700))
	r.must(os.Rename(r.path(from), r.path(to)))
}

func (r *rig) copy(from, to string) {
	time.Sleep(15 * time.Millisecond)
	data, err := os.ReadFile(r.path(from))
	r.must(err)
	r.write(to, string(data))
}

func (r *rig) truncate(name string) { r.must(os.Truncate(r.path(name), 0)) }

// read returns at least count committed records of a topic, and all that came with them.
func (r *rig) read(topic string, count int) (records []*kgo.Record) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	client := r.cluster.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(20*time.Millisecond), kgo.FetchMaxWait(200*time.Millisecond))
	defer client.Close()
	for len(records) < count {
		if records = append(records, client.PollFetches(ctx).Records()...); ctx.Err() != nil {
			r.Fatalf("topic %s has %d records, want %d", topic, len(records), count)
		}
	}
	return records
}

func (r *rig) expectIn(topic string, want ...string) []*kgo.Record {
	r.Helper()
	records, got := r.read(topic, len(want)), []string{}
	for _, record := range records {
		got = append(got, string(record.Value))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.Fatalf("topic %s (-want +got):\n%s", topic, diff)
	}
	return records
}

func (r *rig) expect(want ...string) []*kgo.Record {
	r.Helper()
	return r.expectIn(r.config.Topic, want...)
}

func (r *rig) expectLogged() { r.Helper(); r.expect(r.written...) }
