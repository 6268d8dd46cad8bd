package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"
)

//go:embed report.html
var pageTemplate string

// A page is the results, arranged for the template.
type page struct {
	*Results
	Throughput []barPlot
	Latency    []curvePlot
	Stages     []string
	Splits     []splitPlot
	SplitTable [][]string
	SplitNotes []string
	Lines      []pageLine
}

// A pageLine is a line of the full table.
type pageLine struct {
	*Row
	OpensScenario bool
	Cells         []string
	comparison
}

// A comparison is how the first broker stands to the second in one row.
type comparison struct {
	Ratio string
	Loss  bool
}

func (r *Results) compare(row *Row) comparison {
	if len(r.Brokers) < 2 {
		return comparison{}
	}
	first, second := row.Runs[r.Brokers[0]], row.Runs[r.Brokers[1]]
	// Asked both ways, since a median of zero leaves only one of them an answer.
	times, ok := first.Over(second, row.Better)
	inverse, inverseOK := second.Over(first, row.Better)
	return comparison{formatRatio(first, second, row.Better), ok && times < 1 || inverseOK && inverse > 1}
}

// HTML writes one page that needs no script and loads nothing.
func (r *Results) HTML(w io.Writer) error {
	t, err := template.New("report").Funcs(template.FuncMap{
		"number": Number,
		"px":     func(at float64) string { return strconv.FormatFloat(at, 'f', 1, 64) },
		"firstLine": func(text string) string {
			line, _, _ := strings.Cut(text, "\n")
			return line
		},
		// Notes quote commands as Markdown does, so every second part is code.
		"codeParts": func(note string) []string { return strings.Split(note, "`") },
		"odd":       func(i int) bool { return i%2 == 1 },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	p := page{
		Results: r, Throughput: r.barPlots(), Latency: r.curvePlots(),
		Stages: stageNames(), Splits: r.splitPlots(), SplitTable: r.breakdownTable(), SplitNotes: r.breakdownNotes(),
	}
	for _, rows := range groupBy(r.Rows, func(row *Row) string { return row.Scenario }) {
		for i, row := range rows {
			line := pageLine{Row: row, OpensScenario: i == 0, comparison: r.compare(row)}
			for _, broker := range r.Brokers {
				line.Cells = append(line.Cells, formatRuns(row.Runs[broker]))
			}
			p.Lines = append(p.Lines, line)
		}
	}
	return t.Execute(w, p)
}

// groupBy gathers the items that have the same key, in order of first appearance.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	for _, item := range items {
		i := slices.IndexFunc(groups, func(group []T) bool { return key(group[0]) == key(item) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
