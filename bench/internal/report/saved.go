package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Parse reads results that were saved as JSON.
func Parse(saved []byte) (*Results, error) {
	var r Results
	if err := json.Unmarshal(bytes.TrimPrefix(saved, []byte("\ufeff")), &r); err != nil {
		return nil, err
	}
	return &r, r.check()
}

// check refuses what no run writes and the tables and plots cannot show.
func (r *Results) check() error {
	if len(r.Brokers) == 0 {
		return errors.New("it names no brokers")
	}
	if slices.Contains(r.Rows, nil) || slices.Contains(r.Curves, nil) || slices.Contains(r.Breakdowns, nil) {
		return errors.New("a row, curve or breakdown is null")
	}
	invalid := func(runs Runs) bool { return len(runs) == 0 || slices.Min(runs) < 0 }
	for _, row := range r.Rows {
		for broker, runs := range row.Runs {
			if invalid(runs) {
				return fmt.Errorf("%q in %q has no runs on %q, or a negative one", row.Name, row.Scenario, broker)
			}
		}
	}
	for _, c := range r.Curves {
		if len(c.Points) == 0 || slices.ContainsFunc(c.Points, func(p Point) bool { return invalid(p.Runs) || p.Percentile < 0 || p.Percentile >= 100 }) {
			return fmt.Errorf("the curve %q in %q has no points on %q, or one out of range", c.Name, c.Scenario, c.Broker)
		}
	}
	return nil
}

// Merge adds the results of a later invocation. Where that ran a scenario on a
// broker again, it replaces the earlier outcome: the two may have differed in
// their sizes or their code, so their runs are not pooled. Targets are dropped,
// as they have to be judged again.
func (r *Results) Merge(later *Results) {
	redone := func(scenario, broker string) bool {
		return slices.ContainsFunc(later.Rows, func(row *Row) bool { return row.Scenario == scenario && row.Runs[broker] != nil }) ||
			slices.ContainsFunc(later.Failures, func(f Failure) bool { return f.Scenario == scenario && f.Broker == broker })
	}
	for _, row := range r.Rows {
		maps.DeleteFunc(row.Runs, func(broker string, _ Runs) bool { return redone(row.Scenario, broker) })
	}
	for _, row := range later.Rows {
		for broker, runs := range row.Runs {
			for _, value := range runs {
				r.Add(row.Scenario, broker, row.Metric, value)
			}
		}
	}
	r.Rows = slices.DeleteFunc(r.Rows, func(row *Row) bool { return len(row.Runs) == 0 })
	r.Curves = append(slices.DeleteFunc(r.Curves, func(c *Curve) bool { return redone(c.Scenario, c.Broker) }), later.Curves...)
	r.Breakdowns = append(slices.DeleteFunc(r.Breakdowns, func(b *Breakdown) bool { return redone(b.Scenario, b.Broker) }), later.Breakdowns...)
	r.Failures = append(slices.DeleteFunc(r.Failures, func(f Failure) bool {
		return redone(strings.TrimPrefix(f.Scenario, tracingPrefix), f.Broker)
	}), later.Failures...)
	r.Brokers, r.Notes, r.Targets = union(r.Brokers, later.Brokers), union(r.Notes, later.Notes), nil
}

func union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
