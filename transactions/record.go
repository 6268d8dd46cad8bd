package transactions

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

// Records are Kafka's TransactionLogKey and TransactionLogValue. Each value
// holds the whole state of its id, so compaction loses nothing.
const (
	keyVersion   = 0
	valueVersion = 1

	// previousEpochTag is a tagged field of our own, far above Kafka's, which
	// its tools skip. Kafka keeps that epoch in memory only, and so fences a
	// producer whose InitProducerId is retried across a change of coordinator.
	previousEpochTag = 10_000
)

// errForeignKey marks a kind of record that a later release may add.
var errForeignKey = errors.New("unknown kind of key")

func encodeKey(id string) []byte {
	key := kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: id}
	return key.AppendTo(nil)
}

func decodeKey(raw []byte) (string, error) {
	reader := kbin.Reader{Src: raw}
	if reader.Int16() != keyVersion {
		return "", errForeignKey
	}
	id := reader.String()
	return id, reader.Complete()
}

func encodeValue(txn transaction) []byte {
	value := kmsg.NewTxnMetadataValue()
	value.Version = valueVersion
	value.State = txn.state
	value.ProducerID, value.ProducerEpoch = txn.producer.ID, txn.producer.Epoch
	value.NextProducerID = txn.nextProducerID
	value.TimeoutMillis = txn.timeoutMillis
	value.StartTimestamp, value.LastUpdateTimestamp = txn.startedMillis, txn.updatedMillis
	if txn.protocol == epochPerTransaction { // Kafka writes 0 for the older one.
		value.ClientTransactionVersion = int16(epochPerTransaction)
	}
	if txn.previous != nobody() {
		value.PreviousProducerID = txn.previous.ID
		value.UnknownTags.Set(previousEpochTag, kbin.AppendInt16(nil, txn.previous.Epoch))
	}
	if txn.state != empty { // Kafka reads a null list in that state alone.
		value.Topics = []kmsg.TxnMetadataValueTopic{}
	}
	for topic, numbers := range txn.partitions.byTopic() {
		value.Topics = append(value.Topics, kmsg.TxnMetadataValueTopic{Topic: topic, Partitions: numbers})
	}
	return value.AppendTo(nil)
}

func decodeValue(id string, raw []byte) (transaction, error) {
	var value kmsg.TxnMetadataValue
	if err := value.ReadFrom(raw); err != nil {
		return transaction{}, err
	}
	if value.Version < 0 || value.Version > valueVersion {
		return transaction{}, fmt.Errorf("unknown version %d", value.Version)
	}
	if value.State < empty || value.State > completeAbort {
		return transaction{}, fmt.Errorf("unknown state %d", value.State)
	}
	var partitions []coordinator.TopicPartition
	for _, topic := range value.Topics {
		partitions = appendPartitions(partitions, topic.Topic, topic.Partitions)
	}
	txn := transaction{
		id:             id,
		state:          value.State,
		protocol:       epochPerSession,
		producer:       coordinator.Producer{ID: value.ProducerID, Epoch: value.ProducerEpoch},
		nextProducerID: value.NextProducerID,
		previous:       decodePrevious(&value),
		partitions:     partitionSet(nil).with(partitions),
		timeoutMillis:  value.TimeoutMillis,
		startedMillis:  value.StartTimestamp,
		updatedMillis:  value.LastUpdateTimestamp,
	}
	if value.ClientTransactionVersion >= int16(epochPerTransaction) {
		txn.protocol = epochPerTransaction
	}
	return txn, nil
}

func decodePrevious(value *kmsg.TxnMetadataValue) coordinator.Producer {
	previous := nobody()
	value.UnknownTags.Each(func(tag uint32, raw []byte) {
		if tag != previousEpochTag {
			return
		}
		reader := kbin.Reader{Src: raw}
		if epoch := reader.Int16(); reader.Ok() {
			previous = coordinator.Producer{ID: value.PreviousProducerID, Epoch: epoch}
		}
	})
	return previous
}
