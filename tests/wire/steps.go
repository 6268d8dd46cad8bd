package wire

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// CreateTopic creates a topic and waits until its partitions serve requests,
// which in Kafka is a little after the reply.
func (c *Conn) CreateTopic(name string, partitions int32, configs ...string) Topic {
	c.t.Helper()
	created := Do(c, CreateTopics(TopicSpec(name, partitions, configs...))).Topics[0]
	ExpectCode(c.t, created.ErrorCode, nil)
	topic := Topic{Name: name, ID: created.TopicID}
	for index := range partitions {
		c.AwaitLeader(topic.Partition(index))
	}
	return topic
}

// AwaitLeader waits until the broker leads p.
func (c *Conn) AwaitLeader(p Partition) {
	c.t.Helper()
	Await(c.t, "a leader of "+p.Topic.Name, func() bool {
		code := c.FetchOne(p.At(0)).ErrorCode
		return code == 0 || code == kerr.OffsetOutOfRange.Code
	})
}

// NewProducer obtains a producer id, waiting out a broker that has none yet.
func (c *Conn) NewProducer() Producer {
	c.t.Helper()
	var reply *kmsg.InitProducerIDResponse
	Await(c.t, "a producer id", func() bool {
		reply = Do(c, InitProducerID())
		return reply.ErrorCode != kerr.CoordinatorLoadInProgress.Code
	})
	ExpectCode(c.t, reply.ErrorCode, nil)
	return Producer{reply.ProducerID, reply.ProducerEpoch}
}

// ProduceOne produces to one partition and returns its part of the reply.
func (c *Conn) ProduceOne(w Write) kmsg.ProduceResponseTopicPartition {
	c.t.Helper()
	return Do(c, Produce(w)).Topics[0].Partitions[0]
}

// Append produces b, which must be accepted, and returns its offset.
func (c *Conn) Append(p Partition, b Batch) int64 {
	c.t.Helper()
	reply := c.ProduceOne(p.Write(b))
	ExpectCode(c.t, reply.ErrorCode, nil)
	return reply.BaseOffset
}

// FetchOne fetches from one partition and returns its part of the reply.
func (c *Conn) FetchOne(offset Position) kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	return Do(c, Fetch(offset)).Topics[0].Partitions[0]
}

// ListOffset looks up a timestamp, which must succeed.
func (c *Conn) ListOffset(timestamp Position) kmsg.ListOffsetsResponseTopicPartition {
	c.t.Helper()
	reply := Do(c, ListOffsets(timestamp)).Topics[0].Partitions[0]
	ExpectCode(c.t, reply.ErrorCode, nil)
	return reply
}

// LogStart returns p's earliest offset.
func (c *Conn) LogStart(p Partition) int64 {
	c.t.Helper()
	return c.ListOffset(p.At(EarliestOffset)).Offset
}

// LogEnd returns p's high watermark.
func (c *Conn) LogEnd(p Partition) int64 {
	c.t.Helper()
	return c.ListOffset(p.At(LatestOffset)).Offset
}

// DeleteBefore moves a partition's start up to offset, which must succeed.
func (c *Conn) DeleteBefore(offset Position) {
	c.t.Helper()
	ExpectCode(c.t, Do(c, DeleteRecords(offset)).Topics[0].Partitions[0].ErrorCode, nil)
}

// Batches returns all of p's committed batches.
func (c *Conn) Batches(p Partition) []Batch {
	c.t.Helper()
	var batches []Batch
	for next, end := c.LogStart(p), c.LogEnd(p); next < end; {
		reply := c.FetchOne(p.At(next))
		ExpectCode(c.t, reply.ErrorCode, nil)
		fetched := DecodeBatches(c.t, reply.RecordBatches)
		if len(fetched) == 0 {
			c.t.Fatalf("fetched nothing at offset %d of a log that ends at %d", next, end)
		}
		last := fetched[len(fetched)-1]
		batches, next = append(batches, fetched...), last.FirstOffset+int64(last.LastOffsetDelta)+1
	}
	return batches
}

// Records returns all the records of p's committed batches.
func (c *Conn) Records(p Partition) []Record {
	c.t.Helper()
	return DecodeRecords(c.t, c.Batches(p)...)
}
