package wire

import "github.com/twmb/franz-go/pkg/kmsg"

// Timestamps with a meaning of their own to ListOffsets.
const (
	LatestOffset = -1 - iota
	EarliestOffset
	MaxTimestampOffset
	EarliestLocalOffset
	LatestTieredOffset
	EarliestPendingUploadOffset
)

const (
	timeoutMillis = 20_000
	fetchMaxBytes = 8 << 20
)

// Produce returns an acks=all request.
func Produce(writes ...Write) *kmsg.ProduceRequest {
	req := Latest(kmsg.NewPtrProduceRequest())
	req.Acks, req.TimeoutMillis = -1, timeoutMillis
	req.Topics = byTopic(writes,
		func(w Write) kmsg.ProduceRequestTopicPartition {
			return kmsg.ProduceRequestTopicPartition{Partition: w.Index, Records: w.Records}
		},
		func(t Topic, partitions []kmsg.ProduceRequestTopicPartition) kmsg.ProduceRequestTopic {
			return kmsg.ProduceRequestTopic{Topic: t.Name, TopicID: t.ID, Partitions: partitions}
		})
	return req
}

// WithAcks sets req's acks and returns req.
func WithAcks(acks int16, req *kmsg.ProduceRequest) *kmsg.ProduceRequest {
	req.Acks = acks
	return req
}

// Fetch returns a consumer's request that uses no session and does not wait.
func Fetch(offsets ...Position) *kmsg.FetchRequest {
	req := Latest(kmsg.NewPtrFetchRequest())
	req.ReplicaID, req.MinBytes, req.MaxBytes = -1, 1, fetchMaxBytes
	req.Topics = byTopic(offsets,
		func(offset Position) kmsg.FetchRequestTopicPartition {
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = offset.Index, offset.Value, fetchMaxBytes
			return p
		},
		func(t Topic, partitions []kmsg.FetchRequestTopicPartition) kmsg.FetchRequestTopic {
			return kmsg.FetchRequestTopic{Topic: t.Name, TopicID: t.ID, Partitions: partitions}
		})
	return req
}

// SessionFetch is Fetch within a session. Epoch 0 opens one and -1 closes it.
func SessionFetch(id, epoch int32, offsets ...Position) *kmsg.FetchRequest {
	req := Fetch(offsets...)
	req.SessionID, req.SessionEpoch = id, epoch
	return req
}

// Forgetting makes req drop p from its session, and returns req.
func Forgetting(p Partition, req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.ForgottenTopics = append(req.ForgottenTopics,
		kmsg.FetchRequestForgottenTopic{Topic: p.Topic.Name, TopicID: p.Topic.ID, Partitions: []int32{p.Index}})
	return req
}

// WithLimits sets req's byte limits, overall and for each partition, and returns req.
func WithLimits(total, perPartition int, req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.MaxBytes = int32(total)
	for _, topic := range req.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].PartitionMaxBytes = int32(perPartition)
		}
	}
	return req
}

// ListOffsets returns a consumer's request.
func ListOffsets(timestamps ...Position) *kmsg.ListOffsetsRequest {
	req := Latest(kmsg.NewPtrListOffsetsRequest())
	req.Topics = byTopic(timestamps,
		func(timestamp Position) kmsg.ListOffsetsRequestTopicPartition {
			return kmsg.ListOffsetsRequestTopicPartition{Partition: timestamp.Index, CurrentLeaderEpoch: -1, Timestamp: timestamp.Value}
		},
		func(t Topic, partitions []kmsg.ListOffsetsRequestTopicPartition) kmsg.ListOffsetsRequestTopic {
			return kmsg.ListOffsetsRequestTopic{Topic: t.Name, Partitions: partitions}
		})
	return req
}

// OffsetForLeaderEpoch returns a consumer's request for where the epochs end.
func OffsetForLeaderEpoch(epochs ...Position) *kmsg.OffsetForLeaderEpochRequest {
	req := Latest(kmsg.NewPtrOffsetForLeaderEpochRequest())
	req.ReplicaID = -1
	req.Topics = byTopic(epochs,
		func(epoch Position) kmsg.OffsetForLeaderEpochRequestTopicPartition {
			return kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: epoch.Index, CurrentLeaderEpoch: -1, LeaderEpoch: int32(epoch.Value)}
		},
		func(t Topic, partitions []kmsg.OffsetForLeaderEpochRequestTopicPartition) kmsg.OffsetForLeaderEpochRequestTopic {
			return kmsg.OffsetForLeaderEpochRequestTopic{Topic: t.Name, Partitions: partitions}
		})
	return req
}

// DeleteRecords returns a request to delete what lies before the offsets.
func DeleteRecords(offsets ...Position) *kmsg.DeleteRecordsRequest {
	req := Latest(kmsg.NewPtrDeleteRecordsRequest())
	req.Topics = byTopic(offsets,
		func(offset Position) kmsg.DeleteRecordsRequestTopicPartition {
			return kmsg.DeleteRecordsRequestTopicPartition{Partition: offset.Index, Offset: offset.Value}
		},
		func(t Topic, partitions []kmsg.DeleteRecordsRequestTopicPartition) kmsg.DeleteRecordsRequestTopic {
			return kmsg.DeleteRecordsRequestTopic{Topic: t.Name, Partitions: partitions}
		})
	return req
}

// InitProducerID returns the request of a producer that uses no transactions.
func InitProducerID() *kmsg.InitProducerIDRequest { return Latest(kmsg.NewPtrInitProducerIDRequest()) }
