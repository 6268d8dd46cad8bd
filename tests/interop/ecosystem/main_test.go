// Package ecosystem runs Kafka's tools, Streams, Connect and MirrorMaker,
// unchanged, against three Troupe nodes.
package ecosystem

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// patience allows for a first run, which downloads the jars.
const patience = 5 * time.Minute

var (
	bed    *testbed.Bed
	shared = sync.OnceValues(startThree)
)

func TestMain(m *testing.M) { testbed.RunTests(m, &bed) }

func startThree() (*testbed.Cluster, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return bed.Start(ctx, testbed.Config{Broker: testbed.Troupe, Nodes: 3, Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"}})
}

// site is one test's view of a cluster.
type site struct {
	*testbed.Cluster
	t       *testing.T
	ctx     context.Context
	brokers string
	client  *kgo.Client
	admin   *kadm.Client
}

func visit(t *testing.T, start func() (*testbed.Cluster, error)) site {
	t.Helper()
	cluster, err := start()
	wire.Check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.MetadataMinAge(50*time.Millisecond))
	wire.Check(t, err)
	t.Cleanup(client.Close)
	return site{cluster, t, ctx, strings.Join(cluster.Addrs(), ","), client, kadm.NewClient(client)}
}

func (s site) classPath(fetch func(context.Context) (testbed.ClassPath, error)) testbed.ClassPath {
	s.t.Helper()
	path, err := fetch(s.ctx)
	wire.Check(s.t, err)
	return path
}

// java runs a program to its end, and returns what it printed.
func (s site) java(path testbed.ClassPath, stdin, main string, args ...string) output {
	s.t.Helper()
	cmd := path.Command(s.ctx, main, args...)
	cmd.Stdin = strings.NewReader(stdin)
	text, err := testbed.Output(cmd)
	wire.Check(s.t, err)
	return output{s.t, string(text)}
}

// daemon runs a program until the test ends, and shows its log if that fails.
func (s site) daemon(path testbed.ClassPath, main string, args ...string) {
	s.t.Helper()
	logFile, err := os.Create(filepath.Join(s.t.TempDir(), "log"))
	wire.Check(s.t, err)
	cmd := path.Command(s.ctx, main, args...)
	cmd.Stdout, cmd.Stderr = logFile, logFile
	wire.Check(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), logFile.Close()
		if text, _ := os.ReadFile(logFile.Name()); s.t.Failed() {
			s.t.Logf("the log of %s ends:\n%s", main, text[max(0, len(text)-6000):])
		}
	})
}

type output struct {
	t    *testing.T
	text string
}

func (o output) expect(patterns ...string) {
	o.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(o.text) {
			o.t.Errorf("nothing like %s in:\n%s", pattern, o.text)
		}
	}
}

func (s site) file(content string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "file")
	wire.Check(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (s site) create(topic string, partitions int32, configs map[string]*string) {
	s.t.Helper()
	_, err := s.admin.CreateTopic(s.ctx, partitions, -1, configs, topic)
	wire.Check(s.t, err)
}

// produce writes records whose key is their value.
func (s site) produce(topic string, values ...string) {
	s.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(value), Value: []byte(value)})
	}
	wire.Check(s.t, s.client.ProduceSync(s.ctx, records...).FirstErr())
}

// consume returns the first committed records of a topic.
func (s site) consume(topic string, count int) (records []*kgo.Record) {
	s.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Addrs()...), kgo.MetadataMinAge(200*time.Millisecond),
		kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	wire.Check(s.t, err)
	defer client.Close()
	for len(records) < count {
		if records = append(records, client.PollFetches(s.ctx).Records()...); s.ctx.Err() != nil {
			s.t.Fatalf("%s gave %d records, want %d", topic, len(records), count)
		}
	}
	return records
}

func (s site) await(what string, condition func() bool) {
	s.t.Helper()
	for !condition() {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-s.ctx.Done():
			s.t.Fatal("gave up waiting for", what)
		}
	}
}

func valuesOf(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}
