package report

import (
	"fmt"
	"slices"
	"strings"
)

// A Breakdown says where the time of a traced run's sampled records went.
type Breakdown struct {
	Scenario string `json:"scenario"`
	Broker   string `json:"broker"`
	TraceID  string `json:"traceId"`
	Records  int    `json:"records"`
	Until    Finish `json:"until"`
	// Incomplete counts further records, left out because some of their spans never came.
	Incomplete int `json:"incomplete,omitempty"`
	// ClientOnly means that the broker gave no spans, so only totals are known.
	ClientOnly bool  `json:"clientOnly,omitempty"`
	P50        Split `json:"p50"`
	P99        Split `json:"p99"`
	// Distortion shows how far the traced run was from the measured ones.
	Distortion *Distortion `json:"distortion,omitempty"`
}

// A Finish is where a record's time ends. It begins when the record is due.
type Finish string

// The finishes.
const (
	Acknowledgement Finish = "acknowledgement"
	Receipt         Finish = "receipt"
)

// A Split is the time of the records near one percentile, in milliseconds.
// The stages from Client to Fetch add up to Total.
type Split struct {
	Total       float64 `json:"total"`
	Client      float64 `json:"clientAndNetwork"`
	Queueing    float64 `json:"queueing"`
	Append      float64 `json:"append"`
	Sync        float64 `json:"sync"`
	Replication float64 `json:"replication"`
	Fetch       float64 `json:"fetch"`
	// WholeReplication includes what went on beside the leader's append and sync.
	WholeReplication float64 `json:"wholeReplication"`
}

// A Distortion is a scenario's leading figure, with tracing and without.
type Distortion struct {
	Metric
	Traced   float64 `json:"traced"`
	Untraced float64 `json:"untraced"`
}

func (d *Distortion) String() string {
	return fmt.Sprintf("%s was %s %s traced and %s untraced", d.Name, Number(d.Traced), d.Unit, Number(d.Untraced))
}

func stageNames() []string {
	return []string{"Client and network", "Queueing", "Append", "Sync", "Replication", "Fetch"}
}

// stages is in the order of stageNames.
func (s Split) stages() []float64 {
	return []float64{s.Client, s.Queueing, s.Append, s.Sync, s.Replication, s.Fetch}
}

type rankedSplit struct {
	rank string
	Split
}

func (b *Breakdown) splits() []rankedSplit { return []rankedSplit{{"p50", b.P50}, {"p99", b.P99}} }

const tracingPrefix = "Tracing "

// FailTracing records that a traced run ended in err. The scenario's measured runs still count.
func (r *Results) FailTracing(scenario, broker string, err error) {
	r.Fail(tracingPrefix+scenario, broker, err)
}

// breakdownTable has a header, then a line for each percentile of each breakdown.
func (r *Results) breakdownTable() [][]string {
	lines := [][]string{slices.Concat([]string{"Scenario", "Broker, until", "Rank", "Total"}, stageNames(), []string{"Whole replication"})}
	for _, b := range slices.Concat(r.breakdownsByScenario()...) {
		labels := []string{b.Scenario, fmt.Sprintf("%s, %s", b.Broker, b.Until)}
		for _, split := range b.splits() {
			line := slices.Concat(labels, []string{split.rank, Number(split.Total)})
			for _, took := range append(split.stages(), split.WholeReplication) {
				if took == 0 {
					line = append(line, "–")
				} else {
					line = append(line, Number(took))
				}
			}
			lines, labels = append(lines, line), []string{"", ""}
		}
	}
	return lines
}

func (r *Results) breakdownsByScenario() [][]*Breakdown {
	return groupBy(r.Breakdowns, func(b *Breakdown) string { return b.Scenario })
}

func (r *Results) breakdownNotes() []string {
	notes := []string{
		"Times are in milliseconds, from when a record is due until a tailing consumer's receipt or, if there is none, the acknowledgement.",
		"They come from one more short run that traces about 500 records a second. No other figure is measured with tracing on.",
		"p50 is the mean of the records ranked from 45% to 55% by total time, and p99 of those from 98.5% to 99.5%, so the stages add up.",
		"Followers work while the leader appends and syncs. Replication is only the wait that is left after that; whole replication includes the overlap.",
		"Fetch runs from the commit until the answer is sent, including any wait for the consumer's next request.",
	}
	var clientOnly []string
	for _, b := range r.Breakdowns {
		if b.ClientOnly && !slices.Contains(clientOnly, b.Broker) {
			clientOnly = append(clientOnly, b.Broker)
			notes = append(notes, b.Broker+" sent the benchmark no spans. It has the client's only, which give a total and no stages.")
		}
		if b.Incomplete > 0 {
			notes = append(notes, fmt.Sprintf("In %s on %s, %d of %d sampled records lacked spans and are left out.", b.Scenario, b.Broker, b.Incomplete, b.Records+b.Incomplete))
		}
	}
	return notes
}

// writeBreakdowns appends a Markdown section, if anything was traced.
func (r *Results) writeBreakdowns(out *strings.Builder) {
	if len(r.Breakdowns) == 0 {
		return
	}
	out.WriteString("\nWhere the time goes:\n\n")
	writeTable(out, r.breakdownTable())
	out.WriteString("\n")
	for _, note := range r.breakdownNotes() {
		fmt.Fprintf(out, "- %s\n", note)
	}
	for _, b := range r.Breakdowns {
		if b.Distortion != nil && !b.ClientOnly {
			fmt.Fprintf(out, "- In %s on %s, %s.\n", b.Scenario, b.Broker, b.Distortion)
		}
	}
}
