package tracing

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/bench/internal/report"
)

const ms = time.Millisecond

// journeys returns a thousand records, 10 ms apart. One in fifty waits 100 ms longer for its sync.
func journeys(receivedAfter time.Duration) (all []journey) {
	for i := range 1000 {
		due, stall := time.Duration(i+1)*10*ms, time.Duration(0)
		if i%50 == 0 {
			stall = 100 * ms
		}
		synced := due + 10*ms + stall
		all = append(all, journey{
			due: due, read: due + ms, dequeued: due + 3*ms, appended: due + 6*ms, synced: synced, committed: synced + 5*ms,
			acknowledged: synced + 7*ms, fetched: synced + 11*ms, received: synced + 11*ms + receivedAfter, followers: 2,
		})
	}
	return all
}

func TestBreakDown(t *testing.T) {
	overtaken := journeys(ms)
	for i := range overtaken {
		overtaken[i].fetched = overtaken[i].committed - ms
	}
	for name, test := range map[string]struct {
		journeys []journey
		replicas int
		until    report.Finish
		p50      report.Split
	}{
		"tailed":           {journeys(ms), 3, report.Receipt, report.Split{Total: 22, Client: 2, Queueing: 2, Append: 3, Sync: 4, Replication: 5, Fetch: 6, WholeReplication: 12}},
		"consumed later":   {journeys(time.Hour), 3, report.Acknowledgement, report.Split{Total: 17, Client: 3, Queueing: 2, Append: 3, Sync: 4, Replication: 5, WholeReplication: 12}},
		"commit seen late": {overtaken, 3, report.Receipt, report.Split{Total: 22, Client: 8, Queueing: 2, Append: 3, Sync: 4, Replication: 5, WholeReplication: 12}},
		"no broker spans":  {journeys(ms), 0, report.Receipt, report.Split{Total: 22}},
	} {
		want := &report.Breakdown{Records: 1000, Until: test.until, ClientOnly: test.replicas == 0, P50: test.p50, P99: test.p50}
		want.P99.Total += 100
		if !want.ClientOnly {
			want.P99.Sync += 100
			want.P99.WholeReplication += 100
		}
		if diff := cmp.Diff(want, breakDown(test.journeys, test.replicas), cmpopts.EquateApprox(0, 1e-6)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestSamplesAreSparseAndSpreadOverPartitions(t *testing.T) {
	var s sampler
	var chosen int
	partitions := map[int]bool{}
	for i := range 1_600_000 { // Two seconds' worth, at a stride that is a multiple of the partitions.
		if s.choose(func() time.Time { return time.Unix(0, int64(i)*1250) }) {
			chosen++
			partitions[i%16] = true
		}
	}
	if chosen < 800 || chosen > 1200 || len(partitions) != 16 {
		t.Errorf("chose %d records of %d partitions, want about 1,000 of 16", chosen, len(partitions))
	}
}

func TestUnsampledRecordsAreNeitherTracedNorCounted(t *testing.T) {
	s := sampler{seen: 1} // It began long ago, and would take the next record.
	record := &kgo.Record{Context: Unsampled(t.Context())}
	if s.OnProduceRecordBuffered(record); record.Headers != nil || s.seen != 1 {
		t.Errorf("the record has headers %v, and %d were counted", record.Headers, s.seen)
	}
}

func newTestCollector(t *testing.T, file io.Writer, endpoint string) *Collector {
	c, err := NewCollector(t.Context(), file, endpoint)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func TestARunGoesToTheFileAndTheEndpoint(t *testing.T) {
	var endpoint inbox
	mux := http.NewServeMux()
	mux.Handle("POST /v1/traces", &endpoint)
	server := httptest.NewServer(mux)
	defer server.Close()
	var file bytes.Buffer
	run := newTestCollector(t, &file, server.URL+"/v1/traces").Begin(t.Context(), "latency", "Kafka")
	if _, err := run.End(t.Context(), 0); err != nil {
		t.Fatal(err)
	}

	var line struct {
		ResourceSpans []struct {
			ScopeSpans []struct {
				Spans []struct{ Name, TraceID string }
			}
		}
	}
	if err := json.Unmarshal(file.Bytes(), &line); err != nil {
		t.Fatal(err)
	}
	// OTLP's JSON has ids in hexadecimal, where protobuf's has base64.
	id := run.sampler.run.SpanContext().TraceID().String()
	if span := line.ResourceSpans[0].ScopeSpans[0].Spans[0]; span.Name != "latency on Kafka" || !strings.EqualFold(span.TraceID, id) {
		t.Errorf("the file has %+v, want the run's span in trace %s", span, id)
	}
	if sent := endpoint.take(); len(sent) != 1 || sent[0].ScopeSpans[0].Spans[0].Name != "latency on Kafka" {
		t.Errorf("the endpoint got %v", sent)
	}
}

func TestAnEndpointThatRefusesIsAnErrorButTheFileIsWritten(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	var file bytes.Buffer
	_, err := newTestCollector(t, &file, server.URL).Begin(t.Context(), "latency", "Kafka").End(t.Context(), 0)
	if err == nil || !strings.Contains(err.Error(), "404") || file.Len() == 0 {
		t.Errorf("got error %v and %d bytes", err, file.Len())
	}
}

func TestTheInboxRefusesWhatIsNotOTLP(t *testing.T) {
	answer := httptest.NewRecorder()
	new(inbox).ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/v1/traces", strings.NewReader("{not protobuf")))
	if answer.Code != http.StatusBadRequest {
		t.Errorf("got status %d", answer.Code)
	}
}
