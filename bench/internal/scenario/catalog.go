// Package scenario says what is measured, and runs it against each broker in turn.
package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A Scenario is one workload and its measurements.
type Scenario struct {
	Name  string
	About string

	setup setup
	run   func(context.Context, *trial) error
	// warmsUp gives the scenario an unmeasured run first, unless one of its
	// family has had that on the same cluster.
	warmsUp bool
	// needsProcess leaves it out for a cluster that someone else started.
	needsProcess bool
	// startsCluster hands it a cluster that has never run.
	startsCluster bool
	// slowOnKafka leaves it out for Kafka, unless it is asked for.
	slowOnKafka bool
	// troupeOnly leaves it out for Kafka always, since it does not measure the broker.
	troupeOnly bool
}

// family returns the first part of the name.
func (s Scenario) family() string {
	family, _, _ := strings.Cut(s.Name, "/")
	return family
}

// All returns the scenarios in running order. Neighbours with the same setup
// share a cluster, so those that need it untouched come first.
func All() []Scenario {
	return slices.Concat(
		footprintScenarios(),
		throughputScenarios("throughput", tunedNode),
		manyProducersScenarios(),
		latencyScenarios(),
		groupScenarios(),
		transactionScenarios(),
		toolScenarios(),
		retentionScenarios(),
		throughputScenarios("replicated", tunedTrio),
		failoverScenarios(),
		idlePartitionsScenarios(),
	)
}

// inBothModes returns a scenario on a tuned node for each durability.
func inBothModes(family, about string, run func(context.Context, *trial, durability) error) []Scenario {
	var scenarios []Scenario
	for _, mode := range durabilities() {
		scenarios = append(scenarios, Scenario{
			Name:    fmt.Sprintf("%s/%s", family, mode),
			About:   about,
			setup:   tunedNode,
			warmsUp: true,
			run:     func(ctx context.Context, t *trial) error { return run(ctx, t, mode) },
		})
	}
	return scenarios
}

// Select returns the scenarios that match any pattern, or all if there is none.
// A name matches if it has each of the pattern's slash-separated parts.
func Select(patterns []string) ([]Scenario, error) {
	all := All()
	if len(patterns) == 0 {
		return all, nil
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(all, func(s Scenario) bool { return s.matches(pattern) }) {
			return nil, fmt.Errorf("no scenario matches %q; see --list", pattern)
		}
	}
	var selected []Scenario
	for _, s := range all {
		if slices.ContainsFunc(patterns, s.matches) {
			s.slowOnKafka = false // It was asked for.
			selected = append(selected, s)
		}
	}
	return selected, nil
}

func (s Scenario) matches(pattern string) bool {
	parts := strings.Split(s.Name, "/")
	for wanted := range strings.SplitSeq(pattern, "/") {
		if !slices.Contains(parts, wanted) {
			return false
		}
	}
	return true
}
