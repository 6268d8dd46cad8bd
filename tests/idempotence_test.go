package tests

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/tests/wire"
)

// expectDuplicate ends the test unless b gets its old offset and is not stored again.
func (c client) expectDuplicate(p wire.Partition, b wire.Batch, offset int64) {
	c.t.Helper()
	end := c.LogEnd(p)
	wire.Expect(c.t, "offset of a repeated batch", c.Append(p, b), offset)
	wire.Expect(c.t, "log end after a repeated batch", c.LogEnd(p), end)
}

func TestTheLastFiveBatchesMayBeRepeated(t *testing.T) {
	c := connect(t)
	p, producer := c.newPartition(), c.NewProducer()
	c.Append(p, wire.Values("so that offsets and sequences differ"))
	var batches []wire.Batch
	for i := range int32(6) {
		batches = append(batches, wire.Values("a", "b").From(producer, 2*i))
		c.Append(p, batches[i])
	}

	c.expectBatchRefused(p, batches[0], kerr.OutOfOrderSequenceNumber)
	for _, batch := range batches[1:] {
		c.expectDuplicate(p, batch, 1+int64(batch.FirstSequence))
	}
}

func TestOnlyTheNextSequenceIsAccepted(t *testing.T) {
	c := connect(t)
	p, producer := c.newPartition(), c.NewProducer()
	c.Append(p, wire.Values("0", "1").From(producer, 0))

	for _, batch := range []wire.Batch{
		wire.Values("3").From(producer, 3),
		wire.Values("0").From(producer, 0),
		wire.Values("1", "2").From(producer, 1),
		wire.Values("0", "1", "2").From(producer, 0),
	} {
		c.expectBatchRefused(p, batch, kerr.OutOfOrderSequenceNumber)
	}
	c.Append(p, wire.Values("2").From(producer, 2))
	c.expectValues(p, "0", "1", "2")
}

func TestSequencesAreKeptPerProducerAndPartition(t *testing.T) {
	c := connect(t)
	topic, producers := c.newTopic(2), []wire.Producer{c.NewProducer(), c.NewProducer()}
	for index := range int32(2) {
		for i, producer := range producers {
			wire.Expect(t, "offset", c.Append(topic.Partition(index), wire.Values("a").From(producer, 0)), int64(i))
		}
	}
}

func TestARefusedBatchUsesUpNoSequence(t *testing.T) {
	c := connect(t)
	p, producer := c.newPartition("max.message.bytes=500"), c.NewProducer()
	c.Append(p, wire.Values("0").From(producer, 0))

	c.expectBatchRefused(p, batchOfSize(1000).From(producer, 1), kerr.MessageTooLarge)
	c.expectBatchRefused(p, wire.Values("2").From(producer, 2), kerr.OutOfOrderSequenceNumber)
	c.Append(p, wire.Values("1").From(producer, 1))
	c.expectValues(p, "0", "1")
}

func TestARepeatOfAnUnansweredBatchIsAnsweredOnlyOnceItIsCommitted(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	batch := wire.Values("once").From(c.NewProducer(), 0)

	original := wire.Send(dial(t, sharedNode).Conn, wire.Produce(p.Write(batch)))
	wire.Expect(t, "offset of the repeat", c.Append(p, batch), 0)
	c.expectValues(p, "once")
	wire.Expect(t, "offset of the original", byIndex(original.Reply())[0].BaseOffset, 0)
}

func TestSequencesWrapAround(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.Append(p, wire.Values("lets a new producer start at any sequence"))

	within := c.NewProducer()
	c.Append(p, wire.Values("a").From(within, wire.LastSequence-2))
	crossing := wire.Values("b", "c", "d", "e").From(within, wire.LastSequence-1)
	c.expectDuplicate(p, crossing, c.Append(p, crossing))
	c.expectBatchRefused(p, wire.Values("f").From(within, 3), kerr.OutOfOrderSequenceNumber)
	c.Append(p, wire.Values("f").From(within, 2))

	between := c.NewProducer()
	c.Append(p, wire.Values("a").From(between, wire.LastSequence))
	c.Append(p, wire.Values("b").From(between, 0))
}

func TestAHigherEpochStartsAfreshAndFencesLowerOnes(t *testing.T) {
	c := connect(t)
	p, producer := c.newPartition(), c.NewProducer()
	first := wire.Values("old").From(producer, 0)
	c.Append(p, first)

	c.Append(p, wire.Values("new").From(producer.Bumped(1), 0))
	c.expectBatchRefused(p, wire.Values("x").From(producer.Bumped(2), 1), kerr.OutOfOrderSequenceNumber)
	c.expectBatchRefused(p, wire.Values("x").From(producer, 1), kerr.InvalidProducerEpoch)
	c.expectBatchRefused(p, first, kerr.InvalidProducerEpoch)
	c.expectValues(p, "old", "new")
}

func TestASecondBatchCannotOvertakeTheFirstIntoANewPartition(t *testing.T) {
	skipOnKafka(t, "lets it, and then refuses the first for ever")
	c := connect(t)
	p, producer := c.newPartition(), c.NewProducer()
	first, second := wire.Values("first").From(producer, 0), wire.Values("second").From(producer, 1)

	c.expectBatchRefused(p, second, kerr.OutOfOrderSequenceNumber)
	c.Append(p, first)
	c.Append(p, second)
	c.expectValues(p, "first", "second")
}

func TestAnUnknownProducerMayStartAnywhereInAUsedPartition(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.Append(p, wire.Values("a"))
	c.DeleteBefore(p.At(1))

	wire.Expect(t, "offset", c.Append(p, wire.Values("b").From(c.NewProducer(), 17)), 1)
}

func TestProducerStateOutlivesItsRecords(t *testing.T) {
	c := connect(t)
	deleted, expired, producer := c.newPartition(), c.newPartition("retention.ms=1"), c.NewProducer()
	batch := wire.Values("a").From(producer, 0)
	c.DeleteBefore(deleted.At(c.Append(deleted, batch) + 1))
	c.awaitLogStart(expired, c.Append(expired, batch)+1)

	for _, p := range []wire.Partition{deleted, expired} {
		c.expectDuplicate(p, batch, 0)
		c.expectBatchRefused(p, wire.Values("gap").From(producer, 5), kerr.OutOfOrderSequenceNumber)
	}
}

func TestAnExpiredProducerCarriesOn(t *testing.T) {
	const expiry = 2 * time.Second
	c := newNode(t, map[string]string{"producer.id.expiration.ms": fmt.Sprint(expiry.Milliseconds())}).start()
	p, producer, canary := c.newPartition(), c.NewProducer(), c.NewProducer()
	c.Append(p, wire.Values("before").From(producer, 0))
	c.Append(p, wire.Values("canary").From(canary, 0))

	// A gap is accepted only from a forgotten producer, and the canary is the younger.
	wire.Await(t, "producers to expire", func() bool {
		return c.ProduceOne(p.Write(wire.Values("gap").From(canary, 9))).ErrorCode == 0
	})

	next := wire.Values("after").From(producer, 1)
	c.expectDuplicate(p, next, c.Append(p, next))
	c.expectValues(p, "before", "canary", "gap", "after")
}

func TestAskingAgainGivesANewProducerID(t *testing.T) {
	c := connect(t)
	old := c.NewProducer()
	req := wire.InitProducerID()
	req.ProducerID, req.ProducerEpoch = old.ID, old.Epoch

	reply := wire.Do(c.Conn, req)
	wire.ExpectCode(t, reply.ErrorCode, nil)
	wire.Expect(t, "epochs", []int16{old.Epoch, reply.ProducerEpoch}, []int16{0, 0})
	if reply.ProducerID == old.ID {
		t.Fatalf("producer id %d was issued twice", old.ID)
	}
}
