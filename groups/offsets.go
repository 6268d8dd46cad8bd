package groups

import (
	"slices"

	"github.com/troupe-broker/troupe/groups/internal/records"
	"github.com/troupe-broker/troupe/internal/coordinator"
)

// topicOffsets is one group's offsets in one topic.
type topicOffsets struct {
	// id tells the topic from a later one of the same name. It is zero if no
	// record said.
	id    [16]byte
	slots map[int32]*offsetSlot
}

// offsetSlot is one group's offsets in one partition. It is dropped once it
// has neither a committed nor a pending one.
type offsetSlot struct {
	group     *group
	topic     string
	partition int32

	committed loggedOffset
	// pending has an entry for each open transaction that set an offset here.
	pending []pendingOffset
}

type loggedOffset struct {
	records.Offset
	// position orders offsets as the log does. Zero means there is no offset.
	position uint64
}

type pendingOffset struct {
	loggedOffset
	producerID int64
}

func (s *offsetSlot) hasCommitted() bool { return s.committed.position > 0 }

func (s *offsetSlot) pendingIndex(producerID int64) int {
	return slices.IndexFunc(s.pending, func(p pendingOffset) bool { return p.producerID == producerID })
}

// slot returns nil if the group has no offset in the partition.
func (g *group) slot(topic string, partition int32) *offsetSlot {
	if offsets := g.offsets[topic]; offsets != nil {
		return offsets.slots[partition]
	}
	return nil
}

func (c *Coordinator) applyOffset(g *group, topic string, partition int32, offset records.Offset, txn *coordinator.Producer) {
	offsets := g.offsets[topic]
	if offsets == nil {
		offsets = &topicOffsets{slots: make(map[int32]*offsetSlot)}
		g.offsets[topic] = offsets
	}
	offsets.id = offset.TopicID
	slot := offsets.slots[partition]
	if slot == nil {
		slot = &offsetSlot{group: g, topic: topic, partition: partition}
		offsets.slots[partition] = slot
	}

	c.position++
	logged := loggedOffset{offset, c.position}
	if txn == nil {
		slot.committed = logged
	} else if i := slot.pendingIndex(txn.ID); i >= 0 {
		slot.pending[i].loggedOffset = logged
	} else {
		slot.pending = append(slot.pending, pendingOffset{logged, txn.ID})
		c.transactions[txn.ID] = append(c.transactions[txn.ID], slot)
	}
}

// Settle applies a transaction's marker. A committed offset takes effect
// unless one later in the log already has, which is also what compaction keeps.
func (c *Coordinator) Settle(producerID int64, commit bool) {
	for _, slot := range c.transactions[producerID] {
		i := slot.pendingIndex(producerID)
		if i < 0 {
			continue // A tombstone came first.
		}
		if pending := slot.pending[i]; commit && pending.position > slot.committed.position {
			slot.committed = pending.loggedOffset
		}
		slot.pending = slices.Delete(slot.pending, i, i+1)
		if !slot.hasCommitted() && len(slot.pending) == 0 {
			slot.group.forgetOffset(slot.topic, slot.partition)
		}
	}
	delete(c.transactions, producerID)
}

// forgetOffset drops pending offsets too, or a late marker would undo it.
func (g *group) forgetOffset(topic string, partition int32) {
	slot := g.slot(topic, partition)
	if slot == nil {
		return
	}
	slot.pending = nil
	slots := g.offsets[topic].slots
	if delete(slots, partition); len(slots) == 0 {
		delete(g.offsets, topic)
	}
}
