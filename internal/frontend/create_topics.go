package frontend

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/partitions/controller"
)

func (c *call) createTopics(request *kmsg.CreateTopicsRequest) kmsg.Response {
	defer c.within(request.TimeoutMillis)()
	name := func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }
	topics, twice := distinct(request.Topics, name)
	response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
	response.Topics = make([]kmsg.CreateTopicsResponseTopic, len(topics))
	var ch changes
	for i, topic := range topics {
		command, err := c.topicFrom(&topic)
		if err = cmp.Or(c.check(onTopic, topic.Topic), err); twice[topic.Topic] {
			err = errNamedTwice(topic.Topic)
		}
		ch.add(controller.Command{CreateTopic: command}, err, func(result controller.Result) {
			r := &response.Topics[i]
			r.Default()
			if result.Err == nil || errors.Is(result.Err, kerr.TopicAuthorizationFailed) {
				r.Configs = []kmsg.CreateTopicsResponseTopicConfig{} // As in Kafka.
			}
			if r.Topic, r.ErrorCode, r.ErrorMessage = topic.Topic, fault.Code(result.Err), fault.Message(result.Err); result.Err != nil {
				return
			}
			t := result.Topic
			if !c.may(opDescribeConfigs, onTopic, t.Name) {
				r.TopicID, r.ConfigErrorCode = t.ID, kerr.TopicAuthorizationFailed.Code
				return
			}
			r.TopicID, r.NumPartitions, r.ReplicationFactor = t.ID, int32(len(t.Partitions)), int16(t.Factor())
			for _, d := range c.describeTopic(t) {
				r.Configs = append(r.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: d.Name, Value: &d.Value, Source: int8(d.Source)})
			}
		})
	}
	c.apply(&ch, request.ValidateOnly)
	return response
}

func errNamedTwice(name string) error {
	return fault.New(kerr.InvalidRequest, "the request names %.260s more than once", name)
}

// defaultTopic is a topic of which only the name is given.
func (c *call) defaultTopic(name string) *controller.CreateTopic {
	s := c.node.Settings
	t := &controller.CreateTopic{Name: name, Partitions: s.Partitions, Factor: s.ReplicationFactor}
	switch name {
	case controller.OffsetsTopic:
		t.Partitions, t.Factor = s.OffsetsPartitions, s.OffsetsFactor
	case controller.TransactionsTopic:
		t.Partitions, t.Factor = s.TransactionPartitions, s.TransactionFactor
	}
	if controller.IsInternal(name) {
		t.Settings = settings.Values{"cleanup.policy": "compact", "segment.bytes": strconv.Itoa(16 << 20), "unclean.leader.election.enable": "false"}
	}
	if name == controller.TransactionsTopic && s.TransactionMinISR > 0 {
		t.Settings["min.insync.replicas"] = strconv.Itoa(int(s.TransactionMinISR))
	}
	t.Factor = max(t.Factor, 0)
	for t.ID[0] == 0 || t.ID.String()[0] == '-' { // Kafka reserves low ids, and its tools take a dash for a flag.
		_, _ = rand.Read(t.ID[:]) // It never fails.
	}
	return t
}

func (c *call) topicFrom(asked *kmsg.CreateTopicsRequestTopic) (*controller.CreateTopic, error) {
	t := c.defaultTopic(asked.Topic)
	if asked.Topic == metadataTopic {
		return nil, fault.New(kerr.InvalidRequest, "the name %s is reserved", metadataTopic)
	}
	for _, config := range asked.Configs {
		if config.Value == nil {
			return nil, fault.New(kerr.InvalidConfig, "setting %.100s has no value", config.Name)
		} else if t.Settings == nil {
			t.Settings = settings.Values{}
		}
		t.Settings[config.Name] = *config.Value
	}
	if len(asked.ReplicaAssignment) > 0 {
		return t, placeByHand(t, asked)
	}
	if asked.NumPartitions != -1 {
		t.Partitions = asked.NumPartitions
	}
	if asked.ReplicationFactor == 0 {
		t.Factor = -1 // The controller refuses that, whereas its 0 is the default.
	} else if asked.ReplicationFactor != -1 {
		t.Factor = asked.ReplicationFactor
	}
	return t, nil
}

func placeByHand(t *controller.CreateTopic, asked *kmsg.CreateTopicsRequestTopic) error {
	if asked.NumPartitions != -1 || asked.ReplicationFactor != -1 {
		return fault.New(kerr.InvalidRequest, "with an assignment, the number of partitions and the replication factor must be -1")
	}
	t.Partitions, t.Factor, t.Placement = 0, 0, make([][]int32, len(asked.ReplicaAssignment))
	for _, a := range asked.ReplicaAssignment {
		if a.Partition < 0 || int(a.Partition) >= len(t.Placement) || t.Placement[a.Partition] != nil {
			return fault.New(kerr.InvalidReplicaAssignment, "the assigned partitions must count up from 0, each named once")
		}
		t.Placement[a.Partition] = slices.Concat([]int32{}, a.Replicas)
	}
	return nil
}
