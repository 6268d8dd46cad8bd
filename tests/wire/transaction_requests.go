package wire

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Transactor is a transactional producer. Its requests start out in the second
// transaction protocol, but for those that only the first has.
type Transactor struct {
	Name string
	Producer
}

// NewInstance returns the identity of a producer that has just started.
func NewInstance(name string) Transactor { return Transactor{name, Producer{ID: -1, Epoch: -1}} }

// As returns the transactor under another producer id or epoch.
func (tx Transactor) As(p Producer) Transactor { return Transactor{tx.Name, p} }

// Init returns a request for a new epoch.
func (tx Transactor) Init() *kmsg.InitProducerIDRequest {
	return Latest(&kmsg.InitProducerIDRequest{
		TransactionalID: &tx.Name, TransactionTimeoutMillis: longSessionMillis, ProducerID: tx.ID, ProducerEpoch: tx.Epoch,
	})
}

// AddPartitions returns a request in a producer's newest version. At a later one
// it is a broker's request to add the same.
func (tx Transactor) AddPartitions(partitions ...Partition) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: tx.Name, ProducerID: tx.ID, ProducerEpoch: tx.Epoch,
		Topics: byTopic(partitions, Partition.index, func(t Topic, indexes []int32) kmsg.AddPartitionsToTxnRequestTopic {
			return kmsg.AddPartitionsToTxnRequestTopic{Topic: t.Name, Partitions: indexes}
		}),
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: tx.Name, ProducerID: tx.ID, ProducerEpoch: tx.Epoch,
			Topics: byTopic(partitions, Partition.index, func(t Topic, indexes []int32) kmsg.AddPartitionsToTxnRequestTransactionTopic {
				return kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: t.Name, Partitions: indexes}
			}),
		}},
	}
}

// AddOffsets returns a request to add the partition that holds a group's offsets.
func (tx Transactor) AddOffsets(group string) *kmsg.AddOffsetsToTxnRequest {
	return Latest(&kmsg.AddOffsetsToTxnRequest{TransactionalID: tx.Name, ProducerID: tx.ID, ProducerEpoch: tx.Epoch, Group: group})
}

// Produce returns a request to write the values to p in the transaction.
func (tx Transactor) Produce(p Partition, sequence int32, values ...string) *kmsg.ProduceRequest {
	b := Values(values...).From(tx.Producer, sequence)
	b.Attributes |= TransactionalBit
	req := Produce(p.Write(b))
	req.TransactionID = &tx.Name
	return req
}

// Commit returns a request to commit a member's offsets in the transaction.
func (tx Transactor) Commit(m Member, offsets ...Position) *kmsg.TxnOffsetCommitRequest {
	return Latest(&kmsg.TxnOffsetCommitRequest{
		TransactionalID: tx.Name, ProducerID: tx.ID, ProducerEpoch: tx.Epoch,
		Group: m.Group, MemberID: m.ID, InstanceID: m.Instance, Generation: m.Generation,
		Topics: byTopic(offsets,
			func(offset Position) kmsg.TxnOffsetCommitRequestTopicPartition {
				return kmsg.TxnOffsetCommitRequestTopicPartition{Partition: offset.Index, Offset: offset.Value, LeaderEpoch: -1}
			},
			func(t Topic, partitions []kmsg.TxnOffsetCommitRequestTopicPartition) kmsg.TxnOffsetCommitRequestTopic {
				return kmsg.TxnOffsetCommitRequestTopic{Topic: t.Name, TopicID: t.ID, Partitions: partitions}
			}),
	})
}

// An Outcome is how a transaction ends.
type Outcome bool

// The outcomes.
const (
	Commit Outcome = true
	Abort  Outcome = false
)

// End returns a request to end the transaction.
func (tx Transactor) End(outcome Outcome) *kmsg.EndTxnRequest {
	return Latest(&kmsg.EndTxnRequest{TransactionalID: tx.Name, ProducerID: tx.ID, ProducerEpoch: tx.Epoch, Commit: bool(outcome)})
}

// DescribeTransactions returns a request to describe transactional ids.
func DescribeTransactions(names ...string) *kmsg.DescribeTransactionsRequest {
	return Latest(&kmsg.DescribeTransactionsRequest{TransactionalIDs: names})
}

// DescribeProducers returns a request for the producers that partitions know.
func DescribeProducers(partitions ...Partition) *kmsg.DescribeProducersRequest {
	return Latest(&kmsg.DescribeProducersRequest{
		Topics: byTopic(partitions, Partition.index, func(t Topic, indexes []int32) kmsg.DescribeProducersRequestTopic {
			return kmsg.DescribeProducersRequestTopic{Topic: t.Name, Partitions: indexes}
		}),
	})
}

// AbortByHand returns an operator's request to write abort markers.
func AbortByHand(p Producer, coordinatorEpoch int32, partitions ...Partition) *kmsg.WriteTxnMarkersRequest {
	return Latest(&kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.ID, ProducerEpoch: p.Epoch, CoordinatorEpoch: coordinatorEpoch,
		Topics: byTopic(partitions, Partition.index, func(t Topic, indexes []int32) kmsg.WriteTxnMarkersRequestMarkerTopic {
			return kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: t.Name, Partitions: indexes}
		}),
	}}})
}

// FetchCommitted is Fetch for a read_committed consumer.
func FetchCommitted(offsets ...Position) *kmsg.FetchRequest {
	req := Fetch(offsets...)
	req.IsolationLevel = 1
	return req
}

// NewTransactor starts an instance of a transactional id, which fences any other.
func (c *Conn) NewTransactor(name string) Transactor {
	c.t.Helper()
	var reply *kmsg.InitProducerIDResponse
	Await(c.t, "an epoch for "+name, func() bool {
		Do(c, FindCoordinator(TransactionCoordinator, name))
		reply = Do(c, NewInstance(name).Init())
		return !kerr.IsRetriable(kerr.ErrorForCode(reply.ErrorCode)) && reply.ErrorCode != kerr.ConcurrentTransactions.Code
	})
	ExpectCode(c.t, reply.ErrorCode, nil)
	return Transactor{name, Producer{reply.ProducerID, reply.ProducerEpoch}}
}

// AppendIn writes values in the transaction, and they must be accepted.
func (c *Conn) AppendIn(tx Transactor, p Partition, sequence int32, values ...string) {
	c.t.Helper()
	ExpectCode(c.t, Do(c, tx.Produce(p, sequence, values...)).Topics[0].Partitions[0].ErrorCode, nil)
}

// End ends the transaction, waits for its markers, and returns the producer's next epoch.
func (c *Conn) End(tx Transactor, outcome Outcome) Transactor {
	c.t.Helper()
	reply := Do(c, tx.End(outcome))
	ExpectCode(c.t, reply.ErrorCode, nil)
	c.AwaitMarkers(tx.Name)
	return tx.As(Producer{reply.ProducerID, reply.ProducerEpoch})
}

// AwaitMarkers waits until a transactional id has no markers on their way.
func (c *Conn) AwaitMarkers(name string) {
	c.t.Helper()
	Await(c.t, "the markers of "+name, func() bool {
		return !strings.HasPrefix(Do(c, DescribeTransactions(name)).TransactionStates[0].State, "Prepare")
	})
}
