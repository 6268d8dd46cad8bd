package tests

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/tests/wire"
)

// A restartCheck sets something up on a node, and returns the partition it used
// and what to check after the node has restarted.
type restartCheck func(before client) (wire.Partition, func(after client))

func TestStateAfterACleanStop(t *testing.T) { testRestart(t, ownNode.stop) }

func TestStateAfterAKill(t *testing.T) { testRestart(t, ownNode.kill) }

// testRestart lets all the checks share one restart.
func testRestart(t *testing.T, end func(ownNode)) {
	node := newNode(t, nil)
	before := node.start()
	var partitions []wire.Partition
	checks := make(map[string]func(client))
	for name, setUp := range map[string]restartCheck{
		"records and their times are unchanged": recordsAreUnchanged,
		"topic configs still apply":             configsStillApply,
		"a deleted topic stays deleted":         deletedTopicStaysDeleted,
		"an emptied log keeps its end":          emptiedLogKeepsItsEnd,
		"repeated batches are recognised":       repeatsAreRecognised,
		"producer ids are not issued again":     producerIDsAreNotReissued,
		"the leader epoch rises":                leaderEpochRises,
		"fetch sessions are forgotten":          sessionsAreForgotten,
	} {
		p, check := setUp(before)
		partitions, checks[name] = append(partitions, p), check
	}

	end(node)
	node.start(partitions...)
	for name, check := range checks {
		t.Run(name, func(t *testing.T) { check(dial(t, node.Node)) })
	}
}

func recordsAreUnchanged(before client) (wire.Partition, func(client)) {
	p := before.newPartition("message.timestamp.type=LogAppendTime")
	for _, codec := range wire.Codecs() {
		before.Append(p, wire.Values("a", "b").Compressed(codec))
	}
	batches, newest := before.Batches(p), before.lookUp(p, wire.MaxTimestampOffset)
	return p, func(c client) {
		wire.Expect(c.t, "batches", c.Batches(p), batches)
		wire.Expect(c.t, "lookup", c.lookUp(p, newest.Timestamp), newest)
	}
}

func configsStillApply(before client) (wire.Partition, func(client)) {
	p := before.newPartition("max.message.bytes=500")
	return p, func(c client) { c.expectBatchRefused(p, batchOfSize(1000), kerr.MessageTooLarge) }
}

func deletedTopicStaysDeleted(before client) (wire.Partition, func(client)) {
	old := before.newPartition()
	before.Append(old, wire.Values("deleted", "too"))
	before.deleteTopic(old.Topic)
	p := before.CreateTopic(old.Topic.Name, 1).Partition(0)
	before.Append(p, wire.Values("successor"))
	return p, func(c client) { c.expectValues(p, "successor") }
}

func emptiedLogKeepsItsEnd(before client) (wire.Partition, func(client)) {
	p := before.newPartition()
	before.Append(p, wire.Timestamps(1000, 2000))
	before.awaitLogStart(p, 2)
	return p, func(c client) {
		wire.Expect(c.t, "next offset", c.Append(p, wire.Values("next")), 2)
		c.awaitLogStart(p, 2)
	}
}

func repeatsAreRecognised(before client) (wire.Partition, func(client)) {
	p, producer := before.newPartition(), before.NewProducer()
	var batches []wire.Batch
	for sequence := range int32(5) {
		batches = append(batches, wire.Values("a").From(producer, sequence))
		before.Append(p, batches[sequence])
	}
	return p, func(c client) {
		c.expectDuplicate(p, batches[4], 4)
		c.expectBatchRefused(p, wire.Values("gap").From(producer, 6), kerr.OutOfOrderSequenceNumber)
		wire.Expect(c.t, "next offset", c.Append(p, wire.Values("next").From(producer, 5)), 5)
	}
}

func producerIDsAreNotReissued(before client) (wire.Partition, func(client)) {
	p, issued := before.newPartition(), make(map[wire.Producer]bool)
	issue := func(c client) {
		for range 20 {
			producer := c.NewProducer()
			wire.Expect(c.t, "issued before", issued[producer], false)
			issued[producer] = true
		}
	}
	issue(before)
	return p, issue
}

func leaderEpochRises(before client) (wire.Partition, func(client)) {
	p := before.newPartition()
	before.Append(p, wire.Values("a", "b"))
	old := before.leaderEpoch(p)
	return p, func(c client) {
		c.Append(p, wire.Values("c"))
		c.expectEpochCheck(p, old, kerr.FencedLeaderEpoch)
		wire.Expect(c.t, "end of the old epoch", c.epochEnd(p.At(int64(old))), 2)
		wire.Expect(c.t, "epoch of the new batch", c.Batches(p)[1].PartitionLeaderEpoch, c.leaderEpoch(p))
	}
}

func sessionsAreForgotten(before client) (wire.Partition, func(client)) {
	p := before.newPartition()
	next := before.openSession(p.At(0)).next()
	return p, func(c client) { wire.ExpectCode(c.t, wire.Do(c.Conn, next).ErrorCode, kerr.FetchSessionIDNotFound) }
}
