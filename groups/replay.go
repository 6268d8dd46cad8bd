package groups

import (
	"fmt"

	"github.com/troupe-broker/troupe/groups/internal/records"
	"github.com/troupe-broker/troupe/internal/coordinator"
)

// Replay applies one record of the log, and keeps none of its bytes. Kinds of
// record that only Kafka writes are skipped.
//
// Compaction may remove any record that a later one supersedes, so a record
// sets its own key and assumes nothing about the others.
func (c *Coordinator) Replay(record coordinator.Record) error {
	key, known, err := records.ParseKey(record.Key)
	if err != nil {
		return fmt.Errorf("group record key: %w", err)
	}
	if !known {
		return nil
	}
	if err := c.apply(key, record.Value, record.Txn); err != nil {
		return fmt.Errorf("record of kind %d for group %q: %w", key.Kind, key.Group, err)
	}
	return nil
}

func (c *Coordinator) apply(key records.Key, value []byte, txn *coordinator.Producer) error {
	if value == nil {
		if g := c.groups[key.Group]; g != nil {
			g.applyTombstone(key)
		}
		return nil
	}
	g := c.ensureGroup(key.Group)
	switch key.Kind {
	case records.KindOffset:
		offset, err := records.ParseOffset(value)
		if err == nil {
			c.applyOffset(g, key.Topic, key.Partition, offset, txn)
		}
		return err
	case records.KindClassicGroup:
		snapshot, err := records.ParseClassicGroup(value)
		if err == nil {
			g.snapshot = snapshot
		}
		return err
	default:
		if g.consumer == nil {
			g.consumer = newConsumerGroup()
		}
		return g.consumer.apply(key, value)
	}
}

func (g *group) applyTombstone(key records.Key) {
	switch {
	case key.Kind == records.KindOffset:
		g.forgetOffset(key.Topic, key.Partition)
	case key.Kind == records.KindClassicGroup:
		g.snapshot = nil
	case g.consumer != nil:
		if g.consumer.applyTombstone(key); g.consumer.erased() {
			g.consumer = nil
		}
	}
}

// write emits a record and applies it just as a later load will.
func (c *Coordinator) write(key records.Key, value []byte) {
	c.out.Records = append(c.out.Records, coordinator.Record{Key: key.AppendTo(nil), Value: value})
	if err := c.apply(key, value, nil); err != nil {
		panic(fmt.Sprintf("groups: wrote an unreadable record %+v: %v", key, err))
	}
}

func (g *group) key(kind records.Kind) records.Key { return g.memberKey(kind, "") }

func (g *group) memberKey(kind records.Kind, memberID string) records.Key {
	return records.Key{Kind: kind, Group: g.id, Member: memberID}
}

func (g *group) offsetKey(topic string, partition int32) records.Key {
	return records.Key{Kind: records.KindOffset, Group: g.id, Topic: topic, Partition: partition}
}
