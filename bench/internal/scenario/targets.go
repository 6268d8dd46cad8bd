package scenario

import (
	"fmt"
	"slices"

	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// The names of the measurements that the targets are about.
const (
	throughput   = "throughput"
	perCPUSecond = "per broker CPU-second"
	endToEnd     = "end to end"
	peakMemory   = "peak anonymous memory"
	firstWrite   = "exec to first write"
)

func throughputMetric() report.Metric {
	return report.Metric{Name: throughput, Unit: "records/s", Better: report.Higher}
}

func isHeadline(m report.Metric) bool {
	return m == throughputMetric() || slices.Contains([]string{perCPUSecond, endToEnd + " p99", peakMemory, compilers, bystanders}, m.Name)
}

// Judge returns how the results of the scenarios stand to Troupe's targets, or
// nil unless they compare Troupe with Kafka.
func Judge(scenarios []Scenario, results *report.Results) []report.Target {
	j := judge{scenarios: scenarios, results: results, troupe: Started(testbed.Troupe).Label, kafka: Started(testbed.Kafka).Label}
	if !slices.Contains(results.Brokers, j.troupe) || !slices.Contains(results.Brokers, j.kafka) {
		return nil
	}
	var (
		rate       = throughputMetric()
		efficiency = report.Metric{Name: perCPUSecond, Unit: "records", Better: report.Higher}
		latency    = report.Metric{Name: endToEnd + " p99", Unit: "ms", Better: report.Lower}
		memory     = report.Metric{Name: peakMemory, Unit: "MiB", Better: report.Lower}
		restart    = report.Metric{Name: firstWrite, Unit: "ms", Better: report.Lower}
	)
	paced := func(s Scenario) bool { return s.pacedBy != "" }
	loaded := func(s Scenario) bool { return s.workload != nil || paced(s) }
	flooded := func(mode durability) func(Scenario) bool {
		return func(s Scenario) bool { return s.workload != nil && s.mode == mode }
	}
	smallWrites := func(s Scenario) bool {
		return flooded(synced)(s) && !s.workload.mixed && s.workload.partitions >= 16 && s.workload.shape.BatchBytes <= 16*kib
	}
	return []report.Target{
		target("Records per broker CPU-second, cached", "2x geometric mean; no throughput below 1x",
			j.compare(efficiency, func(s Scenario) bool { return loaded(s) && s.mode == cached }).onAverage(2),
			j.compare(rate, flooded(cached)).each(1)),
		target("Throughput, synced", "5x in writes to 16 or more partitions in batches up to 16 KiB; none below 1x",
			j.compare(rate, smallWrites).each(5),
			j.compare(rate, func(s Scenario) bool { return flooded(synced)(s) && !smallWrites(s) }).each(1)),
		target("Throughput, Troupe synced and Kafka cached", "1x geometric mean", j.compareDefaults().onAverage(1)),
		target("End-to-end p99 at half of Kafka's peak rate", "2x (half)", j.compare(latency, paced).each(2)),
		target("Anonymous memory under load", "4x (a quarter)", j.compare(memory, loaded).each(4)),
		target("Restart to first write", "5x (a fifth)",
			j.compare(restart, func(s Scenario) bool { return s.family() == "restart" || s.family() == "crash" }).each(5)),
	}
}

// target shows the ratios of the first comparison, and is met if all are.
func target(measure, goal string, comparisons ...comparison) report.Target {
	t := report.Target{Measure: measure, Goal: goal, Ratios: comparisons[0].ratios, Verdict: report.Met}
	for _, c := range comparisons {
		t.Misses = append(t.Misses, c.misses...)
	}
	switch {
	case len(t.Misses) > 0:
		t.Verdict = report.Missed
	case slices.ContainsFunc(comparisons, func(c comparison) bool { return c.failed }):
		t.Verdict = report.Incomplete
	case len(t.Ratios) == 0:
		t.Verdict = report.Unmeasured
	}
	return t
}

// A comparison is one metric's ratios, and where they fall short.
type comparison struct {
	metric report.Metric
	ratios report.Ratios
	misses []string
	failed bool // A scenario that belongs in it failed.
}

func (c comparison) each(bound float64) comparison {
	for _, ratio := range c.ratios.Below(bound) {
		c.misses = append(c.misses, fmt.Sprintf("%s %v, under %vx", c.metric.Name, ratio, bound))
	}
	return c
}

func (c comparison) onAverage(bound float64) comparison {
	if len(c.ratios) > 0 && c.ratios.Mean() < bound {
		c.misses = append(c.misses, fmt.Sprintf("geometric mean %sx, under %vx", report.Number(c.ratios.Mean()), bound))
	}
	return c
}

type judge struct {
	scenarios     []Scenario
	results       *report.Results
	troupe, kafka string
}

// compare sets Troupe against Kafka in each scenario that counts.
func (j judge) compare(metric report.Metric, counts func(Scenario) bool) comparison {
	c := comparison{metric: metric}
	for _, s := range j.scenarios {
		if counts(s) {
			j.add(&c, s.Name, s.Name)
		}
	}
	return c
}

// compareDefaults sets each synced workload on Troupe against its cached twin on Kafka.
func (j judge) compareDefaults() comparison {
	c := comparison{metric: throughputMetric()}
	for _, s := range j.scenarios {
		if s.workload != nil && s.mode == synced {
			j.add(&c, s.Name, s.workload.scenario(s.setup, cached).Name)
		}
	}
	return c
}

func (j judge) add(c *comparison, ours, theirs string) {
	c.failed = c.failed || j.results.Failed(ours, j.troupe) || j.results.Failed(theirs, j.kafka)
	if times, ok := j.results.Find(ours, j.troupe, c.metric).Over(j.results.Find(theirs, j.kafka, c.metric), c.metric.Better); ok {
		c.ratios = append(c.ratios, report.Ratio{Scenario: ours, Times: times})
	}
}
