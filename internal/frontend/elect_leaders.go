package frontend

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// The kinds of election.
const (
	preferredElection = 0
	uncleanElection   = 1
)

func (c *call) electLeaders(request *kmsg.ElectLeadersRequest) kmsg.Response {
	defer c.within(request.TimeoutMillis)()
	response, image := request.ResponseKind().(*kmsg.ElectLeadersResponse), c.node.Image()
	if request.ElectionType != preferredElection && request.ElectionType != uncleanElection {
		response.ErrorCode = kerr.InvalidRequest.Code
		return response
	}
	topics, everything := request.Topics, request.Topics == nil
	if everything {
		for _, t := range image.SortedTopics() {
			topics = append(topics, kmsg.ElectLeadersRequestTopic{Topic: t.Name, Partitions: allPartitions(t)})
		}
	}
	response.Topics = make([]kmsg.ElectLeadersResponseTopic, len(topics))
	var ch changes
	for i, topic := range topics {
		answered := &response.Topics[i]
		answered.Topic = topic.Topic
		for _, partition := range topic.Partitions {
			id, err := partitionID(image, topic.Topic, partition)
			command := &controller.Elect{PartitionID: id, Unclean: request.ElectionType == uncleanElection}
			ch.add(controller.Command{Elect: command}, err, func(result controller.Result) {
				if !everything || !errors.Is(result.Err, kerr.ElectionNotNeeded) {
					answered.Partitions = append(answered.Partitions,
						kmsg.ElectLeadersResponseTopicPartition{Partition: partition, ErrorCode: fault.Code(result.Err), ErrorMessage: fault.Message(result.Err)})
				}
			})
		}
	}
	c.apply(&ch, false)
	for _, topic := range response.Topics {
		slices.SortFunc(topic.Partitions, func(a, b kmsg.ElectLeadersResponseTopicPartition) int { return int(a.Partition) - int(b.Partition) })
	}
	return response
}

func allPartitions(t *controller.Topic) []int32 {
	indexes := make([]int32, len(t.Partitions))
	for i := range indexes {
		indexes[i] = int32(i)
	}
	return indexes
}

func partitionID(image *controller.Image, topic string, partition int32) (controller.PartitionID, error) {
	t := image.Topic(topic)
	if t.Partition(partition) == nil {
		return controller.PartitionID{}, fault.New(kerr.UnknownTopicOrPartition, "there is no partition %d of a topic %.260s", partition, topic)
	}
	return controller.PartitionID{Topic: t.ID, Partition: partition}, nil
}
