package console_test

import (
	"fmt"
	"html"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/internal/console"
	"github.com/troupe-broker/troupe/internal/console/monitor"
	"github.com/troupe-broker/troupe/tests/wire"
	"github.com/troupe-broker/troupe/troupetest"
)

const markup = `<script>alert("x")</script>`

// visitor sends requests as a browser would.
type visitor struct {
	t       testing.TB
	console *console.Console
	header  http.Header
	host    string
}

func visit(t testing.TB, node *troupe.Node, listensOn net.IP) *visitor {
	m := monitor.Start(node.Actors(), monitor.Config{})
	t.Cleanup(m.Close)
	return &visitor{t, console.New(node, m, &net.TCPAddr{IP: listensOn, Port: 9080}), http.Header{}, "localhost:9080"}
}

func loopback() net.IP { return net.IPv4(127, 0, 0, 1) }

func (v *visitor) send(method, path string, form url.Values, status int, texts ...string) *httptest.ResponseRecorder {
	v.t.Helper()
	request := httptest.NewRequestWithContext(v.t.Context(), method, path, strings.NewReader(form.Encode()))
	maps.Copy(request.Header, v.header)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Host = v.host
	response := httptest.NewRecorder()
	v.console.ServeHTTP(response, request)
	page := response.Body.String()
	if cookie, _, ok := strings.Cut(response.Header().Get("Set-Cookie"), ";"); ok {
		v.header.Set("Cookie", cookie)
	}
	if response.Code != status || strings.Contains(page, markup) {
		v.t.Fatalf("%s %s gave %d, want %d and no markup:\n%s", method, path, response.Code, status, page)
	}
	for _, text := range texts {
		if wanted, absent := strings.CutPrefix(text, "no "); strings.Contains(html.UnescapeString(page), wanted) == absent {
			v.t.Fatalf("%s %s: want %s in:\n%s", method, path, text, page)
		}
	}
	return response
}

// get wants each text on the page, or absent if it begins with "no ".
func (v *visitor) get(path string, status int, texts ...string) *httptest.ResponseRecorder {
	v.t.Helper()
	return v.send(http.MethodGet, path, nil, status, texts...)
}

func (v *visitor) post(path, form string, status int, texts ...string) *httptest.ResponseRecorder {
	v.t.Helper()
	values, err := url.ParseQuery(form)
	wire.Check(v.t, err)
	return v.send(http.MethodPost, path, values, status, texts...)
}

func TestTopicsMessagesAndGroups(t *testing.T) {
	cluster := troupetest.Start(t, troupetest.Setting("offsets.topic.num.partitions", "1"))
	v := visit(t, cluster.Node(1), loopback())
	v.post("/topics", "action=create&name=bad/name", 400, `value="bad/name"`)
	v.post("/topics", "action=create&name=orders&partitions=many", 400, "Partitions must be a whole number")
	v.post("/topics", "action=create&name=orders&settings=\uFEFFretention.ms+=+7777777+%0D%0A%0D%0A", 303)
	v.post("/topics/orders/settings", "action=grow&partitions=2", 303)
	v.get("/topics/orders/settings", 200, "7777777")
	v.get("/topics/absent/messages", 404)
	v.get("/topics/orders/partitions/2", 404, "partitions 0 to 1")

	const messages = "/topics/orders/messages"
	v.post(messages, "action=produce&partition=5", 404)
	v.post(messages, "action=produce&partition=0&key="+markup+"&headers="+markup+"="+markup+"&value="+markup, 303)
	large := append([]byte{0, 0xff}, make([]byte, 100_000)...)
	client := cluster.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	wire.Check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: large}, &kgo.Record{Topic: "orders", Partition: 1}).FirstErr())
	v.get(messages, 200, markup, "00 ff 00", "of which this is the start", "1 / 0")
	v.get(messages+"?from=yesterday", 200, "is not a position")
	v.get(messages+"?from=1&partition=0", 200, "0 / 1", "no 0 / 0")
	v.get(messages+"/stream?filter="+url.QueryEscape(`key contains "alert"`), 200, "Searched 3 of 3, and found 1.")
	v.get(messages+"/stream?filter=value.total>1", 200, "did not apply to 3")
	wire.Expect(t, "download", v.get(messages+"/value?partition=0&from=1", 200).Body.Bytes(), large)
	v.get(messages+"/value?partition=0&from=2", 404)

	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 0, -1)
	wire.Check(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), markup, offsets))
	group := "/group?name=" + url.QueryEscape(markup)
	v.get("/groups", 200, markup)
	v.get(group, 200, "Lag <b>2</b>")
	v.post(group, "action=reset&topic=orders&to=-1", 303)
	v.get(group, 200, "Lag <b>2</b>", "partition=0&from=1", "partition=1&from=0")
	v.get("/group?name=absent", 404)

	for _, r := range cluster.Node(1).Actors().Replicas() {
		r.Crash()
		_, _ = r.Producers(t.Context()) // It is answered, one way or the other, after the crash.
	}
	v.get("/actors", 200, "orders-1", "asked to crash")
	v.get("/", 200, "The node is up")
}

func TestOtherSitesAreRefused(t *testing.T) {
	v := visit(t, troupetest.Start(t).Node(1), loopback())
	for host, status := range map[string]int{"127.0.0.1:9080": 200, "[::1]:9080": 200, "localhost": 200, "shop.example:9080": 421, "127.0.0.1.example": 421} {
		v.host = host
		v.get("/topics", status)
	}
	v.host = "localhost:9080"
	for _, header := range []http.Header{{"Origin": {"http://shop.example"}}, {"Sec-Fetch-Site": {"same-site"}}} {
		v.header = header
		v.post("/topics", "action=create&name=orders", 403)
	}
	v.get("/topics?action=create&name=orders", 200, "No topics yet")
}

func TestBeyondLoopbackNeedsALogin(t *testing.T) {
	v := visit(t, troupetest.Start(t).Node(1), net.IPv4zero)
	for _, path := range []string{"/", "/topics", "/topics/orders/messages/stream", "/topics/orders/messages/value", "/actors"} {
		wire.Expect(t, "redirect", v.get(path, 303).Header().Get("Location"), "/login?next="+url.QueryEscape(path))
	}
	v.get("/login", 200, "has no users yet")
	v.post("/login", "user=&password=", 401)
}

func TestFailedLoginsAreSlowedAndLogged(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	wire.Check(t, err)
	node, err := troupe.Start(t.Context(), troupe.Config{DataDir: t.TempDir(), Logger: slog.New(slog.NewTextHandler(file, nil))})
	wire.Check(t, err)
	t.Cleanup(func() { wire.Check(t, node.Close()); wire.Check(t, file.Close()) })
	v, began := visit(t, node, net.IPv4zero), time.Now()
	v.post("/login", "user=mistyped-secret&password=wrong", 401)
	wire.Expect(t, "delayed", time.Since(began) >= 100*time.Millisecond, true)
	log, err := os.ReadFile(file.Name())
	wire.Check(t, err)
	if !strings.Contains(string(log), "refused a console login") || strings.Contains(string(log), "mistyped-secret") {
		t.Errorf("the log has:\n%s", log)
	}
}

func TestACLsApply(t *testing.T) {
	node, err := troupe.Start(t.Context(), troupe.Config{
		DataDir: t.TempDir(), Administrator: troupe.Administrator{Password: "first"}, Settings: map[string]string{"listeners": "SASL_PLAINTEXT://127.0.0.1:0"},
	})
	wire.Check(t, err)
	t.Cleanup(func() { wire.Check(t, node.Close()) })
	admin := visit(t, node, loopback())
	alice := &visitor{t, admin.console, http.Header{}, admin.host}
	admin.post("/topics", "action=create&name=orders", 303)
	admin.post("/login", "user=admin&password=wrong", 401)
	wire.Expect(t, "redirect", admin.post("/login", "user=admin&password=first&next=//shop.example", 303).Header().Get("Location"), "/")
	admin.get("/topics", 200, "No topics yet")
	admin.post("/topics", "action=create&name=orders", 303)
	admin.post("/topics", "action=create&name=salaries", 303)
	admin.post("/topics/orders/messages", "action=produce&value=confidential", 303)
	admin.post("/access", "action=set-user&user=alice&password=second", 303)
	const allow = "action=add-acl&principal=User:alice&host=*&permission=ALLOW&pattern=LITERAL&operation=DESCRIBE&"
	admin.post("/access", allow+"kind=TOPIC&resource=orders*", 400, "No topic can match")
	admin.post("/access", allow+"kind=TOPIC&resource=orders", 303)

	alice.post("/login", "user=alice&password=second", 303)
	alice.get("/topics", 200, "orders", "no salaries")
	alice.get("/topics/orders/messages", 200, "do not allow this", "no confidential")
	alice.get("/topics/orders/messages/stream?filter=true", 200, "do not allow this", "no confidential")
	for _, path := range []string{"/", "/actors", "/access", "/topics/salaries", "/topics/salaries/partitions/0", "/topics/orders/messages/value?from=0"} {
		alice.get(path, 403)
	}
	alice.post("/topics/orders/settings", "action=delete&confirm=orders", 403)
	alice.post("/access", allow+"kind=CLUSTER", 403)
	admin.post("/access", allow+"kind=CLUSTER", 303)
	alice.get("/actors", 200, "orders-0", "no salaries")

	admin.post("/access", "action=set-user&user=alice&password=third", 303)
	alice.get("/topics", 303)
	stolen := admin.header.Clone()
	admin.post("/logout", "", 303)
	admin.header = stolen
	admin.get("/topics", 303)
}

// BenchmarkPages loads each page from three nodes that hold 10,000 partitions and 1,000 groups.
func BenchmarkPages(b *testing.B) {
	cluster := troupetest.StartCluster(b)
	admin := kadm.NewClient(cluster.Client())
	admin.SetTimeoutMillis(int32(time.Minute.Milliseconds()))
	for i := range 100 {
		_, err := admin.CreateTopic(b.Context(), 100, 3, nil, fmt.Sprint("topic-", i))
		wire.Check(b, err)
	}
	for i := range 1000 {
		var offsets kadm.Offsets
		for partition := range int32(100) {
			offsets.AddOffset(fmt.Sprint("topic-", i%100), partition, 0, -1)
		}
		wire.Check(b, admin.CommitAllOffsets(b.Context(), fmt.Sprint("group-", i), offsets))
	}
	var records []*kgo.Record
	for i := range 5000 {
		records = append(records, &kgo.Record{Topic: "topic-0", Key: fmt.Append(nil, i), Value: make([]byte, 200)})
	}
	wire.Check(b, cluster.Client().ProduceSync(b.Context(), records...).FirstErr())
	v := visit(b, cluster.Node(1), loopback())
	for _, path := range strings.Fields("/ /topics /topics/topic-0 /topics/topic-0/partitions/0 /topics/topic-0/messages /topics/topic-0/settings /groups /group?name=group-0 /transactions /access /actors") {
		b.Run(path, func(b *testing.B) {
			for v.t = b; b.Loop(); {
				v.get(path, 200)
			}
		})
	}
}
