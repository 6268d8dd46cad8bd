package security

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/tests/wire"
)

// announce is the start of a frame.
func announce(key kmsg.Key, size int) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, uint32(size)), uint16(key))
}

func openNode(t *testing.T, s settings) (*troupe.Node, *logBook) {
	log := new(logBook)
	return start(t, troupe.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Settings: s, Logger: log.logger()}), log
}

func TestOversizedRequestsAreRefusedUnread(t *testing.T) {
	t.Parallel()
	open, log := openNode(t, nil)
	manyPartitions := &kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Partitions: make([]kmsg.ProduceRequestTopicPartition, 100_000)}}}
	for _, c := range []struct {
		node  *troupe.Node
		bytes []byte
	}{
		{open, announce(kmsg.Produce, 100<<20+1)},
		{open, announce(kmsg.Metadata, 1<<20+1)},
		{open, announce(kmsg.JoinGroup, 2<<20+1)},
		{open, announce(kmsg.Metadata, -1)},
		{open, new(kmsg.RequestFormatter).AppendRequest(nil, manyPartitions, 1)},
		{start(t, securedConfig(t, nil)), announce(kmsg.SASLAuthenticate, 16<<10+1)},
	} {
		conn := wire.Dial(t, c.node.Addr())
		conn.Write(c.bytes)
		conn.ExpectClosed()
	}
	wantText(t, log, "announces 104857601 bytes, and its limit is 104857600")
}

func TestConnectionsPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"max.connections", "max.connections.per.ip"} {
		node, log := openNode(t, settings{limit: "2"})
		first, second := wire.Dial(t, node.Addr()), wire.Dial(t, node.Addr())
		wire.Dial(t, node.Addr()).ExpectClosed()
		wantText(t, log, "as many as "+limit)
		wire.Do(second, wire.Metadata())
		must(t, keep(t)(node.Client()).Ping(bounded(t)))
		first.Close()
		eventually(t, "there is room again", func() bool { return ping(t, node.Addr()) == nil })
	}
}

func TestStalledSendersGiveWay(t *testing.T) {
	t.Parallel()
	node, log := openNode(t, settings{"request.memory.bytes": "10000000"})
	createTopic(t, node, "orders", 1)
	bystander := wire.Dial(t, node.Addr())
	request := wire.Produce(bystander.CreateTopic("other", 1).Partition(0).Write(wire.Values(strings.Repeat("v", 900_000))))
	frame := bystander.Frame(request)
	bystander.Write(frame[:100])
	for range 3 { // Together they use up a share.
		conn := wire.Dial(t, node.Addr())
		conn.Write(append(announce(kmsg.Produce, 990_000), make([]byte, 10_000)...))
	}
	producer := connect(t, node.Addr(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	must(t, producer.ProduceSync(bounded(t), &kgo.Record{Topic: "orders", Value: make([]byte, 900_000)}).FirstErr())
	eventually(t, "a stalled connection is closed", func() bool { return strings.Contains(log.String(), "closed a stalled connection") })

	// A frame that was only announced held nothing, so it may still arrive.
	bystander.Write(frame[100:])
	reply := request.ResponseKind().(*kmsg.ProduceResponse)
	must(t, bystander.Read(reply))
	wire.ExpectCode(t, reply.Topics[0].Partitions[0].ErrorCode, nil)
}

func TestClientsThatDoNotReadGiveWay(t *testing.T) {
	t.Parallel()
	node, log := openNode(t, settings{"request.memory.bytes": "10000000"})
	consumer := wire.Dial(t, node.Addr())
	orders := consumer.CreateTopic("orders", 1).Partition(0)
	consumer.Append(orders, wire.Values(strings.Repeat("v", 900_000)))
	for range 4 {
		deaf := wire.Dial(t, node.Addr())
		for range 50 { // Far more than the sockets' buffers take.
			wire.Send(deaf, wire.Fetch(orders.At(0)))
		}
	}
	eventually(t, "a stalled connection is closed", func() bool { return strings.Contains(log.String(), "closed a stalled connection") })
	wire.Expect(t, "records", len(consumer.Records(orders)), 1)
}
