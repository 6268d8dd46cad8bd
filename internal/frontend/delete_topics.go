package frontend

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

func (c *call) deleteTopics(request *kmsg.DeleteTopicsRequest) kmsg.Response {
	defer c.within(request.TimeoutMillis)()
	asked := request.Topics
	for _, name := range request.TopicNames {
		asked = append(asked, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	topics, twice := distinct(asked, refToDelete)
	image := c.node.Image()
	// One that is given by name and also by id is answered for once, and kept.
	topics = slices.DeleteFunc(topics, func(topic kmsg.DeleteTopicsRequestTopic) bool {
		t := image.Topics[topic.TopicID]
		if t == nil || topic.Topic != nil {
			return false
		}
		_, named := twice[topicRef{name: t.Name}]
		if named {
			twice[topicRef{name: t.Name}] = true
		}
		return named
	})
	response := request.ResponseKind().(*kmsg.DeleteTopicsResponse)
	response.Topics = make([]kmsg.DeleteTopicsResponseTopic, len(topics))
	var ch changes
	for i, topic := range topics {
		ref, command := refToDelete(topic), new(controller.DeleteTopic)
		t, err := ref.find(image)
		switch {
		case !c.node.Settings.DeleteTopics:
			err = fault.New(kerr.TopicDeletionDisabled, "delete.topic.enable is false")
		case (topic.Topic == nil) == (ref.id == controller.TopicID{}):
			err = fault.New(kerr.InvalidRequest, "a topic must be given by either its name or its id")
		case twice[ref]:
			err = errNamedTwice(ref.name)
		case err == nil:
			command.ID, err = t.ID, c.check(onTopic, t.Name)
		case topic.Topic != nil && !c.granted:
			err = cmp.Or(c.require(opDescribe, onTopic, ref.name), err)
		}
		ch.add(controller.Command{DeleteTopic: command}, err, func(result controller.Result) {
			r := &response.Topics[i]
			r.Topic, r.TopicID, r.ErrorCode, r.ErrorMessage = topic.Topic, topic.TopicID, fault.Code(result.Err), fault.Message(result.Err)
			if result.Err == nil {
				r.Topic, r.TopicID = &t.Name, t.ID
			} else if errors.Is(err, kerr.TopicAuthorizationFailed) && t != nil && c.may(opDescribe, onTopic, t.Name) {
				r.Topic = &t.Name
			}
		})
	}
	c.apply(&ch, false)
	return response
}

func refToDelete(topic kmsg.DeleteTopicsRequestTopic) topicRef {
	if topic.Topic == nil {
		return topicRef{id: topic.TopicID}
	}
	return topicRef{*topic.Topic, topic.TopicID}
}
