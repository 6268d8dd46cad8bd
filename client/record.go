package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// anyPartition marks a raw record whose partition is left to the partitioner.
const anyPartition = -1

// A Header is a name and bytes that travel with a record.
type Header = kgo.RecordHeader

// Message is a record to be sent.
type Message[K, V any] struct {
	// Key picks the partition. One that encodes to no bytes, such as "", is no key.
	Key   K
	Value V
	// Tombstone sends no value, which deletes the key from a compacted topic.
	Tombstone bool
	Headers   []Header
	// Timestamp defaults to the time of sending.
	Timestamp time.Time
	// Topic defaults to the producer's.
	Topic string
	// Partition, as in new(int32(2)), overrules the key and any partitioner.
	Partition *int32
}

// Record is a record that was consumed.
type Record[K, V any] struct {
	TopicPartition
	Offset int64
	// Key is zero if the record has none, and so is the Value of a Tombstone.
	Key       K
	Value     V
	Tombstone bool
	Headers   []Header
	Timestamp time.Time
	// Context carries what interceptors attached, such as a trace. It is never nil.
	// In a subscription it ends if the actor outlasts the DrainTimeout.
	Context context.Context
}

// A RecordError says which record could not be decoded or handled.
type RecordError struct {
	Record *kgo.Record
	Err    error
}

func (e *RecordError) Error() string {
	return fmt.Sprintf("%s, offset %d: %v", partitionOf(e.Record).label(), e.Record.Offset, e.Err)
}

func (e *RecordError) Unwrap() error { return e.Err }

// format converts between a topic's types and raw records.
type format[K, V any] struct {
	topic string
	key   Codec[K]
	value Codec[V]
}

func (t Topic[K, V]) format() format[K, V] {
	return format[K, V]{t.Name, orDefault(t.Key), orDefault(t.Value)}
}

func (f format[K, V]) encode(m Message[K, V]) (_ *kgo.Record, err error) {
	raw := &kgo.Record{Topic: cmp.Or(m.Topic, f.topic), Partition: anyPartition, Headers: slices.Clone(m.Headers), Timestamp: m.Timestamp}
	if m.Partition != nil {
		if raw.Partition = *m.Partition; raw.Partition < 0 {
			return nil, fmt.Errorf("partition %d is negative", raw.Partition)
		}
	}
	if raw.Key, err = f.key.Encode(m.Key); err != nil {
		return nil, fmt.Errorf("encode the key: %w", err)
	} else if len(raw.Key) == 0 {
		raw.Key = nil
	}
	if m.Tombstone {
		return raw, nil
	}
	if raw.Value, err = f.value.Encode(m.Value); err != nil {
		return nil, fmt.Errorf("encode the value: %w", err)
	} else if raw.Value == nil { // It must not be taken for a tombstone.
		raw.Value = []byte{}
	}
	return raw, nil
}

func (f format[K, V]) decode(raw *kgo.Record) (_ *Record[K, V], err error) {
	r := &Record[K, V]{
		TopicPartition: partitionOf(raw), Offset: raw.Offset, Tombstone: raw.Value == nil,
		Headers: raw.Headers, Timestamp: raw.Timestamp, Context: raw.Context,
	}
	if raw.Key != nil {
		if r.Key, err = f.key.Decode(raw.Key); err != nil {
			return nil, fmt.Errorf("decode the key: %w", err)
		}
	}
	if !r.Tombstone {
		if r.Value, err = f.value.Decode(raw.Value); err != nil {
			return nil, fmt.Errorf("decode the value: %w", err)
		}
	}
	return r, nil
}

// footprint is about how much memory a raw record takes.
func footprint(raw *kgo.Record) int64 {
	const overhead = 200
	size := overhead + len(raw.Key) + len(raw.Value)
	for _, h := range raw.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return int64(size)
}
