package security

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/tests/wire"
)

func allow(user string) *kadm.ACLBuilder {
	return kadm.NewACLs().Allow("User:" + user).AllowHosts().ResourcePatternType(kadm.ACLPatternLiteral)
}

func TestEveryAPIDeniesWhatIsNotAllowed(t *testing.T) {
	t.Parallel()
	node := start(t, securedConfig(t, nil))
	addUser(t, node, "stranger", "password")
	addUser(t, node, "trusted", "password")
	createACLs(t, node, allow("trusted").Topics("*").Groups("*").TransactionalIDs("*").Clusters().Operations(kadm.OpAll))
	stranger, trusted := LogIn(t, node.Addr(), "stranger", "password"), LogIn(t, node.Addr(), "trusted", "password")
	topic := trusted.CreateTopic("orders", 1)
	probes := Probes(Target{Topic: topic.Name, TopicID: topic.ID, Group: "billing", Transaction: "till"})

	// These tell nothing that a client must not know, or else list only what it may see.
	open := []kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.DescribeCluster, kmsg.ListGroups, kmsg.ListTransactions}
	offered := Offered(trusted)
	for key := range offered {
		if !slices.Contains(open, kmsg.Key(key)) && !slices.ContainsFunc(probes, func(r kmsg.Request) bool { return r.Key() == key }) {
			t.Errorf("%s has no probe", kmsg.NameForKey(key))
		}
	}
	for _, probe := range probes {
		for _, version := range offered[probe.Key()] {
			if find, ok := probe.(*kmsg.FindCoordinatorRequest); ok && version == 0 && find.CoordinatorType != 0 {
				continue
			}
			reply := Ask(t, stranger, version, probe)
			dirs, ok := reply.(*kmsg.DescribeLogDirsResponse)
			if silent := ok && version < 3 && len(dirs.Dirs) == 0; !silent && !IsDenied(reply) {
				t.Errorf("%s v%d answered a stranger: %+v", kmsg.NameForKey(probe.Key()), version, reply)
			}
			if reply := Ask(t, trusted, version, probe); IsDenied(reply) {
				t.Errorf("%s v%d denied what is allowed: %+v", kmsg.NameForKey(probe.Key()), version, reply)
			}
		}
	}
}

// Two users share a cluster. Each can do its work with the ACLs that Kafka
// documents for it, and sees nothing of the other's.
func TestTenantsWorkApart(t *testing.T) {
	t.Parallel()
	node := start(t, securedConfig(t, nil))
	for _, user := range []string{"ann", "bob"} {
		addUser(t, node, user, "password")
		createACLs(t, node, allow(user).ResourcePatternType(kadm.ACLPatternPrefixed).
			Topics(user+".").Groups(user+".").TransactionalIDs(user+".").Operations(kadm.OpRead, kadm.OpWrite, kadm.OpCreate))
		login, topic := as(user, "password"), user+".orders"
		must(t, produce(t, connect(t, node.Addr(), login, kgo.AllowAutoTopicCreation()), topic, 0))

		session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(node.Addr()), login,
			kgo.TransactionalID(user+".till"), kgo.ConsumerGroup(user+".billing"), kgo.ConsumeTopics(topic))
		must(t, err)
		t.Cleanup(session.Close)
		must(t, session.PollRecords(bounded(t), 1).Err())
		must(t, session.Begin())
		must(t, session.ProduceSync(bounded(t), &kgo.Record{Topic: topic}).FirstErr())
		committed, err := session.End(bounded(t), kgo.TryCommit)
		must(t, err)
		wire.Expect(t, "committed", committed, true)
	}

	ann := connect(t, node.Addr(), as("ann", "password"), kgo.AllowAutoTopicCreation())
	wantError(t, produce(t, ann, "bob.orders", 0), kerr.TopicAuthorizationFailed)
	wantError(t, produce(t, ann, "bob.new", 0), kerr.TopicAuthorizationFailed)
	admin, ctx := kadm.NewClient(ann), bounded(t)
	topics, err := admin.ListTopicsWithInternal(ctx)
	must(t, err)
	groups, err := admin.ListGroups(ctx)
	must(t, err)
	transactions, err := admin.ListTransactions(ctx, nil, nil)
	must(t, err)
	wire.Expect(t, "what ann sees", slices.Concat(topics.Names(), groups.Groups(), transactions.TransactionalIDs()), []string{"ann.orders", "ann.billing", "ann.till"})
	wire.Expect(t, "bob.new", node.Actors().Image().Topic("bob.new") == nil, true)

	createACLs(t, node, allow("ann").Groups("bob.billing").Operations(kadm.OpDescribe))
	offsets, err := admin.FetchOffsets(ctx, "bob.billing")
	must(t, err)
	wire.Expect(t, "topics among bob's offsets", len(offsets), 0)
}

func TestChangesOfAccessApplyToOpenConnections(t *testing.T) {
	t.Parallel()
	node := start(t, securedConfig(t, nil))
	addUser(t, node, "ann", "password")
	orders := LogIn(t, node.Addr(), "admin", adminPassword).CreateTopic("orders", 1).Partition(0)
	conn := LogIn(t, node.Addr(), "ann", "password")
	wantProduce := func(want *kerr.Error) {
		t.Helper()
		wire.ExpectCode(t, conn.ProduceOne(orders.Write(wire.Values("v"))).ErrorCode, want)
	}
	wantProduce(kerr.TopicAuthorizationFailed)
	createACLs(t, node, allow("ann").Topics("orders").Operations(kadm.OpWrite))
	wantProduce(nil)
	transactional := wire.Produce(orders.Write(wire.Values("v").From(conn.NewProducer(), 0).Edited(func(b *wire.Batch) { b.Attributes |= 0x10 })))
	transactional.TransactionID = new("till")
	wire.ExpectCode(t, wire.Do(conn, transactional).Topics[0].Partitions[0].ErrorCode, kerr.TransactionalIDAuthorizationFailed)

	denial := kadm.NewACLs().Deny("User:*").DenyHosts("127.0.0.0/8").ResourcePatternType(kadm.ACLPatternPrefixed).Topics("or").Operations(kadm.OpAll)
	createACLs(t, node, denial)
	wantProduce(kerr.TopicAuthorizationFailed)
	deleted, err := owner(t, node).DeleteACLs(bounded(t), denial)
	must(t, err)
	wire.Expect(t, "ACLs deleted", len(deleted[0].Deleted), 1)
	wantProduce(nil)

	_, err = owner(t, node).AlterUserSCRAMs(bounded(t), []kadm.DeleteSCRAM{{User: "ann", Mechanism: kadm.ScramSha256}, {User: "ann", Mechanism: kadm.ScramSha512}}, nil)
	must(t, err)
	wire.Send(conn, wire.Metadata())
	conn.ExpectClosed()
}

func TestACertificateNamesItsClient(t *testing.T) {
	t.Parallel()
	authority := NewAuthority(t)
	node := start(t, troupe.Config{DataDir: t.TempDir(), Settings: settings{
		"listeners": "SSL://127.0.0.1:0,PLAINTEXT://127.0.0.1:0", "super.users": "User:CN=root; User:CN=other,O=Example",
		"ssl.keystore.location": authority.Issue(t, "node").BothFile, "ssl.truststore.location": authority.CertFile, "ssl.client.auth": "required",
	}})
	createTopic(t, node, "orders", 1)
	createACLs(t, node, allow("CN=ann").Topics("orders").Operations(kadm.OpWrite))
	showing := func(pair *Pair) kgo.Opt { return kgo.DialTLSConfig(authority.ClientTLS(pair)) }
	for name, want := range map[string]error{"ann": nil, "root": nil, "bob": kerr.TopicAuthorizationFailed} {
		wantError(t, produce(t, connect(t, node.Addr(), showing(authority.Issue(t, name))), "orders", 0), want)
	}
	wantError(t, produce(t, connect(t, address(t, node, "PLAINTEXT")), "orders", 0), kerr.TopicAuthorizationFailed)
	if ping(t, node.Addr(), showing(nil)) == nil || ping(t, node.Addr(), showing(NewAuthority(t).Issue(t, "root"))) == nil {
		t.Fatal("a client got in with no certificate, or with another authority's")
	}
}

func TestInProcessClientsKeepTheirRightsOnOtherNodes(t *testing.T) {
	t.Parallel()
	pair := NewAuthority(t).Issue(t, "node")
	for protocol, files := range map[string]settings{"SASL_PLAINTEXT": {}, "SASL_SSL": {"ssl.keystore.location": pair.BothFile}} {
		t.Run(protocol, func(t *testing.T) {
			files["listeners"] = protocol + "://127.0.0.1:0"
			nodes := startCluster(t, 2, func() troupe.Config { return securedConfig(t, files) })
			addUser(t, nodes[0], "ann", "password")
			createTopic(t, nodes[0], "orders", 2) // Each node leads one.
			createACLs(t, nodes[0], allow("ann").AllowHosts("192.0.2.1").Topics("orders").Operations(kadm.OpWrite))
			createACLs(t, nodes[0], allow("ann").Topics("orders").Operations(kadm.OpDescribe).Clusters().Operations(kadm.OpDescribe, kadm.OpIdempotentWrite))
			manual := kgo.RecordPartitioner(kgo.ManualPartitioner())
			for partition := range int32(2) {
				must(t, produce(t, keep(t)(nodes[1].Client(manual)), "orders", partition))
				must(t, produce(t, keep(t)(nodes[1].ClientAs("ann", "192.0.2.1", manual)), "orders", partition))
				wantError(t, produce(t, keep(t)(nodes[1].ClientAs("ann", "192.0.2.2", manual)), "orders", partition), kerr.TopicAuthorizationFailed)
			}
		})
	}
}

func TestUsersACLsAndQuotasSurviveARestart(t *testing.T) {
	t.Parallel()
	config := securedConfig(t, nil)
	node := start(t, config)
	addUser(t, node, "ann", "password")
	createACLs(t, node, allow("ann").Topics("orders").Operations(kadm.OpAll))
	setQuota(t, node, "producer_byte_rate", 1<<20, kadm.ClientQuotaEntity{{Type: "user", Name: new("ann")}, {Type: "client-id"}})
	describe := func() string {
		m := node.Actors().Image()
		return fmt.Sprint(m.Users, m.Administrator, m.ACLs, m.Quotas)
	}
	before := describe()
	must(t, node.Close())
	node = start(t, config)
	wire.Expect(t, "the metadata", describe(), before)
}

func TestACLsAreRefusedWhereTheyWouldDoNothing(t *testing.T) {
	t.Parallel()
	node := start(t, troupe.Config{DataDir: t.TempDir()})
	wantError(t, CreateACLs(bounded(t), owner(t, node), allow("ann").Topics("orders").Operations(kadm.OpRead)), kerr.SecurityDisabled)
}
