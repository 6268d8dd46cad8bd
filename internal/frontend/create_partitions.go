package frontend

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

func (c *call) createPartitions(request *kmsg.CreatePartitionsRequest) kmsg.Response {
	defer c.within(request.TimeoutMillis)()
	topics, twice := distinct(request.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	response := request.ResponseKind().(*kmsg.CreatePartitionsResponse)
	response.Topics = make([]kmsg.CreatePartitionsResponseTopic, len(topics))
	var ch changes
	for i, topic := range topics {
		command := &controller.AddPartitions{Name: topic.Topic, Total: topic.Count}
		if topic.Assignment != nil {
			command.Placement = [][]int32{}
		}
		for _, a := range topic.Assignment {
			command.Placement = append(command.Placement, a.Replicas)
		}
		err := c.check(onTopic, topic.Topic)
		if twice[topic.Topic] {
			err = errNamedTwice(topic.Topic)
		}
		ch.add(controller.Command{AddPartitions: command}, err, func(result controller.Result) {
			response.Topics[i] = kmsg.CreatePartitionsResponseTopic{Topic: topic.Topic, ErrorCode: fault.Code(result.Err), ErrorMessage: fault.Message(result.Err)}
		})
	}
	c.apply(&ch, request.ValidateOnly)
	return response
}
