package telemetry_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/internal/telemetry"
	"github.com/troupe-broker/troupe/internal/telemetry/export"
	"github.com/troupe-broker/troupe/tests/wire"
	"github.com/troupe-broker/troupe/troupetest"
)

func TestOnlySampledRecordsAreTraced(t *testing.T) {
	for name, codec := range map[string]kgo.CompressionCodec{"plain": kgo.NoCompression(), "zstd": kgo.ZstdCompression()} {
		t.Run(name, func(t *testing.T) {
			spans := tracetest.NewSpanRecorder()
			cluster := troupetest.Start(t, func(c *troupe.Config) {
				c.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
			})
			client := cluster.Client(kgo.ProducerBatchCompression(codec), kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("orders"))
			const trace = "0af7651916cd43dd8448eb211c80319c"
			var records []*kgo.Record
			for _, header := range []string{"nonsense", "00-" + trace + "-b7ad6b7169203331-00", "00-" + trace + "-b7ad6b7169203332-01", ""} {
				headers := []kgo.RecordHeader{{Key: "other"}, {Key: "traceparent", Value: []byte(header)}}
				records = append(records, &kgo.Record{Topic: "orders", Value: make([]byte, 500), Headers: headers})
			}
			wire.Check(t, client.ProduceSync(t.Context(), records...).FirstErr())
			wire.Await(t, "the fetch's span", func() bool { return len(spans.Ended()) >= 6 })

			seen := make(map[string]int)
			for _, span := range spans.Ended() {
				seen[span.Name()]++
				wire.Expect(t, "trace", span.SpanContext().TraceID().String(), trace)
				if span.EndTime().Before(span.StartTime()) {
					t.Errorf("%s ends before it starts", span.Name())
				}
				if span.Parent().IsRemote() {
					wire.Expect(t, "parent", span.Parent().SpanID().String(), "b7ad6b7169203332")
				}
			}
			wire.Expect(t, "spans", seen, map[string]int{"produce orders": 1, "queue orders": 1, "append orders": 1, "sync orders": 1, "commit orders": 1, "fetch orders": 1})
		})
	}
}

func TestMetrics(t *testing.T) {
	pipelines := make(map[int32]*export.Pipeline)
	cluster := troupetest.StartCluster(t, troupetest.Setting("offsets.topic.num.partitions", "1"), troupetest.Setting("transaction.state.log.num.partitions", "1"),
		func(c *troupe.Config) {
			p, err := export.Start(t.Context(), c.NodeID)
			wire.Check(t, err)
			pipelines[c.NodeID], c.MeterProvider = p, p.Meters
		})
	scrape := func() string {
		page := httptest.NewRecorder()
		for _, p := range pipelines {
			p.Prometheus.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		}
		return page.Body.String()
	}
	expect := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			wire.Await(t, line, func() bool { return strings.Contains(scrape(), "\n"+line+"\n") })
		}
	}

	client := cluster.Client(kgo.DefaultProduceTopic("orders"))
	admin := kadm.NewClient(client)
	_, err := admin.CreateTopic(t.Context(), 1, 2, map[string]*string{"max.message.bytes": new("200")}, "orders")
	wire.Check(t, err)
	for i := range 7 {
		wire.Check(t, client.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprint(i))).FirstErr())
	}
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 2, -1)
	wire.Check(t, admin.CommitAllOffsets(t.Context(), "billing", offsets))
	expect("troupe_produced_records_total 7", `troupe_consumer_lag{messaging_consumer_group_name="billing"} 5`,
		`troupe_request_duration_seconds_count{messaging_operation_name="CreateTopics"} 1`, `troupe_nodes{state="up"} 3`)

	if cluster.Client(kgo.ProducerBatchCompression(kgo.NoCompression())).ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: make([]byte, 500)}).FirstErr() == nil {
		t.Fatal("a record over the topic's limit was taken")
	}
	transactional := cluster.Client(kgo.TransactionalID("settle"), kgo.DefaultProduceTopic("orders"))
	wire.Check(t, transactional.BeginTransaction())
	wire.Check(t, transactional.ProduceSync(t.Context(), kgo.StringRecord("open")).FirstErr())
	expect("troupe_transactions_open 1")
	checkDocuments(t, scrape())

	cluster.Node(3).Actors().Replicas()[0].Crash()
	expect(`troupe_actor_restarts_total{actor="replica"} 1`)
	cluster.Stop(3)
	expect(`troupe_nodes{state="down"} 1`)
	for _, pattern := range []string{`under_replicated [1-9]`, `isr_changes_total{change="shrink"} [1-9]`, `syncs_total [1-9]`, `errors_total{error_type="MESSAGE_TOO_LARGE"} [1-9]`} {
		wire.Await(t, pattern, func() bool { return regexp.MustCompile(pattern).MatchString(scrape()) })
	}
}

// checkDocuments holds the rules, the dashboard and the manual to the real names.
func checkDocuments(t *testing.T, scraped string) {
	read := func(path string) string {
		data, err := os.ReadFile("../../" + path)
		wire.Check(t, err)
		return string(data)
	}
	dashboard, manual := read("deploy/grafana-dashboard.json"), read("docs/monitoring.md")
	wire.Check(t, json.Unmarshal([]byte(dashboard), new(any)))
	names := regexp.MustCompile(`\b(troupe|messaging|error)_[a-z_]*[a-z]\b`)
	for _, name := range names.FindAllString(read("deploy/prometheus-alerts.yml")+dashboard+manual, -1) {
		if !regexp.MustCompile(`\b` + name + `\b`).MatchString(scraped) {
			t.Errorf("no node exports %s", name)
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(scraped, -1) {
		if name := match[1]; !strings.HasPrefix(name, "troupe_process_") && !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual leaves out %s", name)
		}
	}
}

func TestQuantile(t *testing.T) {
	var l telemetry.Latencies
	wire.Expect(t, "of nothing", l.Quantile(0.99), 0)
	l[0], l[12] = 50, 50 // Up to 0.1 ms, and from 0.5 to 1 s.
	wire.Expect(t, "median", l.Quantile(0.5), 0.0001)
	wire.Expect(t, "third quartile", l.Quantile(0.75), 0.75)
	l[len(l)-1] = 1000
	wire.Expect(t, "past the last bound", l.Quantile(0.99), 10)
}

func TestExportersFollowTheEnvironment(t *testing.T) {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer collector.Close()
	endpoint := "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL
	for i, c := range [][2]string{
		{"", "off"},
		{endpoint, "on"},
		{endpoint + " OTEL_TRACES_EXPORTER=none", "off"},
		{endpoint + " OTEL_SDK_DISABLED=true", "off"},
		{"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=" + collector.URL, "off"},
		{endpoint + " OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "only http/protobuf"},
		{"OTEL_TRACES_EXPORTER=zipkin", `OTEL_TRACES_EXPORTER is "zipkin"`},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			for variable := range strings.FieldsSeq(c[0]) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			p, err := export.Start(t.Context(), 1)
			got := fmt.Sprint(err)
			if err == nil {
				got = map[bool]string{true: "on", false: "off"}[p.Tracers != nil]
				_ = p.Close() // It may give up on a busy machine.
			}
			if got != c[1] && (err == nil || len(c[1]) <= len("off") || !strings.Contains(got, c[1])) {
				t.Errorf("with %q, tracing is %q, want %q", c[0], got, c[1])
			}
		})
	}
}
