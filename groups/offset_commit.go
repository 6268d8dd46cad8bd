package groups

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups/internal/assign"
	"github.com/troupe-broker/troupe/groups/internal/records"
	"github.com/troupe-broker/troupe/internal/coordinator"
)

// commit is what OffsetCommit and TxnOffsetCommit have in common.
type commit struct {
	group      string
	memberID   string
	instanceID *string
	// generation is a member epoch in a consumer group, and -1 from outsiders.
	generation int32
	txn        *coordinator.Producer
	// knowsEpochs is whether the request's version has the errors of KIP-848.
	knowsEpochs bool
	expiresAt   int64
	entries     []commitEntry
}

// commitEntry is one partition of a commit, and its outcome.
type commitEntry struct {
	topic     string
	partition int32
	offset    records.Offset
	err       *kerr.Error
}

func (c *Coordinator) offsetCommit(req *kmsg.OffsetCommitRequest) kmsg.Response {
	cm := commit{
		group: req.Group, memberID: req.MemberID, instanceID: req.InstanceID, generation: req.Generation,
		knowsEpochs: req.Version >= 9, expiresAt: -1, entries: c.commitScratch[:0],
	}
	if now := c.now.UnixMilli(); req.Version <= 4 && req.RetentionTimeMillis != -1 {
		cm.expiresAt = now + min(req.RetentionTimeMillis, math.MaxInt64-now)
	}
	for _, t := range req.Topics {
		topic, err := c.findTopic(t.Topic, t.TopicID, req.Version >= 10)
		for _, p := range t.Partitions {
			cm.add(topic, err, p.Partition, p.Offset, p.LeaderEpoch, p.Metadata)
		}
	}
	c.commit(&cm)
	return offsetCommitResponse(req, cm.outcome)
}

func (c *Coordinator) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	cm := commit{
		group: req.Group, memberID: req.MemberID, instanceID: req.InstanceID, generation: req.Generation,
		txn:         &coordinator.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch},
		knowsEpochs: req.Version >= 6, expiresAt: -1, entries: c.commitScratch[:0],
	}
	for _, t := range req.Topics {
		topic, err := c.findTopic(t.Topic, t.TopicID, req.Version >= 6)
		for _, p := range t.Partitions {
			cm.add(topic, err, p.Partition, p.Offset, p.LeaderEpoch, p.Metadata)
		}
	}
	c.commit(&cm)
	return txnOffsetCommitResponse(req, cm.outcome)
}

// findTopic looks a topic up in the way that the request's version names it.
func (c *Coordinator) findTopic(name string, id [16]byte, byID bool) (coordinator.Topic, *kerr.Error) {
	if byID {
		if topic, ok := c.topics.ByID(id); ok {
			return topic, nil
		}
		return coordinator.Topic{}, kerr.UnknownTopicID
	}
	if topic, ok := c.topics.ByName(name); ok {
		return topic, nil
	}
	return coordinator.Topic{}, kerr.UnknownTopicOrPartition
}

func (cm *commit) add(topic coordinator.Topic, err *kerr.Error, partition int32, offset int64, leaderEpoch int32, metadata *string) {
	if err == nil && !hasPartition(topic, partition) {
		err = kerr.UnknownTopicOrPartition
	}
	cm.entries = append(cm.entries, commitEntry{topic.Name, partition, records.Offset{
		Offset: offset, LeaderEpoch: leaderEpoch, Metadata: orZero(metadata), ExpiresAt: cm.expiresAt, TopicID: topic.ID,
	}, err})
}

// outcome is the error code of the request's i-th partition.
func (cm *commit) outcome(i int) int16 { return codeOf(cm.entries[i].err) }

// commit stores the entries that pass every check, and marks the others.
func (c *Coordinator) commit(cm *commit) {
	const largestScratch = 4096
	if cap(cm.entries) <= largestScratch {
		c.commitScratch = cm.entries
	}
	refusal := c.admitCommit(cm)
	size := 0
	for i := range cm.entries {
		switch e := &cm.entries[i]; {
		case e.err != nil:
		case refusal != nil:
			e.err = refusal
		case len(e.offset.Metadata) > c.config.OffsetMetadataMaxBytes:
			e.err = kerr.OffsetMetadataTooLarge
		default:
			size += records.OffsetOverhead + len(cm.group) + len(e.topic) + len(e.offset.Metadata)
		}
	}
	if size > 0 {
		c.writeOffsets(cm, make([]byte, 0, size))
	}
}

// writeOffsets is write for the hot path: all records share one buffer, and
// none is parsed back.
func (c *Coordinator) writeOffsets(cm *commit, buffer []byte) {
	g, now := c.ensureGroup(cm.group), c.now.UnixMilli()
	c.out.Records = slices.Grow(c.out.Records, len(cm.entries))
	for _, e := range cm.entries {
		if e.err != nil {
			continue
		}
		e.offset.CommittedAt = now
		key := g.offsetKey(e.topic, e.partition).AppendTo(buffer)
		value := e.offset.AppendTo(key[len(key):])
		buffer = value[len(value):]
		c.out.Records = append(c.out.Records, coordinator.Record{Key: slices.Clip(key), Value: slices.Clip(value), Txn: cm.txn})
		c.applyOffset(g, e.topic, e.partition, e.offset, cm.txn)
	}
}

// admitCommit decides whether the sender may commit for the group.
func (c *Coordinator) admitCommit(cm *commit) *kerr.Error {
	g := c.groups[cm.group]
	anonymous := cm.generation < 0 && cm.memberID == "" && cm.instanceID == nil
	switch {
	case !storable(cm.group) || cm.txn != nil && cm.group == "":
		return kerr.InvalidGroupID
	case cm.generation < 0 && (g == nil || g.empty()):
		return nil
	case g == nil && cm.knowsEpochs:
		return kerr.GroupIDNotFound
	case g == nil:
		return kerr.IllegalGeneration
	case anonymous && cm.txn != nil:
		return nil // Producers from before KIP-447 do not name the consumer.
	case g.consumer != nil:
		return g.consumer.admitCommit(cm)
	}

	if err := g.identifyInGeneration(cm.memberID, cm.instanceID, cm.generation); err != nil || cm.txn != nil {
		return err
	}
	if g.classic.state == completingRebalance {
		return kerr.RebalanceInProgress
	}
	c.touch(g, g.classic.members[cm.memberID])
	return nil
}

// admitCommit lets a member commit under an older epoch for partitions it has
// held ever since, as its commits race with the heartbeats that advance it.
func (cg *consumerGroup) admitCommit(cm *commit) *kerr.Error {
	member, held := cg.members[cm.memberID], cg.assignments[cm.memberID]
	if member == nil {
		return kerr.UnknownMemberID
	}
	stale := kerr.IllegalGeneration
	if member.Classic == nil && cm.knowsEpochs {
		stale = kerr.StaleMemberEpoch
	}
	switch {
	case member.Classic == nil && !cm.knowsEpochs && cm.txn == nil:
		return kerr.UnsupportedVersion
	case cm.generation == held.Epoch:
		return nil
	case cm.generation > held.Epoch:
		return stale
	}
	for _, e := range cm.entries {
		since, holds := held.Since[assign.Partition{Topic: e.offset.TopicID, Index: e.partition}]
		if e.err == nil && (!holds || cm.generation < since) {
			return stale
		}
	}
	return nil
}

// offsetCommitResponse gives the request's i-th partition the code outcome(i).
func offsetCommitResponse(req *kmsg.OffsetCommitRequest, outcome func(i int) int16) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.OffsetCommitResponse)
	resp.Topics = make([]kmsg.OffsetCommitResponseTopic, len(req.Topics))
	i := 0
	for t, topic := range req.Topics {
		partitions := make([]kmsg.OffsetCommitResponseTopicPartition, len(topic.Partitions))
		for p := range partitions {
			partitions[p].Partition, partitions[p].ErrorCode = topic.Partitions[p].Partition, outcome(i)
			i++
		}
		resp.Topics[t] = kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: partitions}
	}
	return resp
}

// txnOffsetCommitResponse is offsetCommitResponse for kmsg's other set of types.
func txnOffsetCommitResponse(req *kmsg.TxnOffsetCommitRequest, outcome func(i int) int16) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.TxnOffsetCommitResponse)
	i := 0
	for _, topic := range req.Topics {
		answer := kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		answer.Partitions = slices.Grow(answer.Partitions, len(topic.Partitions))
		for _, p := range topic.Partitions {
			answer.Partitions = append(answer.Partitions,
				kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: outcome(i)})
			i++
		}
		resp.Topics = append(resp.Topics, answer)
	}
	return resp
}
