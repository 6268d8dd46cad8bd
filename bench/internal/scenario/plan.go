package scenario

import (
	"cmp"
	"slices"
	"time"

	"github.com/troupe-broker/troupe/internal/testbed"
)

// nativeWarmUp is enough for a broker that has no code to compile.
const nativeWarmUp = time.Second

// A step is one run of one scenario against one target.
type step struct {
	Scenario
	target Target
	// round counts the scenario's runs, from 1.
	round int
	// sharing are the scenarios that use the same cluster, which is warmed for them all.
	sharing []Scenario
	// first and last say where the step stands in the life of that cluster.
	first, last bool
}

// plan orders the work. The targets take turns at each run, so that a change in
// the machine's mood touches all alike. Their clusters stay up meanwhile, as a
// JVM takes minutes to warm.
func plan(scenarios []Scenario, targets []Target, runs int) []step {
	var steps []step
	for len(scenarios) > 0 {
		setup := scenarios[0].setup
		end := slices.IndexFunc(scenarios, func(s Scenario) bool { return s.setup != setup })
		if end < 0 {
			end = len(scenarios)
		}
		sharing := scenarios[:end]
		scenarios = scenarios[end:]
		if !setup.disposable() {
			steps = append(steps, takeTurns(sharing, targets, 1, runs)...)
			continue
		}
		for round := 1; round <= runs; round++ {
			for i := range targets {
				steps = append(steps, takeTurns(sharing, targets[i:i+1], round, round)...)
			}
		}
	}
	return steps
}

// takeTurns returns the steps of one cluster for each target.
func takeTurns(sharing []Scenario, targets []Target, firstRound, lastRound int) []step {
	var steps []step
	latest := map[string]int{}
	for _, s := range sharing {
		for round := firstRound; round <= lastRound; round++ {
			for _, target := range targets {
				if !target.canRun(s) {
					continue
				}
				_, begun := latest[target.Label]
				latest[target.Label] = len(steps)
				next := step{Scenario: s, target: target, round: round, sharing: sharing, first: !begun}
				if target.baseline != "" {
					next.Scenario, next.sharing = s.onBaseline(target.baseline), nil
				}
				steps = append(steps, next)
			}
		}
	}
	for _, i := range latest {
		steps[i].last = true
	}
	return steps
}

// warmUps returns the unmeasured loads that the step's cluster needs, and for how long.
func (s step) warmUps(options Options) ([]Scenario, time.Duration) {
	var loads []Scenario
	for _, shared := range s.sharing {
		if shared.warmUp != nil && s.target.canRun(shared) {
			shared.run = shared.warmUp
			loads = append(loads, shared)
		}
	}
	switch {
	case len(loads) == 0:
		return nil, 0
	case s.target.broker == testbed.Kafka:
		return loads, options.WarmUp * time.Duration(s.setup.nodes()) // The JVMs take turns on the cores.
	default:
		return loads, min(options.WarmUp, nativeWarmUp)
	}
}

// estimate guesses how long the step will take.
func (s step) estimate(options Options) time.Duration {
	estimate := cmp.Or(s.lasts, 2*options.Duration)
	if s.first {
		_, warmUp := s.warmUps(options)
		estimate += warmUp
	}
	return estimate
}
