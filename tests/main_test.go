// Package tests checks a broker process from outside, over its socket.
//
//	go test -count=1 ./tests                 against Troupe
//	go test -count=1 ./tests -broker=kafka   against Apache Kafka, which checks the tests
//
// The broker is built while the tests run, where Go's test cache cannot see its
// source: hence -count=1.
package tests

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// startTimeout allows for a first run, which builds or downloads the broker.
const startTimeout = 5 * time.Minute

var (
	broker = testbed.Troupe

	bed *testbed.Bed
	// sharedNode serves every test that neither stops it nor needs other settings.
	sharedNode *testbed.Node
	topicCount atomic.Int64
)

func TestMain(m *testing.M) {
	flag.Var(&broker, "broker", "the broker to test: troupe or kafka")
	flag.Parse()
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) (err error) {
	if bed, err = testbed.Open(""); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bed.Close()) }()
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	cluster, err := bed.Start(ctx, nodeConfig(nil))
	if err != nil {
		return err
	}
	sharedNode = cluster.Nodes[0]
	m.Run()
	return sharedNode.Stop(ctx)
}

// nodeConfig describes a lone node that notices at once what has expired.
func nodeConfig(overrides map[string]string) testbed.Config {
	settings := map[string]string{"log.retention.check.interval.ms": "100"}
	if broker == testbed.Kafka {
		settings["log.initial.task.delay.ms"] = "0"
		settings["producer.id.expiration.check.interval.ms"] = "100"
	}
	maps.Copy(settings, overrides)
	return testbed.Config{Broker: broker, Settings: settings}
}

// skipOnKafka marks a promise that only Troupe makes; kafka says what Kafka does instead.
func skipOnKafka(t *testing.T, kafka string) {
	t.Helper()
	if broker == testbed.Kafka {
		t.Skipf("Kafka %s %s", testbed.KafkaVersion, kafka)
	}
}

// A client is a test's connection to a node.
type client struct {
	*wire.Conn
	t *testing.T
}

// connect runs the test in parallel with others on the shared node.
func connect(t *testing.T) client {
	t.Helper()
	t.Parallel()
	return dial(t, sharedNode)
}

func dial(t *testing.T, node *testbed.Node) client {
	t.Helper()
	return client{wire.Dial(t, node.Addr), t}
}

func newTopicName() string { return fmt.Sprintf("topic-%d", topicCount.Add(1)) }

// newTopic creates a topic that no other test uses.
func (c client) newTopic(partitions int32, configs ...string) wire.Topic {
	c.t.Helper()
	return c.CreateTopic(newTopicName(), partitions, configs...)
}

// newPartition returns the only partition of a new topic.
func (c client) newPartition(configs ...string) wire.Partition {
	c.t.Helper()
	return c.newTopic(1, configs...).Partition(0)
}

// expectValues ends the test unless p holds exactly these values, in order.
func (c client) expectValues(p wire.Partition, want ...string) {
	c.t.Helper()
	wire.Expect(c.t, "values in the log", valuesOf(c.Records(p)), want)
}

func valuesOf(records []wire.Record) []string {
	var values []string
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}
