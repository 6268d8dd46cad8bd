package frontend

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

func (c *call) describeProducers(request *kmsg.DescribeProducersRequest) kmsg.Response {
	defer c.within(0)()
	response := request.ResponseKind().(*kmsg.DescribeProducersResponse)
	for _, topic := range request.Topics {
		answered := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			var producers []partitions.Producer
			r, err := c.replica(c.node.Image(), topicRef{name: topic.Topic}, partition)
			if err == nil {
				producers, err = r.Producers(c.ctx)
			}
			err = errors.Join(controller.CheckTopicName(topic.Topic), err)
			result := kmsg.DescribeProducersResponseTopicPartition{Partition: partition, ErrorCode: fault.Code(err), ErrorMessage: fault.Message(err)}
			for _, p := range producers {
				result.ActiveProducers = append(result.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
					ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence(), LastTimestamp: p.Seen,
					CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.TxnStart,
				})
			}
			answered.Partitions = append(answered.Partitions, result)
		}
		response.Topics = append(response.Topics, answered)
	}
	return response
}
