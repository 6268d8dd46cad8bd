package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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

// Merge adds the measurements of another invocation. Where both have a figure,
// it gets the runs of both; where both have a breakdown, the later one stays.
// Targets are dropped, as they have to be judged again.
func (r *Results) Merge(later *Results) {
	r.Brokers, r.Notes = union(r.Brokers, later.Brokers), union(r.Notes, later.Notes)
	r.Failures, r.Targets = union(r.Failures, later.Failures), nil
	for _, row := range later.Rows {
		for broker, runs := range row.Runs {
			for _, value := range runs {
				r.Add(row.Scenario, broker, row.Metric, value)
			}
		}
	}
	for _, curve := range later.Curves {
		r.AddCurve(*curve)
	}
	for _, b := range later.Breakdowns {
		r.Breakdowns = append(slices.DeleteFunc(r.Breakdowns, func(old *Breakdown) bool {
			return old.Scenario == b.Scenario && old.Broker == b.Broker
		}), b)
	}
}

func union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
