package scenario

import (
	"context"
	"fmt"

	"github.com/troupe-broker/troupe/bench/internal/load"
)

// transactionScenarios has the busier one first, as it warms a JVM sooner.
func transactionScenarios() []Scenario {
	var scenarios []Scenario
	for _, producers := range []int{16, 1} {
		scenarios = append(scenarios, Scenario{
			Name:    fmt.Sprintf("transactions/%d", producers),
			About:   "that many producers, each committing a synced 100 B record to each of 4 partitions",
			setup:   tunedNode,
			warmsUp: true,
			run:     func(ctx context.Context, t *trial) error { return transactions(ctx, t, producers) },
		})
	}
	return scenarios
}

func transactions(ctx context.Context, t *trial, producers int) error {
	topic, err := t.newTopic(ctx, 4, synced)
	if err != nil {
		return err
	}
	result, err := load.Transact(ctx, topic, producers, 100, t.Duration, func(int64) {})
	if err != nil {
		return err
	}
	t.recordRate("commit", "transactions", result.Operations, result.Elapsed)
	t.recordLatencies("commit call", result.Commits)
	// A broker may answer a commit early and make the next transaction wait instead.
	t.recordLatencies("whole transaction", result.Latencies)
	return nil
}
