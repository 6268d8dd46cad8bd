package groups

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups/internal/assign"
	"github.com/troupe-broker/troupe/groups/internal/records"
)

// consumerProtocolType is the one protocol type whose subscriptions and
// assignments the coordinator can look into, as this file does.
const consumerProtocolType = "consumer"

// decodeTopics reads just the part that all versions of a subscription share.
func decodeTopics(metadata []byte) (topics []string, ok bool) {
	r := kbin.Reader{Src: metadata}
	version := r.Int16()
	for count := r.ArrayLen(); count > 0 && r.Ok(); count-- {
		topics = append(topics, r.String())
	}
	return topics, version >= 0 && r.Ok()
}

// asGuest restates a classic member for a consumer group, along with the
// partitions that it said it owned when it last joined.
func (c *Coordinator) asGuest(m *classicMember) (member *records.Member, owned assign.Set, ok bool) {
	var subscription kmsg.ConsumerMemberMetadata
	if subscription.ReadFrom(m.protocols[0].Metadata) != nil || subscription.Version < 0 {
		return nil, nil, false
	}
	for _, topic := range subscription.OwnedPartitions {
		owned = c.appendNamed(owned, topic.Topic, topic.Partitions)
	}
	return &records.Member{
		InstanceID:             m.instanceID,
		RackID:                 subscription.Rack,
		ClientID:               m.clientID,
		ClientHost:             m.clientHost,
		Topics:                 sortedSet(subscription.Topics),
		RebalanceTimeoutMillis: m.rebalanceTimeoutMillis,
		Classic:                &records.ClassicMember{SessionTimeoutMillis: m.sessionTimeoutMillis, Protocols: m.protocols},
	}, assign.NewSet(owned), true
}

// decodeAssignment fails on user data, which only the client's own assignor
// could go on supplying.
func (c *Coordinator) decodeAssignment(data []byte) (set assign.Set, ok bool) {
	if len(data) == 0 {
		return nil, true
	}
	var assignment kmsg.ConsumerMemberAssignment
	if assignment.ReadFrom(data) != nil || len(assignment.UserData) > 0 {
		return nil, false
	}
	for _, topic := range assignment.Topics {
		set = c.appendNamed(set, topic.Topic, topic.Partitions)
	}
	return assign.NewSet(set), true
}

// encodeAssignment writes version 0: later ones add nothing, and all read it.
func (c *Coordinator) encodeAssignment(set assign.Set) []byte {
	var assignment kmsg.ConsumerMemberAssignment
	for _, topic := range c.withTopicNames(set) {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	return assignment.AppendTo(nil)
}

// appendNamed adds partitions of a topic to a list, if the topic exists.
func (c *Coordinator) appendNamed(list []assign.Partition, name string, partitions []int32) []assign.Partition {
	if topic, ok := c.topics.ByName(name); ok {
		return assign.Append(list, topic.ID, partitions)
	}
	return list
}
