// Package report gathers measurements over runs and prints them side by side.
package report

import "slices"

// A Metric is a quantity that a scenario measures.
type Metric struct {
	Name   string    `json:"metric"`
	Unit   string    `json:"unit"`
	Better Direction `json:"better,omitempty"`
}

// A Direction says which values of a metric are the better ones.
type Direction string

// The directions. A neutral metric explains the others and is not compared.
const (
	Higher  Direction = "higher"
	Lower   Direction = "lower"
	Neutral Direction = ""
)

// Results are all the measurements of one invocation. The first two brokers are
// compared, and any others are baselines.
type Results struct {
	Brokers  []string  `json:"brokers"`
	Notes    []string  `json:"notes"`
	Rows     []*Row    `json:"rows"`
	Targets  []Target  `json:"targets,omitempty"`
	Failures []Failure `json:"failures,omitempty"`

	Curves     []*Curve     `json:"curves,omitempty"`
	Breakdowns []*Breakdown `json:"breakdowns,omitempty"`
}

// A Row is one metric of one scenario, with each broker's runs.
type Row struct {
	Scenario string `json:"scenario"`
	Metric
	Runs map[string]Runs `json:"runs"`
}

// A Failure is a scenario that a broker did not complete.
type Failure struct {
	Scenario string `json:"scenario"`
	Broker   string `json:"broker"`
	Reason   string `json:"reason"`
}

// Add records one run's value. Rows keep the order in which they first came.
func (r *Results) Add(scenario, broker string, metric Metric, value float64) {
	i := slices.IndexFunc(r.Rows, func(row *Row) bool { return row.Scenario == scenario && row.Metric == metric })
	if i < 0 {
		i = len(r.Rows)
		r.Rows = append(r.Rows, &Row{Scenario: scenario, Metric: metric, Runs: map[string]Runs{}})
	}
	r.Rows[i].Runs[broker] = append(r.Rows[i].Runs[broker], value)
}

// Find returns a broker's runs of one metric, or nil if it has none.
func (r *Results) Find(scenario, broker string, metric Metric) Runs {
	for _, row := range r.Rows {
		if row.Scenario == scenario && row.Metric == metric {
			return row.Runs[broker]
		}
	}
	return nil
}

// Failed reports whether a scenario has failed on a broker.
func (r *Results) Failed(scenario, broker string) bool {
	return slices.ContainsFunc(r.Failures, func(f Failure) bool { return f.Scenario == scenario && f.Broker == broker })
}

// Fail records that a scenario ended in err.
func (r *Results) Fail(scenario, broker string, err error) {
	r.Failures = append(r.Failures, Failure{Scenario: scenario, Broker: broker, Reason: err.Error()})
}
