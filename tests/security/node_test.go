package security

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/troupe-broker/troupe"
)

const (
	adminPassword = "the administrator's password"
	patience      = time.Minute
)

type settings = map[string]string

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// logBook keeps what a node logs.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBook) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// securedConfig describes a node that asks for passwords, and has an administrator.
func securedConfig(t *testing.T, more settings) troupe.Config {
	config := troupe.Config{
		DataDir:       t.TempDir(),
		Administrator: troupe.Administrator{Password: adminPassword},
		Settings:      settings{"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1"},
	}
	maps.Copy(config.Settings, more)
	return config
}

func start(t *testing.T, config troupe.Config) *troupe.Node {
	t.Helper()
	node, err := troupe.Start(bounded(t), config)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	return node
}

func startCluster(t *testing.T, size int, config func() troupe.Config) (nodes []*troupe.Node) {
	cluster := troupe.ClusterConfig{Listen: "127.0.0.1:0", Secret: rand.Text()}
	for i := range size {
		c := config()
		c.NodeID, c.Cluster = int32(i+1), cluster
		nodes = append(nodes, start(t, c))
		cluster.Join = []string{nodes[0].ClusterAddr()}
	}
	return nodes
}

func address(t *testing.T, node *troupe.Node, listener string) string {
	for _, e := range node.Actors().Endpoints {
		if e.Listener == listener {
			return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))
		}
	}
	t.Fatalf("no listener %s", listener)
	return ""
}

// keep closes a client with the test.
func keep(t *testing.T) func(*kgo.Client, error) *kgo.Client {
	return func(client *kgo.Client, err error) *kgo.Client {
		t.Helper()
		must(t, err)
		t.Cleanup(client.Close)
		return client
	}
}

func connect(t *testing.T, address string, opts ...kgo.Opt) *kgo.Client {
	return keep(t)(kgo.NewClient(append(opts, kgo.SeedBrokers(address))...))
}

func as(user, password string) kgo.Opt {
	return kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism())
}

func owner(t *testing.T, node *troupe.Node) *kadm.Client {
	return kadm.NewClient(keep(t)(node.Client()))
}

func addUser(t *testing.T, node *troupe.Node, user, password string) {
	t.Helper()
	must(t, AddUser(bounded(t), owner(t, node), user, password))
}

func createACLs(t *testing.T, node *troupe.Node, acls *kadm.ACLBuilder) {
	t.Helper()
	must(t, CreateACLs(bounded(t), owner(t, node), acls))
}

func createTopic(t *testing.T, node *troupe.Node, name string, partitions int32) {
	t.Helper()
	_, err := owner(t, node).CreateTopic(bounded(t), partitions, -1, nil, name)
	must(t, err)
}

func produce(t *testing.T, client *kgo.Client, topic string, partition int32) error {
	return client.ProduceSync(bounded(t), &kgo.Record{Topic: topic, Partition: partition, Value: []byte("value")}).FirstErr()
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Fatalf("%q is missing from: %v", part, got)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
