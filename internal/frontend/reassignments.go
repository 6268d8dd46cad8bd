package frontend

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

func (c *call) alterPartitionReassignments(request *kmsg.AlterPartitionAssignmentsRequest) kmsg.Response {
	defer c.within(request.TimeoutMillis)()
	response, image := request.ResponseKind().(*kmsg.AlterPartitionAssignmentsResponse), c.node.Image()
	response.AllowReplicationFactorChange = request.AllowReplicationFactorChange
	var ch changes
	for _, topic := range request.Topics {
		results := make([]kmsg.AlterPartitionAssignmentsResponseTopicPartition, len(topic.Partitions))
		response.Topics = append(response.Topics, kmsg.AlterPartitionAssignmentsResponseTopic{Topic: topic.Topic, Partitions: results})
		for i, p := range topic.Partitions {
			id, err := partitionID(image, topic.Topic, p.Partition)
			command := &controller.Reassign{PartitionID: id, Replicas: p.Replicas, KeepFactor: !request.AllowReplicationFactorChange}
			ch.add(controller.Command{Reassign: command}, err, func(result controller.Result) {
				results[i].Partition, results[i].ErrorCode, results[i].ErrorMessage = p.Partition, fault.Code(result.Err), fault.Message(result.Err)
			})
		}
	}
	c.apply(&ch, false)
	return response
}

func (c *call) listPartitionReassignments(request *kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
	response, image := request.ResponseKind().(*kmsg.ListPartitionReassignmentsResponse), c.node.Image()
	topics := request.Topics
	if topics == nil {
		for _, t := range image.SortedTopics() {
			topics = append(topics, kmsg.ListPartitionReassignmentsRequestTopic{Topic: t.Name, Partitions: allPartitions(t)})
		}
	}
	for _, topic := range topics {
		listed := kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			if p := image.Topic(topic.Topic).Partition(index); p != nil && p.Target != nil {
				listed.Partitions = append(listed.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: index, Replicas: p.Replicas, AddingReplicas: p.Adding, RemovingReplicas: p.Removing(),
				})
			}
		}
		if len(listed.Partitions) > 0 {
			response.Topics = append(response.Topics, listed)
		}
	}
	return response
}
