package transactions

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

func TestOnlyNewPartitionsAreWritten(t *testing.T) {
	for version := range int16(addV2 + 1) {
		owner := at(7, 3)
		f := newFixture(t, idleRecord(testID, owner))
		f.ok(addRequest(version, testID, owner, orders(2), orders(0), orders(2)))
		f.wrote(ongoing)
		f.ok(addRequest(version, testID, owner, orders(0)))
		f.wrote()
		f.ok(offsetsRequest(testID, owner, "test"))
		f.wrote(ongoing)
		f.ok(offsetsRequest(testID, owner, "test"))
		f.wrote()
		f.ok(endRequest(endV1, testID, owner, true))
		f.marked(owner, true, epochPerSession, partition{Topic: offsetsTopic, Partition: 48}, orders(0), orders(2))
	}
}

func TestOneBadPartitionFailsTheWholeAdd(t *testing.T) {
	owner := at(7, 3)
	f := newFixture(t, idleRecord(testID, owner))
	partitions := []partition{orders(3), orders(4), orders(-1), {Topic: "missing"}, {Topic: stateTopic}, {Topic: offsetsTopic}}
	skipped, unknown, forbidden := kerr.OperationNotAttempted, kerr.UnknownTopicOrPartition, kerr.TopicAuthorizationFailed
	f.refused(addRequest(addV1, testID, owner, partitions...), skipped, unknown, unknown, unknown, forbidden, forbidden)
	f.refused(addRequest(addV2, testID, owner, partitions...), skipped, unknown, unknown, unknown, forbidden, skipped)

	f.step(func(out *coordinator.Effects) {
		f.machine.TopicsChanged(f.now, topicList{{Name: "orders", Partitions: 5}}, out)
	})
	f.ok(addRequest(addV1, testID, owner, orders(4)))
}

func TestAddNeedsTheIDsProducer(t *testing.T) {
	f := newFixture(t, idleRecord(testID, at(7, 3)))
	f.refused(addRequest(addV1, "", at(7, 3), orders(0)), kerr.InvalidRequest)
	f.refused(addRequest(addV1, "other", at(7, 3), orders(0)), kerr.InvalidProducerIDMapping)
	f.refused(addRequest(addV1, testID, at(8, 3), orders(0)), kerr.InvalidProducerIDMapping)
	f.refused(addRequest(addV1, testID, nobody(), orders(0)), kerr.InvalidProducerIDMapping)
	f.refused(addRequest(addV1, testID, at(7, 4), orders(0)), kerr.ProducerFenced)

	twice := addRequest(addV2, testID, at(7, 3), orders(0))
	twice.Transactions = append(twice.Transactions, twice.Transactions[0])
	f.refused(twice, kerr.InvalidRequest, kerr.InvalidRequest)
}

func TestVerifyPassesOnlyPartitionsOfTheOpenTransaction(t *testing.T) {
	owner := at(7, 3)
	f := inTransaction(t, owner)
	f.refused(verifyRequest(testID, owner, orders(0), orders(1)), nil, kerr.TransactionAbortable)

	f.ok(endRequest(endV1, testID, owner, false))
	f.refused(verifyRequest(testID, owner, orders(0)), kerr.ConcurrentTransactions)
	f.land()
	f.refused(verifyRequest(testID, owner, orders(0)), kerr.TransactionAbortable)
}
