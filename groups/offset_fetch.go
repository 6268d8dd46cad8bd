package groups

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	fetchedGroup     = kmsg.OffsetFetchResponseGroup
	fetchedTopic     = kmsg.OffsetFetchResponseGroupTopic
	fetchedPartition = kmsg.OffsetFetchResponseGroupTopicPartition
)

func (c *Coordinator) offsetFetch(req *kmsg.OffsetFetchRequest) kmsg.Response {
	return offsetFetchResponse(req, func(asked kmsg.OffsetFetchRequestGroup) fetchedGroup {
		g := c.groupOrBlank(asked.Group)
		answer := fetchedGroup{Group: asked.Group}
		switch err := g.admitFetch(asked.MemberID, asked.MemberEpoch); {
		case err != nil:
			answer.ErrorCode = err.Code
		case asked.Topics == nil:
			answer.Topics = g.fetchAll(req.RequireStable)
		default:
			for _, topic := range asked.Topics {
				answer.Topics = append(answer.Topics, c.fetchTopic(g, topic, req))
			}
		}
		return answer
	})
}

// admitFetch checks the epoch of a consumer group's member, if one is named.
func (g *group) admitFetch(memberID *string, epoch int32) *kerr.Error {
	if g.consumer == nil || orZero(memberID) == "" && epoch < 0 {
		return nil
	}
	switch member := g.consumer.members[orZero(memberID)]; {
	case member == nil:
		return kerr.UnknownMemberID
	case epoch == g.consumer.assignments[orZero(memberID)].Epoch:
		return nil
	case member.Classic != nil:
		return kerr.IllegalGeneration
	default:
		return kerr.StaleMemberEpoch
	}
}

func (c *Coordinator) fetchTopic(g *group, asked kmsg.OffsetFetchRequestGroupTopic, req *kmsg.OffsetFetchRequest) fetchedTopic {
	byID := req.Version >= 10
	topic, err := c.findTopic(asked.Topic, asked.TopicID, byID)
	if err != nil && byID { // An unknown name merely has no offsets.
		return refusedTopic(asked, err.Code)
	}
	answer := fetchedTopic{Topic: asked.Topic, TopicID: asked.TopicID}
	for _, partition := range asked.Partitions {
		answer.Partitions = append(answer.Partitions, fetchSlot(g.slot(topic.Name, partition), partition, req.RequireStable))
	}
	return answer
}

func (g *group) fetchAll(requireStable bool) (topics []fetchedTopic) {
	for name, offsets := range inOrder(g.offsets) {
		answer := fetchedTopic{Topic: name, TopicID: offsets.id}
		for partition, slot := range inOrder(offsets.slots) {
			if slot.hasCommitted() {
				answer.Partitions = append(answer.Partitions, fetchSlot(slot, partition, requireStable))
			}
		}
		if len(answer.Partitions) > 0 {
			topics = append(topics, answer)
		}
	}
	return topics
}

func fetchSlot(slot *offsetSlot, partition int32, requireStable bool) fetchedPartition {
	switch {
	case slot != nil && requireStable && len(slot.pending) > 0:
		return noOffset(partition, kerr.UnstableOffsetCommit.Code)
	case slot == nil || !slot.hasCommitted():
		return noOffset(partition, 0)
	}
	offset := slot.committed.Offset
	return fetchedPartition{Partition: partition, Offset: offset.Offset, LeaderEpoch: offset.LeaderEpoch, Metadata: new(offset.Metadata)}
}

func noOffset(partition int32, code int16) fetchedPartition {
	return fetchedPartition{Partition: partition, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code}
}

func refusedTopic(asked kmsg.OffsetFetchRequestGroupTopic, code int16) fetchedTopic {
	answer := fetchedTopic{Topic: asked.Topic, TopicID: asked.TopicID}
	for _, partition := range asked.Partitions {
		answer.Partitions = append(answer.Partitions, noOffset(partition, code))
	}
	return answer
}

// offsetFetchResponse answers each group with fetch, and hides that versions
// before 8 have one group, in fields of their own.
func offsetFetchResponse(req *kmsg.OffsetFetchRequest, fetch func(kmsg.OffsetFetchRequestGroup) fetchedGroup) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.OffsetFetchResponse)
	if req.Version >= 8 {
		for _, asked := range req.Groups {
			resp.Groups = append(resp.Groups, fetch(asked))
		}
		return resp
	}

	asked := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	if wantsAll := req.Topics == nil && req.Version >= 2; !wantsAll {
		asked.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
		for i, topic := range req.Topics {
			asked.Topics[i].Topic, asked.Topics[i].Partitions = topic.Topic, topic.Partitions
		}
	}
	answer := fetch(asked)
	resp.ErrorCode = answer.ErrorCode
	if req.Version < 2 && answer.ErrorCode != 0 { // Only partitions can carry it.
		for _, topic := range asked.Topics {
			answer.Topics = append(answer.Topics, refusedTopic(topic, answer.ErrorCode))
		}
	}
	for _, topic := range answer.Topics {
		partitions := make([]kmsg.OffsetFetchResponseTopicPartition, len(topic.Partitions))
		for i, p := range topic.Partitions {
			partitions[i] = kmsg.OffsetFetchResponseTopicPartition(p)
		}
		resp.Topics = append(resp.Topics, kmsg.OffsetFetchResponseTopic{Topic: topic.Topic, Partitions: partitions})
	}
	return resp
}
