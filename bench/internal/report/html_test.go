package report

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// fullResults has something of every kind, with name wherever a text can come from outside.
func fullResults(name string) *Results {
	r := &Results{Brokers: []string{"Troupe", name}, Notes: []string{"Run with `" + name + "`."}}
	rate, p99 := Metric{"produce", "records/s", Higher}, Metric{name, "ms", Lower}
	for _, value := range []float64{150, 200, 250} {
		r.Add(name, "Troupe", rate, value)
	}
	r.Add(name, name, rate, 100)
	r.Add(name, "Troupe", p99, 8)
	r.Add(name, name, p99, 2)
	r.AddCurve(Curve{name, name, name, NewPoints(1000, func(p float64) time.Duration { return time.Duration(p * 1e6) })})
	split := Split{Total: 10, Client: 1, Queueing: 1, Append: 1, Sync: 4, Replication: 2, Fetch: 1, WholeReplication: 7}
	r.Breakdowns = []*Breakdown{
		{Scenario: name, Broker: "Troupe", Until: Receipt, P50: split, P99: split, Distortion: &Distortion{rate, 180, 200}},
		{Scenario: name, Broker: name, Until: Receipt, ClientOnly: true, P50: Split{Total: 3}, P99: Split{Total: 9}},
	}
	r.Targets = []Target{{Measure: name, Goal: name, Verdict: Missed, Ratios: Ratios{{name, 2}}, Misses: []string{name}}, {Verdict: Unmeasured}}
	r.Fail(name, name, errors.New(name))
	return r
}

func render(t testing.TB, r *Results) string {
	t.Helper()
	var page strings.Builder
	if err := r.HTML(&page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestHTMLShowsTargetsPlotsAndLosses(t *testing.T) {
	rest := render(t, fullResults("Kafka"))
	for _, want := range []string{
		`<span class="pill bad">missed</span>`,
		`<span class="pill good">2.00x</span>`,
		`width="176.0"`,                    // The median, 200 on a scale to 250.
		`d="M224.0 5v8m0 -4H312.0m0 -4v8"`, // From 150 to 250.
		`<title>p99.9: 99.9 ms</title>`,
		`<title>Sync: 4.00 ms</title>`, `>40%<`,
		"client spans only",
		"produce was 180 records/s traced and 200 untraced",
		`<span class="pill bad">0.250x loss</span>`,
		"Run with <code>Kafka</code>.",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("the page does not go on to %s", want)
		}
	}
}

func TestHTMLKeepsTextAsTextAndLoadsNothing(t *testing.T) {
	page := render(t, fullResults(`"><script>alert(1)</script>`))
	for _, unwanted := range []string{"<script", "src=", "://", "url(", "ZgotmplZ", "NaN"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page has %s", unwanted)
		}
	}
}

func TestLatencyAxesAreLogarithmic(t *testing.T) {
	r := &Results{Curves: []*Curve{{Points: []Point{{0, Runs{1}}, {90, Runs{10}}, {99, Runs{100}}}}}}
	// Three decades are 190 high, and two nines 370 wide.
	if got, want := r.curvePlots()[0].Lines[0].Median, "50.0,198.0 235.0,134.7 420.0,71.3"; got != want {
		t.Errorf("the line is %s, want %s", got, want)
	}
}

func TestMarkdownSaysWhereTheTimeGoes(t *testing.T) {
	text := strings.Join(strings.Fields(fullResults("Kafka").Markdown()), " ")
	for _, want := range []string{
		"| Troupe, receipt | p50 | 10.0 | 1.00 | 1.00 | 1.00 | 4.00 | 2.00 | 1.00 | 7.00 |",
		"| Kafka, receipt | p50 | 3.00 | – |",
		"Kafka sent the benchmark no spans",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
}

func TestACurveGathersItsRuns(t *testing.T) {
	var r Results
	for _, samples := range []int{2, 4} {
		r.AddCurve(Curve{Points: NewPoints(samples, func(float64) time.Duration { return time.Duration(samples) * time.Millisecond })})
	}
	want := []*Curve{{Points: []Point{{1, Runs{2, 4}}, {25, Runs{2, 4}}, {50, Runs{2, 4}}, {75, Runs{4}}}}}
	if diff := cmp.Diff(want, r.Curves); diff != "" {
		t.Error(diff)
	}
}

func TestMergeReplacesWhatWasRunAgain(t *testing.T) {
	merged := fullResults("Kafka")
	merged.FailTracing("Kafka", "Kafka", errors.New("no spans"))
	later, err := Parse([]byte("\ufeff\r\n" + `{"brokers": ["Kafka", "NATS"], "rows": [
		{"scenario": "Kafka", "metric": "produce", "unit": "records/s", "better": "higher", "runs": {"Kafka": [7], "NATS": [5]}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	merged.Merge(later)

	want := fullResults("Kafka")
	want.Brokers = []string{"Troupe", "Kafka", "NATS"}
	want.Rows[0].Runs["Kafka"], want.Rows[0].Runs["NATS"] = Runs{7}, Runs{5}
	delete(want.Rows[1].Runs, "Kafka")
	want.Curves, want.Failures, want.Targets, want.Breakdowns = nil, nil, nil, want.Breakdowns[:1]
	if diff := cmp.Diff(want, merged, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestParseRefusesWhatIsNotResults(t *testing.T) {
	for _, saved := range []string{
		``, `{}`, `| a table |`,
		`{"brokers":["a"],"rows":[null]}`,
		`{"brokers":["a"],"rows":[{"runs":{"a":[]}}]}`,
		`{"brokers":["a"],"curves":[{"points":[{"percentile":100,"runs":[1]}]}]}`,
	} {
		if _, err := Parse([]byte(saved)); err == nil {
			t.Errorf("%q was accepted", saved)
		}
	}
}

func FuzzWhatParsesRenders(f *testing.F) {
	saved, err := json.Marshal(fullResults("Kafka"))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(saved)
	f.Fuzz(func(t *testing.T, saved []byte) {
		if r, err := Parse(saved); err == nil {
			r.Markdown()
			render(t, r)
		}
	})
}
