package cli

import (
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// decodedRecord is a jsonRecord whose key and value are objects.
type decodedRecord struct {
	jsonRecord
	Key   json.RawMessage `json:"key"`
	Value json.RawMessage `json:"value"`
}

func isCoordinatorTopic(topic string) bool {
	return topic == controller.OffsetsTopic || topic == controller.TransactionsTopic
}

// decodeCoordinatorRecord returns a record's key and value as JSON. What it
// cannot decode, it gives as bytes.
func decodeCoordinatorRecord(r *kgo.Record) (key, value []byte) {
	explain := groups.ExplainRecord
	if r.Topic == controller.TransactionsTopic {
		explain = explainTransactionRecord
	}
	k, v, err := explain(r.Key, r.Value)
	if err != nil {
		k, v = jsonBytes(r.Key), jsonBytes(r.Value)
	}
	key, _ = json.Marshal(k) // Plain data cannot fail.
	value, _ = json.Marshal(v)
	return key, value
}

func explainTransactionRecord(rawKey, rawValue []byte) (key, value any, err error) {
	var (
		k kmsg.TxnMetadataKey
		v kmsg.TxnMetadataValue
	)
	if k.ReadFrom(rawKey) != nil || k.Version != 0 {
		return nil, nil, errors.ErrUnsupported
	}
	if key = (map[string]any{"type": "transaction", "transactional_id": k.TransactionalID}); rawValue == nil {
		return key, nil, nil
	}
	err = v.ReadFrom(rawValue)
	partitions := make(map[string][]int32)
	for _, topic := range v.Topics {
		partitions[topic.Topic] = topic.Partitions
	}
	return key, map[string]any{
		"state": v.State.String(), "producer_id": v.ProducerID, "producer_epoch": v.ProducerEpoch, "partitions": partitions,
		"timeout_ms": v.TimeoutMillis, "start_timestamp": v.StartTimestamp, "update_timestamp": v.LastUpdateTimestamp,
	}, err
}
