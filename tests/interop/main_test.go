// Package interop holds Troupe to Apache Kafka and to Kafka's clients. It is a
// module of its own, to keep those clients out of Troupe's dependencies, and it
// needs Java 17, Maven and kcat.
//
//	go test -count=1 .                 Troupe against Kafka
//	go test -count=1 . -broker=kafka   Kafka against Kafka, which checks the tests
//	go test -count=1 . -v -transcript -run 'SameReplies/Produce/v13'
//	                                   also prints what Kafka answered
package interop

import (
	"context"
	"flag"
	"sync"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// startTimeout allows for a first run, which builds or downloads the brokers.
const startTimeout = 5 * time.Minute

var (
	broker          = testbed.Troupe
	printTranscript = flag.Bool("transcript", false, "log Kafka's replies in the differential test")

	bed *testbed.Bed
	// The subject is the node under test, and the oracle is the Kafka node that
	// it should resemble. Each starts when a test first needs it.
	subject, oracle sharedNode
)

type sharedNode func() (*testbed.Cluster, error)

func (start sharedNode) addr(t *testing.T) string {
	t.Helper()
	cluster, err := start()
	wire.Check(t, err)
	return cluster.Nodes[0].Addr
}

func TestMain(m *testing.M) {
	flag.Var(&broker, "broker", "the broker to test: troupe or kafka")
	flag.Parse()
	share := func(kind testbed.Broker) sharedNode {
		return sync.OnceValues(func() (*testbed.Cluster, error) {
			ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
			defer cancel()
			return bed.Start(ctx, nodeConfig(kind))
		})
	}
	subject, oracle = share(broker), share(testbed.Kafka)
	testbed.RunTests(m, &bed)
}

// nodeConfig puts off retention, as scenarios write fixed dates long past.
func nodeConfig(kind testbed.Broker) testbed.Config {
	const dayMillis = "86400000"
	settings := map[string]string{"log.retention.check.interval.ms": dayMillis}
	if kind == testbed.Kafka {
		settings["log.initial.task.delay.ms"] = dayMillis
		// Groups move as soon as their members do, as on a lone Troupe node.
		settings["group.initial.rebalance.delay.ms"] = "0"
		settings["group.consumer.assignment.interval.ms"] = "0"
		settings["group.consumer.assignor.offload.enable"] = "false"
	}
	return testbed.Config{Broker: kind, Settings: settings}
}
