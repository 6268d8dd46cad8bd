package transactions

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

const (
	// firstBrokerVersion of AddPartitionsToTxn is sent by partition leaders and
	// group coordinators on a producer's behalf. Producers send the ones below.
	firstBrokerVersion = 4

	offsetsTopic = "__consumer_offsets"
	stateTopic   = "__transaction_state"
)

// addition is a request to put partitions in a transaction, in any of its forms.
type addition struct {
	id         string
	caller     coordinator.Producer
	partitions []coordinator.TopicPartition
	protocol   protocol
	verifyOnly bool
}

// additionOf reads a request that holds exactly one transaction.
func additionOf(req *kmsg.AddPartitionsToTxnRequest) addition {
	if req.Version < firstBrokerVersion {
		add := addition{
			id:       req.TransactionalID,
			caller:   coordinator.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch},
			protocol: epochPerSession,
		}
		for _, topic := range req.Topics {
			add.partitions = appendPartitions(add.partitions, topic.Topic, topic.Partitions)
		}
		return add
	}
	only := req.Transactions[0]
	add := addition{
		id:         only.TransactionalID,
		caller:     coordinator.Producer{ID: only.ProducerID, Epoch: only.ProducerEpoch},
		protocol:   epochPerTransaction,
		verifyOnly: only.VerifyOnly,
	}
	for _, topic := range only.Topics {
		add.partitions = appendPartitions(add.partitions, topic.Topic, topic.Partitions)
	}
	return add
}

// addPartitions adds, or checks, all of a request's partitions or none.
func (c *Coordinator) addPartitions(s step, req *kmsg.AddPartitionsToTxnRequest) (kmsg.Response, *kerr.Error) {
	if req.Version >= firstBrokerVersion && len(req.Transactions) != 1 {
		return nil, kerr.InvalidRequest
	}
	add := additionOf(req)
	unusable := func(partition coordinator.TopicPartition) bool { return c.vet(req, partition) != nil }
	switch {
	case slices.ContainsFunc(add.partitions, unusable):
		return addResponse(req, func(partition coordinator.TopicPartition) int16 {
			if refusal := c.vet(req, partition); refusal != nil {
				return refusal.Code
			}
			return kerr.OperationNotAttempted.Code
		}), nil
	case add.verifyOnly:
		return c.verify(req, add), nil
	}
	if refusal := c.enlist(s, add); refusal != nil {
		return nil, refusal
	}
	return addResponse(req, func(coordinator.TopicPartition) int16 { return 0 }), nil
}

// vet refuses a partition that does not exist, or is not the sender's to add.
func (c *Coordinator) vet(req *kmsg.AddPartitionsToTxnRequest, partition coordinator.TopicPartition) *kerr.Error {
	if partition.Topic == stateTopic || partition.Topic == offsetsTopic && req.Version < firstBrokerVersion {
		return kerr.TopicAuthorizationFailed
	}
	topic, ok := c.topics.ByName(partition.Topic)
	if !ok || partition.Partition < 0 || partition.Partition >= topic.Partitions {
		return kerr.UnknownTopicOrPartition
	}
	return nil
}

// verify tells a partition whether a marker is sure to follow what it appends.
// It never waits: a write that arrives while markers land belongs to the
// transaction they end, and must not be let into the next.
func (c *Coordinator) verify(req *kmsg.AddPartitionsToTxnRequest, add addition) kmsg.Response {
	txn, refusal := c.lookupOwned(add.id, add.caller)
	if refusal != nil {
		return Refuse(req, refusal.Code)
	}
	return addResponse(req, func(partition coordinator.TopicPartition) int16 {
		if txn.partitions.contains(partition) {
			return 0
		}
		return kerr.TransactionAbortable.Code
	})
}

// addOffsets adds the partition that holds a group's offsets.
func (c *Coordinator) addOffsets(s step, req *kmsg.AddOffsetsToTxnRequest) (kmsg.Response, *kerr.Error) {
	return req.ResponseKind(), c.enlist(s, addition{
		id:         req.TransactionalID,
		caller:     coordinator.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch},
		partitions: []coordinator.TopicPartition{c.config.OffsetsPartition(req.Group)},
		protocol:   epochPerSession,
	})
}

// enlist puts partitions in the open transaction, opening one if there is none.
func (c *Coordinator) enlist(s step, add addition) *kerr.Error {
	txn, refusal := c.lookupOwned(add.id, add.caller)
	if refusal != nil {
		return refusal
	}
	partitions := txn.partitions.with(add.partitions)
	if txn.state == ongoing && len(partitions) == len(txn.partitions) {
		return nil
	}
	if txn.state != ongoing {
		// The owner has shown that it knows its epoch.
		txn.state, txn.startedMillis, txn.previous = ongoing, s.now.UnixMilli(), nobody()
	}
	txn.partitions, txn.protocol = partitions, add.protocol
	c.write(s, txn)
	return nil
}

// lookupOwned finds the state of an id on which caller may work right now.
func (c *Coordinator) lookupOwned(id string, caller coordinator.Producer) (transaction, *kerr.Error) {
	txn, refusal := c.lookup(id)
	if refusal != nil {
		return txn, refusal
	}
	return txn, txn.admit(caller)
}

// addResponse gives each partition of the request its code, in either layout.
func addResponse(req *kmsg.AddPartitionsToTxnRequest, code func(coordinator.TopicPartition) int16) *kmsg.AddPartitionsToTxnResponse {
	resp := responseTo[*kmsg.AddPartitionsToTxnResponse](req)
	for _, topic := range req.Topics {
		result := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		result.Partitions = partitionResults[kmsg.AddPartitionsToTxnResponseTopicPartition](topic.Topic, topic.Partitions, code)
		resp.Topics = append(resp.Topics, result)
	}
	for _, txn := range req.Transactions {
		results := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: txn.TransactionalID}
		for _, topic := range txn.Topics {
			result := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: topic.Topic}
			result.Partitions = partitionResults[kmsg.AddPartitionsToTxnResponseTransactionTopicPartition](topic.Topic, topic.Partitions, code)
			results.Topics = append(results.Topics, result)
		}
		resp.Transactions = append(resp.Transactions, results)
	}
	return resp
}

// partitionResult is the shape that both layouts give a partition's code.
type partitionResult = struct {
	Partition   int32
	ErrorCode   int16
	UnknownTags kmsg.Tags
}

func partitionResults[R ~partitionResult](topic string, numbers []int32, code func(coordinator.TopicPartition) int16) []R {
	results := make([]R, len(numbers))
	for i, number := range numbers {
		results[i] = R{Partition: number, ErrorCode: code(coordinator.TopicPartition{Topic: topic, Partition: number})}
	}
	return results
}
