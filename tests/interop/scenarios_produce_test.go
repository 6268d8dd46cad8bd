package interop

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func produceScenarios() []scenario {
	return []scenario{
		{kmsg.Produce, "addressing", produceAddressing},
		{kmsg.Produce, "defects", produceDefects},
		{kmsg.Produce, "oddities", produceOddities},
		{kmsg.Produce, "topic-rules", produceUnderTopicRules},
		{kmsg.Produce, "sequences", produceSequences},
		{kmsg.InitProducerID, "idempotent", initProducerID},
	}
}

func (s *session) produce(step string, p wire.Partition, b wire.Batch) {
	s.t.Helper()
	ask(s, step, wire.Produce(p.Write(b)))
}

func produceAddressing(s *session) {
	topic, other, batch := s.topic("main", 2), s.partition("other"), wire.Values("a", "b")
	p := topic.Partition(0)
	ask(s, "several", wire.Produce(p.Write(batch), topic.Partition(1).Write(batch), other.Write(batch)))
	ask(s, "some unknown", wire.Produce(p.Write(batch), topic.Partition(2).Write(batch), topic.Partition(-1).Write(batch)))
	s.produce("unknown topic", wire.NoSuchTopic().Partition(0), batch)
	s.produce("no name and no id", wire.Partition{}, batch)
	ask(s, "partition twice", wire.Produce(other.Write(wire.Values("first")), other.Write(wire.Values("second"))))
	ask(s, "after partition twice", wire.Fetch(other.At(2)))
	s.DeleteBefore(p.At(1))
	ask(s, "acks 1", wire.WithAcks(1, wire.Produce(p.Write(batch))))
	ask(s, "acks 2", wire.WithAcks(2, wire.Produce(p.Write(batch), topic.Partition(2).Write(batch))))
}

func produceDefects(s *session) {
	p := s.partition("log")
	s.DeleteBefore(p.At(s.Append(p, wire.Values("moves the log start")) + 1))
	for _, defect := range wire.Defects() {
		ask(s, defect.Name, wire.Produce(wire.Write{Partition: p, Records: defect.Records}))
	}
	ask(s, "result", wire.Fetch(p.At(1)))
}

// produceOddities sends what no client would, yet Kafka may accept.
func produceOddities(s *session) {
	plain := wire.Timestamps(1000, 3000, 2000)
	irregular := wire.Timestamps(1000).Append(wire.Record{Offset: 5, Timestamp: 2000})
	oddities := []struct {
		name    string
		records []byte
	}{
		{"irregular offsets", irregular.Bytes()},
		{"irregular compressed offsets", irregular.Compressed(wire.Gzip).Bytes()},
		{"bytes after the batch", slices.Concat(plain.Bytes(), []byte("extra"))},
		{"wrong max timestamp", plain.Edited(func(b *wire.Batch) { b.MaxTimestamp = 5 }).Bytes()},
		{"no timestamps", wire.Timestamps(-1, -1).Bytes()},
		{"negative timestamps", wire.Timestamps(-7).Bytes()},
		{"claims log append time", plain.Edited(func(b *wire.Batch) { b.Attributes |= wire.LogAppendTimeBit }).Bytes()},
		{"transactional without an id", plain.Edited(func(b *wire.Batch) { b.Attributes |= wire.TransactionalBit }).Bytes()},
		{"sequence without a producer", plain.From(wire.Producer{ID: -1, Epoch: -1}, 4).Bytes()},
		{"producer without an epoch", plain.From(wire.Producer{ID: 1 << 40, Epoch: -1}, 0).Bytes()},
	}
	topic := s.topic("log", int32(len(oddities)))
	for i, oddity := range oddities {
		p := topic.Partition(int32(i))
		ask(s, oddity.name, wire.Produce(wire.Write{Partition: p, Records: oddity.records}))
		ask(s, oddity.name+", fetched", wire.Fetch(p.At(0)))
	}
}

func produceUnderTopicRules(s *session) {
	recompressed := s.partition("recompressed", "compression.type=lz4", "message.timestamp.type=LogAppendTime")
	for _, codec := range wire.Codecs() {
		s.produce(codec.String(), recompressed, wire.Timestamps(1000, 2000).Compressed(codec))
	}
	ask(s, "recompressed", wire.Fetch(recompressed.At(0)))

	strict := s.partition("strict", "cleanup.policy=compact", "max.message.bytes=200", "message.timestamp.before.max.ms=3600000")
	var (
		good    = wire.Record{Timestamp: time.Now().UnixMilli(), Key: []byte("k")}
		keyless = wire.Record{Timestamp: good.Timestamp}
		old     = wire.Record{Timestamp: 1000, Key: good.Key}
	)
	s.produce("too large", strict, wire.Values(strings.Repeat("x", 200)))
	s.produce("keyless", strict, wire.NewBatch(good, keyless, good, keyless))
	s.produce("too old", strict, wire.NewBatch(good, old, old))
	s.produce("keyless then too old", strict, wire.NewBatch(keyless, old))
	s.produce("good", strict, wire.NewBatch(good))
}

func produceSequences(s *session) {
	p, producer := s.partition("log"), s.NewProducer()
	from := func(epoch int16, sequence int32) wire.Batch {
		return wire.Timestamps(1000, 2000).From(producer.Bumped(epoch), sequence)
	}
	for i := range int32(6) {
		s.produce(fmt.Sprint("batch ", i), p, from(0, 2*i))
	}
	s.DeleteBefore(p.At(1))
	s.produce("recent repeat", p, from(0, 2))
	s.produce("old repeat", p, from(0, 0))
	s.produce("overlap", p, from(0, 11))
	s.produce("gap", p, from(0, 13))
	s.produce("new epoch, not from 0", p, from(1, 12))
	s.produce("new epoch", p, from(1, 0))
	s.produce("old epoch", p, from(0, 12))
	s.produce("stranger", p, wire.Values("a").From(s.NewProducer(), 17))
	ask(s, "result", wire.Fetch(p.At(10)))

	s.produce("not from 0 in a new partition", s.partition("new"), from(0, 17))

	stamped := s.partition("stamped", "message.timestamp.type=LogAppendTime")
	s.produce("stamped", stamped, from(0, 0))
	s.produce("stamped repeat", stamped, from(0, 0))
}

func initProducerID(s *session) {
	s.NewProducer() // Waits until the broker has ids to give.
	first := ask(s, "first", wire.InitProducerID())
	ask(s, "second", wire.InitProducerID())
	req := wire.InitProducerID()
	req.ProducerID, req.ProducerEpoch = first.ProducerID, first.ProducerEpoch
	ask(s, "with an old id", req)
	req.ProducerEpoch = -1
	ask(s, "id without an epoch", req)
	req.ProducerID, req.ProducerEpoch = -1, 0
	ask(s, "epoch without an id", req)
	req = wire.InitProducerID()
	req.TransactionalID = new("")
	ask(s, "empty transactional id", req)
}
