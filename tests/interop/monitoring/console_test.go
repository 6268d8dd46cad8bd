package monitoring

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

const (
	password = "correct horse battery staple"
	// markup is what users write in records and names. It must come back as text.
	markup = `<b class="injected">x</b>`
	group  = "billing/" + markup
)

// tour is one operator's visit to a cluster that asks for logins.
type tour struct {
	*browser
	cluster *testbed.Cluster

	mu     sync.Mutex
	posted string // All that the webhook has received.
}

func TestConsole(t *testing.T) {
	o := new(tour)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // What is missing fails the test.
		o.mu.Lock()
		defer o.mu.Unlock()
		o.posted += string(body)
	}))
	t.Cleanup(webhook.Close)
	passwordFile := filepath.Join(t.TempDir(), "password")
	wire.Check(t, os.WriteFile(passwordFile, []byte(password), 0o600))
	o.cluster = startCluster(t, nil, func(n *testbed.Node) []string {
		return []string{"--listen", "SASL_PLAINTEXT://" + n.Addr, "--admin-password-file", passwordFile, "--alert-webhook", webhook.URL, "--alert-lag", "100"}
	})
	o.browser = openBrowser(t, o.cluster.Node(1).HTTPAddr)

	o.logIn()
	o.emptyPages()
	o.createTopic()
	o.readMessages()
	consumer := o.watchGroup()
	o.watchTransaction()
	o.loseNode()
	// From here on, the cluster has two nodes.
	o.searchAndTail()
	o.alterTopic()
	o.resetGroup(consumer)
	o.grantAccess()
	o.hearAlerts()
	o.deleteThings()
	o.loseMajority()
}

func (o *tour) client(options ...kgo.Opt) *kgo.Client {
	login := kgo.SASL(scram.Auth{User: "admin", Pass: password}.AsSha256Mechanism())
	return newClient(o.t, o.cluster, append(options, login, kgo.DefaultProduceTopic("orders"), kgo.MetadataMinAge(100*time.Millisecond))...)
}

func (o *tour) logIn() {
	o.open("/actors")
	o.submit("button", "user", "admin", "password", "wrong")
	o.see("The user or the password is wrong.")
	o.review("login")
	o.submit("button", "password", password)
	o.see("Supervision tree", "controller", "Log out admin")
}

func (o *tour) emptyPages() {
	o.follow("Overview")
	o.see("All 3 nodes are up and every replica is in sync.")
	o.follow("Groups")
	o.see("No groups yet")
	o.follow("Transactions")
	o.see("No transaction is open")
	o.open("/topics/absent")
	o.see(`There is no topic "absent".`)
	o.review("error")
	o.follow("Topics")
	o.see("No topics yet")
}

func (o *tour) createTopic() {
	o.press("summary")
	o.submit("[value=create]", "name", "orders", "partitions", "3", "replicas", "9", "settings", "retention.ms = 86400000\n")
	o.see("eplication factor")
	o.review("topics-refused")
	o.submit("[value=create]", "replicas", "3")
	o.see("The topic was created.", "Partition 2", "3 of 3")

	var records []*kgo.Record
	for i := range 300 {
		value := fmt.Appendf(nil, `{"id":%d,"total":%d.5}`, i, i%100)
		records = append(records, &kgo.Record{Partition: int32(i % 3), Key: fmt.Appendf(nil, "customer-%d", i), Value: value, Timestamp: time.Now().Add(time.Duration(i-300) * time.Second)})
	}
	wire.Check(o.t, o.client(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(o.t.Context(), records...).FirstErr())
	o.see("Records 300") // Without a reload.
	o.follow("Partition 1")
	o.see("Segments", "First offset")
	o.review("partition")
}

func (o *tour) readMessages() {
	o.follow("Messages")
	o.see("customer-299", "customer-250")
	o.seeNo("customer-249")
	o.press(".drawer summary")
	o.submit("[value=produce]", "key", markup, "value", `{"note":"`+strings.ReplaceAll(markup, `"`, "'")+`"}`, "headers", "source="+markup, "partition", "0")
	o.see("The record was written.", markup)
	o.press(".message summary")
	o.see("source", `"note": "<b class='injected'>`)
	o.review("messages")

	o.submit("#query .primary", "from", "start")
	o.see("customer-0", "customer-49")
	o.follow("Later records")
	o.see("customer-50", "customer-99")
	o.submit("#query .primary", "from", "99", "partition", "2", "view", "hex")
	o.see("customer-299", "7b 22 69 64")
	o.submit("#query .primary", "from", time.Now().Add(time.Hour).UTC().Format(time.DateTime))
	o.see("No records from there on")
}

func (o *tour) watchGroup() *kgo.Client {
	consumer := o.client(kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.ClientID("biller"), kgo.DisableAutoCommit())
	for _, r := range consumer.PollRecords(o.t.Context(), 1).Records() {
		wire.Check(o.t, consumer.CommitRecords(o.t.Context(), r))
	}
	o.follow("Groups")
	o.follow(group)
	o.see("biller", "orders 0–2", "Stable")
	o.review("group")
	o.submit("[value=reset]", "to", "start")
	o.see("The group has members")
	return consumer
}

func (o *tour) watchTransaction() {
	producer := o.client(kgo.TransactionalID("settle-" + markup))
	wire.Check(o.t, producer.BeginTransaction())
	wire.Check(o.t, producer.ProduceSync(o.t.Context(), kgo.StringRecord("pending")).FirstErr())
	o.follow("Transactions")
	o.see("settle-"+markup, "Ongoing")
	o.review("transactions")
	wire.Check(o.t, producer.EndTransaction(o.t.Context(), kgo.TryCommit))
	o.see("No transaction is open")
}

func (o *tour) loseNode() {
	o.open("/actors?node=3")
	o.see("orders-2", "coordinator")
	o.review("actors")
	o.follow("Overview")
	wire.Check(o.t, o.cluster.Node(3).Kill())
	o.see("Node 3 is down and 9 partitions are under-replicated.")
	o.follow("Node 3")
	o.see("Node 3 did not answer.")
	o.follow("Topics")
	o.see("3 under-replicated")
	o.review("topics")
	o.follow("orders")
	o.see("2 of 3", "no answer, out of sync")
	o.review("topic")
}

func (o *tour) searchAndTail() {
	o.follow("Messages")
	o.submit("#query .primary", "filter", "value.total >")
	o.see("unexpected token")
	o.submit("#query .primary", "filter", `value.total > 99 || headers.source contains "injected"`)
	o.see("and found 3.", "customer-99", "customer-299")
	o.submit("#query .primary", "filter", `key startsWith "customer-1"`)
	o.follow("Search on")
	o.follow("Search on")
	o.see("and found 11.")
	o.review("search")

	o.submit("[name=tail]", "filter", `text contains "fresh"`)
	o.see("Live: 0 arrived")
	wire.Check(o.t, o.client().ProduceSync(o.t.Context(), kgo.StringRecord("stale"), kgo.StringRecord("fresh "+markup)).FirstErr())
	o.see("2 arrived, and 1 matched", "fresh "+markup)
	o.review("tail")
}

func (o *tour) alterTopic() {
	o.follow("Settings")
	o.submit("[value=set]", "key", "retention.ms", "value", "soon")
	o.see("soon")
	o.submit("[value=set]", "value", "123456789")
	o.see("The change was saved.", "123456789")
	o.review("settings")
	o.submit("[value=unset]")
	o.seeNo("123456789")
	o.submit("[value=grow]", "partitions", "4")
	o.follow("Partitions")
	o.see("Partition 3")
}

func (o *tour) resetGroup(consumer *kgo.Client) {
	consumer.Close()
	o.follow("Groups")
	o.follow(group)
	o.see("No consumer is in the group now.")
	o.submit("[value=reset]", "to", "start")
	o.see("The offsets were reset.", "Lag 305") // With the transaction's marker.
}

func (o *tour) grantAccess() {
	o.follow("Access")
	o.press("#user-form summary")
	o.submit("[value=set-user]", "user", "alice", "password", password)
	o.press("#acl-form summary")
	o.submit("[value=add-acl]", "principal", "User:alice", "operation", "READ", "pattern", "PREFIXED", "resource", "ord")
	o.see("The change was saved.", "User:alice", "SCRAM-SHA-512")
	o.review("access")

	o.submit(".whoami button")
	o.submit("button", "user", "alice", "password", password)
	o.see("Your ACLs on the cluster do not allow this.")
	o.follow("Topics")
	o.seeNo("__consumer_offsets")
	o.follow("Messages")
	o.see("customer-299")
	o.press(".drawer summary")
	o.submit("[value=produce]", "value", "forged")
	o.see("do not allow this.")
	o.submit(".whoami button")
	o.submit("button", "user", "admin", "password", password)
}

func (o *tour) hearAlerts() {
	o.see("Node 3 is down.", "10 partitions are under-replicated.", "305 records behind.")
	o.review("overview")
	wire.Await(o.t, "the webhook", func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return strings.Contains(o.posted, `"under_replicated"`) && strings.Contains(o.posted, `"lag"`)
	})
	o.follow("Groups")
	o.see("305")
	o.review("groups")
}

func (o *tour) deleteThings() {
	o.follow(group)
	o.submit("[value=delete]")
	o.see("It was deleted.", "No groups yet")
	o.follow("Access")
	o.submit("[value=delete-acl]")
	o.submit("tr:last-child [value=delete-user]")
	o.seeNo("alice")
	o.open("/topics/orders/settings")
	o.submit("[value=delete]", "confirm", "order")
	o.see("Nothing was deleted")
	o.submit("[value=delete]", "confirm", "orders")
	o.see("It was deleted.")
	o.seeNo("orders")
}

func (o *tour) loseMajority() {
	o.follow("Overview")
	wire.Check(o.t, o.cluster.Node(2).Kill())
	o.see("This node cannot reach a majority")
	awaitStatus(o.t, o.cluster.Node(1), "/readyz", http.StatusServiceUnavailable)
	awaitStatus(o.t, o.cluster.Node(1), "/healthz", http.StatusOK)
	wire.Check(o.t, o.cluster.Node(1).Kill())
	o.see("This page has stopped updating")
}
