// Package scenario says what is measured, and runs it against each broker in turn.
package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Scenario is one workload and its measurements.
type Scenario struct {
	Name  string
	About string
	// Standard scenarios are run when none is named.
	Standard bool

	setup setup
	run   func(context.Context, *trial) error
	// warmUp, if set, is unmeasured load that has a JVM compile what run needs.
	warmUp func(context.Context, *trial) error
	// lasts is roughly how long a run takes, if that is not set by its load.
	lasts time.Duration
	// workload is set if the scenario counts toward the targets on throughput.
	workload *workload
	mode     durability
	// pacedBy names the scenario at half of whose peak rate this one runs.
	pacedBy string
	// needsProcess leaves it out for a cluster that someone else started.
	needsProcess bool
	// startsCluster hands it a cluster that may not be running.
	startsCluster bool
	// slowOnKafka leaves it out for Kafka, unless it is asked for by name.
	slowOnKafka bool
	// troupeOnly leaves it out for Kafka always.
	troupeOnly bool
}

// family returns the first part of the name.
func (s Scenario) family() string {
	family, _, _ := strings.Cut(s.Name, "/")
	return family
}

// All returns the scenarios in running order. Neighbours with the same setup
// share a cluster, so those that need it untouched come first, and those that
// fill or restart it last. The seed draws the untuned shape.
func All(seed uint64) []Scenario {
	return slices.Concat(
		footprintScenarios(),
		workloadScenarios(tunedNode, seed),
		perfTestScenarios(),
		groupScenarios(),
		toolScenarios(),
		manyPartitionsScenarios(tunedNode),
		workloadScenarios(tunedTrio, seed),
		manyPartitionsScenarios(tunedTrio),
		storedScenarios(),
		scalingScenarios(),
		retentionScenarios(),
		failoverScenarios(),
		idlePartitionsScenarios(),
	)
}

// Select returns the scenarios that match any pattern, or the standard ones if
// there is none. A scenario matches if it has each of the pattern's
// slash-separated parts: those of its name, "all", and perhaps "standard".
func Select(patterns []string, options Options) ([]Scenario, error) {
	if len(patterns) == 0 {
		patterns = []string{"standard"}
	}
	all := All(options.Seed)
	for _, pattern := range patterns {
		if !slices.ContainsFunc(all, func(s Scenario) bool { return s.matches(pattern) }) {
			return nil, fmt.Errorf("no scenario matches %q; see the list command", pattern)
		}
	}
	wanted := map[string]bool{}
	for i, s := range all {
		for _, pattern := range patterns {
			if !s.matches(pattern) {
				continue
			}
			wanted[s.Name] = true
			if options.Rate == 0 {
				wanted[s.pacedBy] = true
			}
			if pattern != "all" {
				all[i].slowOnKafka = false
			}
		}
	}
	return slices.DeleteFunc(all, func(s Scenario) bool { return !wanted[s.Name] }), nil
}

func (s Scenario) matches(pattern string) bool {
	parts := append(strings.Split(s.Name, "/"), "all")
	if s.Standard {
		parts = append(parts, "standard")
	}
	for wanted := range strings.SplitSeq(pattern, "/") {
		if !slices.Contains(parts, wanted) {
			return false
		}
	}
	return true
}

// Notes returns what a reader needs to know of the scenarios, and their names do not say.
func Notes(scenarios []Scenario, options Options) []string {
	var notes []string
	for _, s := range scenarios {
		switch {
		case s.matches("untuned"):
			notes = append(notes, fmt.Sprintf("Untuned is %s.", s.About))
		case s.matches("fan-out"), s.matches("catch-up"):
			notes = append(notes, "Throughput is what the consumers get in fan-out, counted once for each group, and in catch-up.")
		case s.matches("partitions"):
			notes = append(notes, fmt.Sprintf("The partitions scenarios have %d of them.", options.Partitions))
		case s.matches("stored"):
			notes = append(notes, fmt.Sprintf("The stored scenarios hold %.3g GB.", float64(options.Stored)/1e9))
		}
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}
