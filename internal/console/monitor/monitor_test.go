package monitor

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/telemetry"
	"github.com/troupe-broker/troupe/tests/wire"
	"github.com/troupe-broker/troupe/troupetest"
)

func TestVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		samples     int64
		lag, commit func(i int64) int64
		want        Verdict
	}{
		"idle":         {1, func(int64) int64 { return 0 }, func(int64) int64 { return 5 }, KeepingUp},
		"new":          {3, func(int64) int64 { return 9 }, func(int64) int64 { return 5 }, Measuring},
		"sawtooth":     {30, func(i int64) int64 { return 100 + i%3*500 }, func(i int64) int64 { return i }, KeepingUp},
		"catching up":  {30, func(i int64) int64 { return 1000 - i }, func(i int64) int64 { return i }, KeepingUp},
		"too slow":     {30, func(i int64) int64 { return 1 + i }, func(i int64) int64 { return i }, FallingBehind},
		"stopped":      {30, func(i int64) int64 { return 1 + i }, func(i int64) int64 { return min(i, 20) }, Stalled},
		"rare records": {30, func(i int64) int64 { return i / 29 }, func(int64) int64 { return 5 }, KeepingUp},
	} {
		var g Group
		for i := range c.samples {
			g = g.next(telemetry.GroupProgress{Lag: c.lag(i), Committed: c.commit(i)})
		}
		wire.Expect(t, name, g.Verdict, c.want)
	}
}

func TestHistoryKeepsADay(t *testing.T) {
	h, now := newHistory(), time.Unix(1_800_000_000, 0)
	h.add(now, map[string]float64{LagOf("gone"): 1})
	for i := range 30 * 360 {
		h.add(now, map[string]float64{Lag: float64(i % 2 * 100)})
		now = now.Add(10 * time.Second)
	}
	file, loaded := filepath.Join(t.TempDir(), "history"), newHistory()
	wire.Check(t, h.save(file))
	wire.Check(t, loaded.load(file))
	day := loaded.Points(Lag, now, Day)
	wire.Expect(t, "points in an hour and a day", []int{len(loaded.Points(Lag, now, time.Hour)), len(day)}, []int{360, 288})
	wire.Expect(t, "mean", int(day[0].Value+0.5), 50)
	wire.Expect(t, "series", len(loaded.byName), 1)

	wire.Check(t, os.Truncate(file, 100))
	if newHistory().load(file) == nil {
		t.Error("a torn file was loaded")
	}
}

func TestAlertsReachTheWebhookAndHistorySurvives(t *testing.T) {
	var (
		mu      sync.Mutex
		refused bool
		texts   []string
	)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var n notification
		if json.NewDecoder(r.Body).Decode(&n) != nil || !refused {
			refused = true
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		texts = append(texts, n.Text)
	}))
	defer receiver.Close()
	await := func(text string) {
		t.Helper()
		wire.Await(t, text, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return slices.Contains(texts, text)
		})
	}

	cluster := troupetest.Start(t, troupetest.Setting("offsets.topic.num.partitions", "1"))
	client := cluster.Client(kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("orders"))
	wire.Check(t, client.ProduceSync(t.Context(), kgo.StringRecord("a"), kgo.StringRecord("b")).FirstErr())
	commit := func(offset int64) {
		var offsets kadm.Offsets
		offsets.AddOffset("orders", 0, offset, -1)
		wire.Check(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), "<!channel>", offsets))
	}
	commit(0)
	m := Start(cluster.Node(1).Actors(), Config{Lag: 2, Webhook: receiver.URL, Interval: 20 * time.Millisecond})
	await(`Troupe alert: Group "&lt;!channel&gt;" is 2 records behind.`)
	wire.Await(t, "a verdict", func() bool { return m.Latest().Groups["<!channel>"].Verdict == Stalled })
	commit(2)
	await(`Troupe, resolved: Group "&lt;!channel&gt;" is 2 records behind.`)
	m.Close()

	full := &Sample{Nodes: map[int32]*Node{1: {Vitals: &telemetry.Vitals{DiskBytes: 10 << 30, DiskFree: 1 << 30}}}}
	m.config.DiskPercent = 85
	wire.Expect(t, "alerts", m.troubles(full), []Alert{{Name: "disk", Subject: "1", Summary: "The disk of node 1 is 90% full, with 1.0 GiB free."}})

	cluster.Stop(1)
	cluster.Restart(1)
	m = Start(cluster.Node(1).Actors(), Config{})
	defer m.Close()
	wire.Expect(t, "the first lag, after a restart", m.History.Points(Lag, time.Now(), time.Hour)[0].Value, 2)
}
