package client_test

import (
	"bytes"
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/troupe-broker/troupe/client"
	"github.com/troupe-broker/troupe/troupetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	topic   = client.Topic[string, string]
	message = client.Message[string, string]
	record  = client.Record[string, string]
)

// quickRebalances shortens the wait of members for news of the group.
func quickRebalances() []kgo.Opt { return []kgo.Opt{kgo.HeartbeatInterval(100 * time.Millisecond)} }

// fixture is a broker with one topic of strings.
type fixture struct {
	*testing.T
	*troupetest.Cluster
	ctx   context.Context
	topic topic
}

func newFixture(t *testing.T, partitions int32) *fixture {
	t.Helper()
	t.Parallel()
	return on(t, troupetest.Start(t, fewCoordinators()...), partitions)
}

func fewCoordinators() []troupetest.Option {
	return []troupetest.Option{troupetest.Setting("offsets.topic.num.partitions", "1"), troupetest.Setting("transaction.state.log.num.partitions", "1")}
}

func on(t *testing.T, cluster *troupetest.Cluster, partitions int32) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	f := &fixture{T: t, Cluster: cluster, ctx: ctx}
	f.topic = f.newTopic("events", partitions)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Fatalf("-want +got:\n%s", diff)
	}
}

func (f *fixture) refused(err error, mention string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), mention) {
		f.Errorf("got error %v, want a mention of %q", err, mention)
	}
}

func (f *fixture) await(what string, holds func() bool) {
	f.Helper()
	for !holds() {
		if time.Sleep(10 * time.Millisecond); f.ctx.Err() != nil {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fixture) newTopic(name string, partitions int32) topic {
	f.Helper()
	t := topic{Name: name, Partitions: partitions}
	f.must(t.Ensure(f.ctx, f))
	return t
}

func (f *fixture) producer(config client.ProducerConfig) *client.Producer[string, string] {
	f.Helper()
	p, err := client.NewProducer(f, f.topic, config)
	f.must(err)
	f.Cleanup(func() { _ = p.Close() })
	return p
}

func (f *fixture) consumer(t topic, config client.ConsumerConfig) *client.Consumer[string, string] {
	f.Helper()
	config.Options = quickRebalances()
	c, err := client.NewConsumer(f.ctx, f, t, config)
	f.must(err)
	f.Cleanup(func() { _ = c.Close() })
	return c
}

func (f *fixture) send(partition int32, values ...string) {
	f.Helper()
	p := f.producer(client.ProducerConfig{})
	for _, value := range values {
		p.SendAsync(f.ctx, message{Value: value, Partition: &partition}, func(_ client.Receipt, err error) {
			if err != nil {
				f.Error(err)
			}
		})
	}
	f.must(p.Close())
}

func (f *fixture) records(c *client.Consumer[string, string], count int) (records []*record) {
	f.Helper()
	for r, err := range c.Records(f.ctx) {
		f.must(err)
		if records = append(records, r); len(records) == count {
			return records
		}
	}
	f.Fatalf("read %d records, want %d", len(records), count)
	return nil
}

func (f *fixture) read(c *client.Consumer[string, string], count int) (values []string) {
	f.Helper()
	for _, r := range f.records(c, count) {
		values = append(values, r.Value)
	}
	return values
}

// committed is a group's offset in a partition of the topic, or -1.
func (f *fixture) committed(group string, partition int32) int64 {
	f.Helper()
	kafka := f.Client()
	defer kafka.Close()
	offsets, err := kadm.NewClient(kafka).FetchOffsetsForTopics(f.ctx, group, f.topic.Name)
	f.must(err)
	return offsets[f.topic.Name][partition].At
}

func partition(number int32) client.TopicPartition {
	return client.TopicPartition{Topic: "events", Partition: number}
}

func numbers(from, to int) (values []string) {
	for i := from; i < to; i++ {
		values = append(values, strconv.Itoa(i))
	}
	return values
}

// journal collects lines from any goroutine. It can be a log's output.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return append([]string(nil), j.lines...)
}

func (j *journal) count(text string) int { return strings.Count(strings.Join(j.all(), "\n"), text) }

func (j *journal) Write(line []byte) (int, error) {
	j.add(string(bytes.TrimSpace(line)))
	return len(line), nil
}

func (j *journal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }
