package frontend

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

const maxDescribedPartitions = 2000

// describeTopicPartitions is Metadata a page at a time, with the eligible replicas.
func (c *call) describeTopicPartitions(request *kmsg.DescribeTopicPartitionsRequest) kmsg.Response {
	response, image := request.ResponseKind().(*kmsg.DescribeTopicPartitionsResponse), c.node.Image()
	var names []string
	for _, topic := range request.Topics {
		names = append(names, topic.Topic)
	}
	if len(names) == 0 {
		for _, t := range image.Topics {
			if !c.hides(onTopic, t.Name) {
				names = append(names, t.Name)
			}
		}
	}
	slices.Sort(names)
	var cursor kmsg.DescribeTopicPartitionsRequestCursor
	if request.Cursor != nil {
		cursor = *request.Cursor
	}
	badCursor := cursor.Partition < 0 || request.Cursor != nil && len(request.Topics) > 0 && !slices.Contains(names, cursor.Topic)
	room := max(1, min(request.ResponsePartitionLimit, maxDescribedPartitions))
	for _, name := range slices.Compact(names) {
		if name < cursor.Topic && !badCursor {
			continue
		} else if room == 0 {
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		described := kmsg.NewDescribeTopicPartitionsResponseTopic()
		described.Topic, described.IsInternal, described.AuthorizedOperations = &name, controller.IsInternal(name), c.allowed(topicOperations, onTopic, name)
		t, next := image.Topic(name), int32(0)
		if name == cursor.Topic {
			next = cursor.Partition
		}
		switch {
		case badCursor:
			described.ErrorCode = kerr.InvalidRequest.Code
		case c.check(onTopic, name) != nil:
			described.Default()
			described.IsInternal, described.ErrorCode = false, kerr.TopicAuthorizationFailed.Code
		case t == nil:
			described.ErrorCode = fault.Code(errors.Join(controller.CheckTopicName(name), kerr.UnknownTopicOrPartition))
		default:
			for described.TopicID = t.ID; t.Partition(next) != nil && room > 0; next, room = next+1, room-1 {
				p := t.Partition(next)
				described.Partitions = append(described.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
					Partition: next, LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
					EligibleLeaderReplicas: append([]int32{}, p.Eligible...), LastKnownELR: append([]int32{}, p.Crashed...), OfflineReplicas: offline(image, p),
				})
			}
		}
		response.Topics = append(response.Topics, described)
		if described.ErrorCode == 0 && t.Partition(next) != nil {
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: next}
			break
		}
	}
	return response
}
