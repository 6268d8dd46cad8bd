package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// labelColumns is how many columns of text come before the figures.
const labelColumns = 2

// Markdown returns the table, then the notes, failures and targets. A last
// column says how many times better the first broker is than the second.
func (r *Results) Markdown() string {
	compared := len(r.Brokers) >= 2
	header := append([]string{"Scenario", "Metric"}, r.Brokers...)
	if compared {
		header = append(header, "Ratio")
	}
	lines := [][]string{header}
	for i, row := range r.Rows {
		line := []string{row.Scenario, fmt.Sprintf("%s (%s)", row.Name, row.Unit)}
		if i > 0 && r.Rows[i-1].Scenario == row.Scenario {
			line[0] = ""
		}
		for _, broker := range r.Brokers {
			line = append(line, formatRuns(row.Runs[broker]))
		}
		if compared {
			line = append(line, formatRatio(row.Runs[r.Brokers[0]], row.Runs[r.Brokers[1]], row.Better))
		}
		lines = append(lines, line)
	}

	var out strings.Builder
	writeTable(&out, lines)
	out.WriteString("\n")
	if compared {
		fmt.Fprintf(&out, "- A ratio above 1 favours %s over %s, whether more or less is better.\n", r.Brokers[0], r.Brokers[1])
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&out, "- %s\n", note)
	}
	for _, failure := range r.Failures {
		reason, _, _ := strings.Cut(failure.Reason, "\n")
		fmt.Fprintf(&out, "- **%s failed on %s:** %s\n", failure.Scenario, failure.Broker, reason)
	}
	r.writeBreakdowns(&out)
	r.writeTargets(&out)
	return out.String()
}

// writeTable pads the cells, so that the table reads well in a terminal too.
func writeTable(out *strings.Builder, lines [][]string) {
	widths := make([]int, len(lines[0]))
	for _, line := range lines {
		for column, cell := range line {
			widths[column] = max(widths[column], utf8.RuneCountInString(cell))
		}
	}
	rule := make([]string, len(widths))
	for column, width := range widths {
		if column < labelColumns {
			rule[column] = strings.Repeat("-", width)
			widths[column] = -width // Pads on the right.
		} else {
			rule[column] = strings.Repeat("-", width-1) + ":"
		}
	}
	for _, line := range slices.Insert(lines, 1, rule) {
		for column, cell := range line {
			fmt.Fprintf(out, "| %*s ", widths[column], cell)
		}
		out.WriteString("|\n")
	}
}

func formatRuns(runs Runs) string {
	switch len(runs) {
	case 0:
		return "–"
	case 1:
		return Number(runs[0])
	default:
		return fmt.Sprintf("%s ±%.0f%%", Number(runs.Median()), 100*runs.Spread())
	}
}

func formatRatio(first, second Runs, better Direction) string {
	times, ok := first.Over(second, better)
	if !ok {
		return ""
	}
	return Number(times) + "x"
}

// Number formats a value that is not negative: whole and with commas from 100
// up, and to three significant digits below.
func Number(value float64) string {
	if value > 0 && value < 100 {
		return strconv.FormatFloat(value, 'f', 2-int(math.Floor(math.Log10(value))), 64)
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}
