package tests

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// expectRefused ends the test unless req's one write fails and leaves p as it was.
func (c client) expectRefused(p wire.Partition, req *kmsg.ProduceRequest, want *kerr.Error) {
	c.t.Helper()
	end := c.LogEnd(p)
	reply := wire.Do(c.Conn, req).Topics[0].Partitions[0]
	wire.ExpectCode(c.t, reply.ErrorCode, want)
	wire.Expect(c.t, "offset of a refused batch", reply.BaseOffset, -1)
	wire.Expect(c.t, "log end after a refusal", c.LogEnd(p), end)
}

func (c client) expectBatchRefused(p wire.Partition, b wire.Batch, want *kerr.Error) {
	c.t.Helper()
	c.expectRefused(p, wire.Produce(p.Write(b)), want)
}

// byIndex returns a one-topic reply's partitions, which come in no set order.
func byIndex(reply *kmsg.ProduceResponse) map[int32]kmsg.ProduceResponseTopicPartition {
	partitions := make(map[int32]kmsg.ProduceResponseTopicPartition)
	for _, p := range reply.Topics[0].Partitions {
		partitions[p.Partition] = p
	}
	return partitions
}

func TestNullAndEmptyStayDistinct(t *testing.T) {
	c := connect(t)
	now := time.Now().UnixMilli()
	want := []wire.Record{
		{Offset: 0, Timestamp: now},
		{Offset: 1, Timestamp: now, Key: []byte{}, Value: []byte{}},
		{Offset: 2, Timestamp: now, Key: []byte("k"), Headers: []kmsg.Header{
			{Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "twice", Value: []byte("1")}, {Key: "twice", Value: []byte("2")},
		}},
	}
	// Recompression makes the broker write the records out anew.
	for _, compression := range []string{"producer", "gzip"} {
		p := c.newPartition("compression.type=" + compression)
		c.Append(p, wire.NewBatch(want...))
		wire.Expect(t, "records under "+compression, c.Records(p), want)
	}
}

func TestOnlyTheOffsetAndLeaderEpochAreStamped(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.Append(p, wire.Values("a", "b", "c"))
	sent := wire.Values("d", "e").Edited(func(b *wire.Batch) { b.PartitionLeaderEpoch = 42 })
	c.Append(p, sent)

	want := sent.Edited(func(b *wire.Batch) { b.FirstOffset, b.PartitionLeaderEpoch = 3, c.leaderEpoch(p) })
	wire.Expect(t, "stored bytes", c.FetchOne(p.At(3)).RecordBatches, want.Bytes())
}

func TestADefectiveBatchIsRefused(t *testing.T) {
	p := connect(t).newPartition()
	for _, defect := range wire.Defects() {
		t.Run(defect.Name, func(t *testing.T) {
			want := defect.Error
			if want == kerr.UnknownServerError && broker == testbed.Troupe {
				want = kerr.InvalidRecord // The fault is the client's, and Troupe says so.
			}
			dial(t, sharedNode).expectRefused(p, wire.Produce(wire.Write{Partition: p, Records: defect.Records}), want)
		})
	}
}

func TestACorruptBatchFailsOnlyItsPartition(t *testing.T) {
	c := connect(t)
	topic, batch := c.newTopic(2), wire.Values("fine")
	bad, good := topic.Partition(0), topic.Partition(1)

	replies := byIndex(wire.Do(c.Conn, wire.Produce(wire.Write{Partition: bad, Records: batch.Corrupted()}, good.Write(batch))))
	wire.ExpectCode(t, replies[bad.Index].ErrorCode, kerr.CorruptMessage)
	c.expectValues(bad)
	c.expectValues(good, "fine")
}

func TestClientsCannotWriteToInternalTopics(t *testing.T) {
	c := connect(t)
	const name = "__consumer_offsets"
	lookup := wire.Metadata(name)
	lookup.AllowAutoTopicCreation = true
	described := c.awaitTopic(lookup)
	wire.Expect(t, "internal", described.IsInternal, true)
	p := wire.Topic{Name: name, ID: described.TopicID}.Partition(0)
	c.AwaitLeader(p)

	c.expectBatchRefused(p, wire.Values("forged"), kerr.InvalidTopicException)
}

func TestACompactedTopicRefusesAKeylessRecordAmidGoodOnes(t *testing.T) {
	c := connect(t)
	p := c.newPartition("cleanup.policy=compact")
	keyless := wire.Record{Timestamp: time.Now().UnixMilli(), Value: []byte("v")}
	keyed := keyless
	keyed.Key = []byte{}

	for _, codec := range wire.Codecs() {
		batch := wire.NewBatch(keyed, keyless, keyed).Compressed(codec)
		c.expectBatchRefused(p, batch, kerr.InvalidRecord)
		culprits := c.ProduceOne(p.Write(batch)).ErrorRecords
		wire.Expect(t, "records at fault", len(culprits), 1)
		wire.Expect(t, "record at fault", culprits[0].RelativeOffset, 1)
	}
	wire.Expect(t, "offset of a batch with keys", c.Append(p, wire.NewBatch(keyed)), 0)
}

func TestIrregularInnerOffsetsNeverReachTheLog(t *testing.T) {
	skipOnKafka(t, "stores them in a plain batch, and fails to renumber a compressed one")
	c := connect(t)
	p := c.newPartition(keepForever)
	irregular := wire.Timestamps(1000).Append(wire.Record{Offset: 5, Timestamp: 2000})

	c.expectBatchRefused(p, irregular, kerr.InvalidRecord)
	c.Append(p, irregular.Compressed(wire.Gzip))
	wire.Expect(t, "renumbered offset", c.Records(p)[1].Offset, 1)
	wire.Expect(t, "log end", c.LogEnd(p), 2)
}

func TestTheProducersCompressionIsKept(t *testing.T) {
	c := connect(t)
	plain := wire.Values(strings.Repeat("squeeze ", 100), "me")
	batches := []wire.Batch{plain.XerialSnappy()}
	for _, codec := range wire.Codecs() {
		batches = append(batches, plain.Compressed(codec))
	}
	p := c.newPartition()
	for i, sent := range batches {
		c.Append(p, sent)
		stored := c.Batches(p)[i]
		wire.Expect(t, "codec", stored.Codec(), sent.Codec())
		wire.Expect(t, "payload", stored.Records, sent.Records)
	}
}

func TestATopicsCompressionReplacesTheProducers(t *testing.T) {
	c := connect(t)
	producer := c.NewProducer().Bumped(3)
	for _, target := range wire.Codecs() {
		p := c.newPartition("compression.type=" + strings.Replace(target.String(), "none", "uncompressed", 1))
		for i, source := range wire.Codecs() {
			sequence := int32(2 * i)
			c.Append(p, wire.Values("a", "b").Compressed(source).From(producer, sequence))

			stored, what := c.Batches(p)[i], fmt.Sprintf("%s to %s: ", source, target)
			wire.Expect(t, what+"codec", stored.Codec(), target)
			wire.Expect(t, what+"producer", wire.Producer{ID: stored.ProducerID, Epoch: stored.ProducerEpoch}, producer)
			wire.Expect(t, what+"sequence", stored.FirstSequence, sequence)
			wire.Expect(t, what+"values", valuesOf(wire.DecodeRecords(t, stored)), []string{"a", "b"})
		}
	}
}

func TestZstdNeedsProduceV7(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	req := wire.Produce(p.Write(wire.Values("a").Compressed(wire.Zstd)))

	c.expectRefused(p, wire.At(6, req), kerr.UnsupportedCompressionType)
	wire.ExpectCode(t, byIndex(wire.Do(c.Conn, wire.At(7, req)))[0].ErrorCode, nil)
}

func TestZstdIsServedEvenToFetchesThatPredateIt(t *testing.T) {
	c := connect(t)
	p := c.newPartition("compression.type=zstd")
	c.Append(p, wire.Values("a"))

	wire.Expect(t, "fetched", fetchedValues(t, wire.Do(c.Conn, wire.At(9, wire.Fetch(p.At(0)))))[0], []string{"a"})
}

// batchOfSize returns a batch of one record that encodes to exactly size bytes.
func batchOfSize(size int) wire.Batch {
	// The overhead includes varints, so it depends on the value's length.
	for length := size - len(wire.Values("").Bytes()); ; length-- {
		if b := wire.Values(strings.Repeat("x", length)); len(b.Bytes()) <= size {
			return b
		}
	}
}

func TestTheSizeLimitCoversTheWholeBatch(t *testing.T) {
	c := connect(t)
	const defaultLimit = 1_048_588
	for limit, p := range map[int]wire.Partition{
		1000:         c.newPartition("max.message.bytes=1000"),
		1 << 21:      c.newPartition("max.message.bytes=2097152"),
		defaultLimit: c.newPartition(),
	} {
		largest := batchOfSize(limit)
		c.expectBatchRefused(p, batchOfSize(limit+1), kerr.MessageTooLarge)
		c.Append(p, largest)
		wire.Expect(t, "size fetched", len(c.FetchOne(p.At(0)).RecordBatches), limit)
	}
}

func TestTheSizeLimitAppliesAsSentAndAgainAsStored(t *testing.T) {
	c := connect(t)
	const limit = "max.message.bytes=1000"
	compressible := wire.Values(strings.Repeat(rand.Text(), 200))

	c.Append(c.newPartition(limit), compressible.Compressed(wire.Gzip))
	c.expectBatchRefused(c.newPartition(limit, "compression.type=gzip"), compressible, kerr.MessageTooLarge)
	c.expectBatchRefused(c.newPartition(limit, "compression.type=uncompressed"), compressible.Compressed(wire.Gzip), kerr.MessageTooLarge)
}

func TestProduceAnswersForPartitionsThatDoNotExist(t *testing.T) {
	c := connect(t)
	topic, batch := c.newTopic(1), wire.Values("a")
	for _, test := range []struct {
		version   int16
		partition wire.Partition
		want      *kerr.Error
	}{
		{12, topic.Partition(1), kerr.UnknownTopicOrPartition},
		{13, topic.Partition(-1), kerr.UnknownTopicOrPartition},
		{12, wire.NoSuchTopic().Partition(0), kerr.UnknownTopicOrPartition},
		{13, wire.NoSuchTopic().Partition(0), kerr.UnknownTopicID},
	} {
		reply := byIndex(wire.Do(c.Conn, wire.At(test.version, wire.Produce(test.partition.Write(batch)))))[test.partition.Index]
		wire.ExpectCode(t, reply.ErrorCode, test.want)
		wire.Expect(t, "offset, time and log start", []int64{reply.BaseOffset, reply.LogAppendTime, reply.LogStartOffset}, []int64{-1, -1, -1})
	}
}
