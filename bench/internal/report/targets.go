package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A Target is a goal against Kafka, and how the results stand to it. Its ratios
// say how many times better Troupe is, whether more or less is better.
type Target struct {
	Measure string  `json:"measure"`
	Goal    string  `json:"goal"`
	Verdict Verdict `json:"verdict"`
	Ratios  Ratios  `json:"ratios"`
	// Misses say what falls short of the goal.
	Misses []string `json:"misses,omitempty"`
}

// A Verdict says whether a target holds for the workloads that were run.
type Verdict string

// The verdicts. A target is incomplete if nothing misses it but one of its workloads failed.
const (
	Met        Verdict = "met"
	Missed     Verdict = "missed"
	Incomplete Verdict = "incomplete"
	Unmeasured Verdict = "not measured"
)

// A Ratio is how many times better Troupe is in one scenario.
type Ratio struct {
	Scenario string  `json:"scenario"`
	Times    float64 `json:"times"`
}

func (r Ratio) String() string { return fmt.Sprintf("%sx in %s", Number(r.Times), r.Scenario) }

// Ratios are of one metric over several scenarios.
type Ratios []Ratio

// Mean returns the geometric mean. There must be a ratio.
func (r Ratios) Mean() float64 {
	var logs float64
	for _, ratio := range r {
		logs += math.Log(ratio.Times)
	}
	return math.Exp(logs / float64(len(r)))
}

// Below returns the ratios under the bound.
func (r Ratios) Below(bound float64) Ratios {
	return slices.DeleteFunc(slices.Clone(r), func(ratio Ratio) bool { return ratio.Times >= bound })
}

// Worst returns the least ratio. There must be one.
func (r Ratios) Worst() Ratio {
	worst := r[0]
	for _, ratio := range r {
		if ratio.Times < worst.Times {
			worst = ratio
		}
	}
	return worst
}

// TargetTable returns the targets as lines of cells, the header first, or nil if there are none.
func (r *Results) TargetTable() [][]string {
	if len(r.Targets) == 0 {
		return nil
	}
	lines := [][]string{{"Against Kafka", "Target", "Workloads", "Geometric mean", "Worst", "Verdict"}}
	for _, target := range r.Targets {
		mean, worst := "–", "–"
		if len(target.Ratios) > 0 {
			mean, worst = Number(target.Ratios.Mean())+"x", target.Ratios.Worst().String()
		}
		lines = append(lines, []string{target.Measure, target.Goal, fmt.Sprint(len(target.Ratios)), mean, worst, string(target.Verdict)})
	}
	return lines
}

func (r *Results) writeTargets(out *strings.Builder) {
	if len(r.Targets) == 0 {
		return
	}
	out.WriteString("\n")
	writeTable(out, r.TargetTable())
	out.WriteString("\n")
	for _, target := range r.Targets {
		if len(target.Misses) > 0 {
			fmt.Fprintf(out, "- **Missed.** %s: %s.\n", target.Measure, strings.Join(target.Misses, "; "))
		}
	}
}
