package frontend

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
)

func (c *call) offsetForLeaderEpoch(request *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
	for _, topic := range request.Topics {
		answered := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			result := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
			_, view, err := c.leader(topic.Topic, p.Partition, p.CurrentLeaderEpoch)
			if result.Partition, result.ErrorCode = p.Partition, fault.Code(err); err == nil {
				result.LeaderEpoch, result.EndOffset = view.EndOfEpoch(p.LeaderEpoch)
			}
			answered.Partitions = append(answered.Partitions, result)
		}
		response.Topics = append(response.Topics, answered)
	}
	return response
}
