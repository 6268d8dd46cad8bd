package frontend

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

func (c *call) deleteRecords(request *kmsg.DeleteRecordsRequest) kmsg.Response {
	defer c.within(request.TimeoutMillis)()
	response := request.ResponseKind().(*kmsg.DeleteRecordsResponse)
	var deletions sync.WaitGroup
	for _, topic := range request.Topics {
		results := make([]kmsg.DeleteRecordsResponseTopicPartition, len(topic.Partitions))
		response.Topics = append(response.Topics, kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic, Partitions: results})
		for i, p := range topic.Partitions {
			report := func(start int64, err error) {
				if results[i] = (kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: start}); err != nil {
					results[i].ErrorCode, results[i].LowWatermark = fault.Code(err), -1
				}
			}
			switch r, err := c.replica(c.node.Image(), topicRef{name: topic.Topic}, p.Partition); {
			case err != nil:
				report(0, err)
			case controller.IsInternal(topic.Topic):
				report(0, kerr.InvalidTopicException)
			case r.Settings().Compact && !r.Settings().Delete:
				report(0, kerr.PolicyViolation)
			default:
				deletions.Go(func() { report(r.DeleteRecords(c.ctx, p.Offset)) })
			}
		}
	}
	deletions.Wait()
	return response
}
