package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/testbed"
)

func TestALoneNodeWithDataGrowsIntoACluster(t *testing.T) {
	r := prepare(t, 3, map[string]string{"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3"})
	first := r.Node(1)
	joinFlags := first.Flags
	first.Flags = nil
	r.start(first)
	r.createTopic("events", 3, -1)
	r.createTopic("single", 1, 1)
	s := r.startStream("events", 3)
	admin := kadm.NewClient(r.client())
	var offsets kadm.Offsets
	offsets.AddOffset("events", 0, 1, -1)
	r.must(admin.CommitAllOffsets(r.context(), "readers", offsets))
	_, _, err := r.client(kgo.TransactionalID("writer")).ProducerID(r.context())
	r.must(err)

	r.stop(first)
	first.Flags = joinFlags
	r.start(first, r.Node(2))
	r.start(r.Node(3))
	for _, topic := range []string{"events", "__consumer_offsets", "__transaction_state"} {
		r.awaitInSync(topic, 3)
	}
	r.awaitPartitions("single", "left with the factor that was chosen", func(p partition) bool { return len(p.Replicas) == 1 })

	r.awaitVoters()
	r.must(s.producer.UpdateSeedBrokers(r.Addrs()...)) // It may not have heard of the new nodes yet.
	r.must(first.Kill())
	s.verify(2)
	fetched, err := kadm.NewClient(r.client()).FetchOffsets(r.context(), "readers")
	r.must(err)
	if offset, _ := fetched.Lookup("events", 0); offset.At != 1 {
		t.Errorf("without the first node, the group's offset is %+v, not 1", offset)
	}
}

func TestAPairSaysThatFailoverNeedsThree(t *testing.T) {
	r := start(t, 2, nil)
	r.awaitLog(r.Node(1), "failover needs three")
}

func TestAWipedVoterVotesAgain(t *testing.T) {
	r := start(t, 3, nil)
	r.createTopic("events", 3, 3)
	s := r.startStream("events", 3)
	voters := r.awaitVoters()
	r.must(voters[0].Wipe(r.context()))
	r.start(voters[0])
	r.awaitInSync("events", 3)
	r.awaitVoters()
	r.must(voters[1].Kill()) // The majority now needs the wiped one.
	s.verify(2)
}

func TestAVoterGoneForGoodIsReplaced(t *testing.T) {
	r := start(t, 4, map[string]string{"controller.voter.replace.ms": "1500"})
	r.createTopic("events", 1, 4)
	s := r.startStream("events", 1)
	gone := r.awaitVoters()[1]
	r.must(gone.Kill())
	r.awaitInSync("events", 3)
	r.must(r.awaitVoters(gone)[0].Kill()) // The majority now needs the new voter.
	s.verify(2)
}

// outsider starts three nodes of four. The last is left to the test.
func outsider(t *testing.T) (*rig, *testbed.Node) {
	t.Helper()
	r := prepare(t, 4, nil)
	for _, n := range r.Nodes {
		n.Flags = append(n.Flags, "--bootstrap-expect", "3")
	}
	r.start(r.Nodes[:3]...)
	r.awaitVoters()
	return r, r.Node(4)
}

func (r *rig) checkBrokers(want []*testbed.Node) {
	r.t.Helper()
	r.await("the list of brokers", func(ctx context.Context) error {
		metadata, err := kadm.NewClient(r.client(kgo.SeedBrokers(want[0].Addr))).BrokerMetadata(ctx)
		same := slices.EqualFunc(metadata.Brokers, want, func(b kadm.BrokerDetail, n *testbed.Node) bool {
			return b.NodeID == n.ID && net.JoinHostPort(b.Host, fmt.Sprint(b.Port)) == n.Addr
		})
		return errors.Join(err, unless(same, "it is %+v", metadata.Brokers))
	})
}

func TestAWrongSecretCannotJoin(t *testing.T) {
	r, stranger := outsider(t)
	secret := filepath.Join(t.TempDir(), "secret")
	r.must(os.WriteFile(secret, []byte("the secret of another cluster"), 0o600))
	stranger.Flags = append(stranger.Flags, "--cluster-secret-file", secret)
	r.must(stranger.Start())
	r.awaitLog(stranger, "different cluster secrets")
	r.awaitLog(stranger, "nodes_seen=1")
	r.checkBrokers(r.Nodes[:3])
}

func TestADuplicateNodeIDDoesNoHarm(t *testing.T) {
	for name, original := range map[string]int{"of the controller": 0, "of another voter": 1} {
		t.Run(name, func(t *testing.T) {
			r, twin := outsider(t)
			twin.ID = r.awaitVoters()[original].ID
			r.Nodes = r.Nodes[:3]
			t.Cleanup(func() { r.must(twin.Kill()) })
			r.createTopic("events", 3, 3)
			s := r.startStream("events", 3)
			r.must(twin.Start())
			r.awaitLog(twin, "another running node has this node's id")
			s.verify(3)
			r.checkBrokers(r.Nodes)
		})
	}
}
