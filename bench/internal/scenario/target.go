package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/bench/internal/baseline"
	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/tracing"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// A Target is a broker to measure: one column of the results.
type Target struct {
	Label  string
	broker testbed.Broker
	// These are set only for a cluster that is already running.
	addrs []string
	nodes int
	// baseline is set in place of broker.
	baseline baseline.Kind

	collector *tracing.Collector // Nil unless its brokers trace.
}

// Started returns a target whose clusters the benchmark starts itself.
func Started(broker testbed.Broker) Target {
	name := broker.String()
	return Target{Label: strings.ToUpper(name[:1]) + name[1:], broker: broker}
}

// Running returns the cluster at addrs as a target. It is given Troupe's
// durability settings if it takes them, and otherwise Kafka's.
func Running(ctx context.Context, addrs []string) (Target, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	client, err := load.NewClient(addrs)
	if err != nil {
		return Target{}, err
	}
	defer client.Close()
	metadata, err := kadm.NewClient(client).BrokerMetadata(ctx)
	if err != nil {
		return Target{}, fmt.Errorf("reach %s: %w", strings.Join(addrs, ","), err)
	}
	target := Target{Label: addrs[0], broker: testbed.Troupe, addrs: addrs, nodes: len(metadata.Brokers)}

	probe := topicRequest(1, 1, cached.topicSettings(testbed.Troupe))
	err = createTopic(ctx, client, probe, true)
	if errors.Is(err, kerr.InvalidConfig) {
		target.broker, err = testbed.Kafka, nil
	}
	return target, err
}

func (t Target) canRun(s Scenario) bool {
	if t.baseline != "" {
		return s.workload != nil && s.workload.portable && s.setup.nodes() == 1
	}
	if t.addrs != nil {
		return !s.needsProcess && s.setup.nodes() <= t.nodes
	}
	return !s.slowOnKafka && !s.troupeOnly || t.broker != testbed.Kafka
}
