// Package monitoring looks at real nodes as an operator would: through the
// console in Chromium, which it needs, and through the OpenTelemetry
// Collector's receiver. It is a module of its own, since the Collector would raise
// the versions that other tests build Troupe with.
//
//	go test -count=1 .
//	go test -count=1 . -screenshots DIR    also keeps a picture of each page
package monitoring

import (
	"flag"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

var (
	screenshots = flag.String("screenshots", "", "save a picture of each page in this `directory`")
	bed         *testbed.Bed
)

func TestMain(m *testing.M) { testbed.RunTests(m, &bed) }

// startCluster runs three nodes, each with the flags that more gives it.
func startCluster(t *testing.T, env []string, more func(*testbed.Node) []string) *testbed.Cluster {
	settings := map[string]string{"group.initial.rebalance.delay.ms": "0", "offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3"}
	cluster, err := bed.Prepare(t.Context(), testbed.Config{Broker: testbed.Troupe, Nodes: 3, Env: env, Settings: settings})
	wire.Check(t, err)
	t.Cleanup(func() { wire.Check(t, cluster.Close()) })
	for _, n := range cluster.Nodes {
		n.Flags = append(n.Flags, more(n)...)
	}
	wire.Check(t, cluster.Start())
	for _, n := range cluster.Nodes {
		awaitStatus(t, n, "/readyz", http.StatusOK)
	}
	return cluster
}

func awaitStatus(t *testing.T, n *testbed.Node, path string, status int) {
	t.Helper()
	wire.Await(t, path+" to be "+http.StatusText(status), func() bool {
		if !n.Running() {
			t.Fatalf("node %d has stopped:\n%s", n.ID, n.LogTail())
		}
		response, err := http.Get("http://" + n.HTTPAddr + path)
		return err == nil && response.Body.Close() == nil && response.StatusCode == status
	})
}

func newClient(t *testing.T, cluster *testbed.Cluster, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.Addrs()...))...)
	wire.Check(t, err)
	t.Cleanup(client.Close)
	return client
}
