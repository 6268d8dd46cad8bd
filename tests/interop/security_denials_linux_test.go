package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/security"
	"github.com/troupe-broker/troupe/tests/wire"
)

// grant allows an operation on every resource of some kinds. Clients are told apart
// by their loopback addresses, so that Kafka needs no second listener.
type grant struct {
	host      string
	operation kmsg.ACLOperation
	kinds     []kmsg.ACLResourceType
}

func grants() []grant {
	all := []kmsg.ACLResourceType{kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeTransactionalId, kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeCluster}
	return []grant{
		{"127.0.0.1", kmsg.ACLOperationAll, all},
		{"127.0.0.2", kmsg.ACLOperationAll, nil},
		{"127.0.0.3", kmsg.ACLOperationDescribe, all},
		{"127.0.0.4", kmsg.ACLOperationAll, all[:2]},
		{"127.0.0.5", kmsg.ACLOperationRead, all},
		{"127.0.0.6", kmsg.ACLOperationWrite, all},
	}
}

// guard sets a broker's scene, and returns what to probe.
func guard(t *testing.T, address string) security.Target {
	conn := wire.Dial(t, address)
	create := &kmsg.CreateACLsRequest{Version: 3}
	for _, g := range grants() {
		for _, kind := range g.kinds {
			acl := kmsg.CreateACLsRequestCreation{
				ResourceType: kind, ResourceName: "*", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
				Principal: "User:ANONYMOUS", Host: g.host, Operation: g.operation, PermissionType: kmsg.ACLPermissionTypeAllow,
			}
			if kind == kmsg.ACLResourceTypeCluster {
				acl.ResourceName = "kafka-cluster"
			}
			create.Creations = append(create.Creations, acl)
		}
	}
	wire.ExpectCode(t, wire.Do(conn, create).Results[0].ErrorCode, nil)
	topic := conn.CreateTopic("orders", 1)
	target := security.Target{Topic: topic.Name, TopicID: topic.ID, Group: "billing", Transaction: "till"}
	wire.Await(t, "the coordinators to load", func() bool {
		wire.Do(conn, &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: target.Group})
		wire.Do(conn, &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: target.Transaction, CoordinatorType: 1})
		commit := &kmsg.OffsetCommitRequest{Version: 8, Group: target.Group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: topic.Name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{LeaderEpoch: -1}},
		}}}
		begin := &kmsg.InitProducerIDRequest{TransactionalID: &target.Transaction, TransactionTimeoutMillis: 60_000}
		return wire.Do(conn, commit).Topics[0].Partitions[0].ErrorCode == 0 && wire.Do(conn, begin).ErrorCode == 0
	})
	return target
}

// Wherever either broker denies a request, the two replies must be the same.
func TestSameDenialsAsKafka(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	settings := map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found": "true",
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
	}
	bed, err := testbed.Open(t.TempDir())
	wire.Check(t, err)
	defer func() { wire.Check(t, bed.Close()) }()
	kafka, err := bed.Start(ctx, testbed.Config{Broker: testbed.Kafka, Settings: settings})
	wire.Check(t, err)
	node, err := troupe.Start(ctx, troupe.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Settings: settings})
	wire.Check(t, err)
	defer func() { wire.Check(t, node.Close()) }()

	addresses := []string{kafka.Nodes[0].Addr, node.Addr()}
	targets := []security.Target{guard(t, addresses[0]), guard(t, addresses[1])}
	offered, compared := security.Offered(wire.Dial(t, node.Addr())), 0
	for _, g := range grants()[1:] {
		conns := []*wire.Conn{wire.DialFrom(t, g.host, addresses[0]), wire.DialFrom(t, g.host, addresses[1])}
		for i, probe := range security.Probes(targets[0]) {
			for _, version := range offered[probe.Key()] {
				var transcripts []transcript
				var denied []bool
				for side, conn := range conns {
					reply, r := security.Ask(t, conn, version, security.Probes(targets[side])[i]), newRecorder(t, "")
					if metadata, ok := reply.(*kmsg.MetadataResponse); ok {
						metadata.Brokers = nil // Kafka names its host as the system does.
					}
					r.nameTopicID(targets[side].TopicID, "orders")
					r.record(fmt.Sprintf("%s v%d", kmsg.NameForKey(probe.Key()), version), reply)
					transcripts, denied = append(transcripts, r.transcript), append(denied, security.IsDenied(reply))
				}
				if !slices.Contains(denied, true) {
					continue
				}
				compared++
				if diff := transcripts[0].diff(transcripts[1]); diff != "" {
					t.Errorf("from %s:\n%s", g.host, diff)
				}
			}
		}
	}
	t.Logf("compared %d denials", compared)
}
