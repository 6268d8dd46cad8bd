package client

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/sleep"
)

// TopicPartition names one partition.
type TopicPartition struct {
	Topic     string
	Partition int32
}

// Offsets holds, for each partition, the offset of the next record to be read:
// one more than that of the last one handled.
type Offsets map[TopicPartition]int64

// A Position is a place in a partition. The zero value is [Earliest].
type Position struct {
	kind   positionKind
	offset int64
	time   time.Time
}

type positionKind int

const (
	earliest positionKind = iota
	latest
	atOffset
	atTime
)

// Earliest is the oldest record that is still kept.
func Earliest() Position { return Position{} }

// Latest is the next record to be written.
func Latest() Position { return Position{kind: latest} }

// AtOffset is the record with that offset.
func AtOffset(offset int64) Position { return Position{kind: atOffset, offset: offset} }

// AtTime is the first record stamped at or after t, or else [Latest].
func AtTime(t time.Time) Position { return Position{kind: atTime, time: t} }

// resolve finds a position's offset in each of the partitions, waiting for any
// that has no leader.
func (s *source) resolve(ctx context.Context, position Position, partitions []TopicPartition) (Offsets, error) {
	offsets := make(Offsets)
	if position.kind == atOffset {
		if position.offset < 0 {
			return nil, fmt.Errorf("offset %d is negative", position.offset)
		}
		for _, p := range partitions {
			offsets[p] = position.offset
		}
		return offsets, nil
	}
	for len(offsets) < len(partitions) {
		listed, err := s.list(ctx, position)
		for _, p := range partitions {
			found, ok := listed.Lookup(p.Topic, p.Partition)
			if !ok {
				found.Err = cmp.Or(err, listed[p.Topic][-1].Err, error(kerr.UnknownTopicOrPartition))
			}
			if found.Err == nil {
				offsets[p] = found.Offset
				continue
			}
			if !kerr.IsRetriable(found.Err) || sleep.For(ctx, metadataAge) != nil {
				return nil, fmt.Errorf("find an offset in %s: %w", p.label(), found.Err)
			}
			break
		}
	}
	return offsets, nil
}

func (s *source) list(ctx context.Context, position Position) (kadm.ListedOffsets, error) {
	switch admin := kadm.NewClient(s.kafka); {
	case position.kind == earliest:
		return admin.ListStartOffsets(ctx, s.topics...)
	case position.kind == atTime:
		return admin.ListOffsetsAfterMilli(ctx, max(0, position.time.UnixMilli()), s.topics...)
	case s.config.ReadUncommitted:
		return admin.ListEndOffsets(ctx, s.topics...)
	default:
		return admin.ListCommittedOffsets(ctx, s.topics...)
	}
}

// progress is Offsets with leader epochs, by which a consumer notices that a log was truncated.
type progress map[TopicPartition]kgo.EpochOffset

func withoutEpochs(offsets Offsets) progress {
	p := make(progress)
	for partition, offset := range offsets {
		p[partition] = kgo.EpochOffset{Epoch: -1, Offset: offset}
	}
	return p
}

func partitionOf(raw *kgo.Record) TopicPartition { return TopicPartition{raw.Topic, raw.Partition} }

// nested gives a map the shape that franz-go takes.
func nested[T any](flat map[TopicPartition]T) map[string]map[int32]T {
	byTopic := make(map[string]map[int32]T)
	for p, value := range flat {
		if byTopic[p.Topic] == nil {
			byTopic[p.Topic] = make(map[int32]T)
		}
		byTopic[p.Topic][p.Partition] = value
	}
	return byTopic
}

func (p TopicPartition) asSet() map[string][]int32 {
	return map[string][]int32{p.Topic: {p.Partition}}
}

func comparePartitions(a, b TopicPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// label names a partition in errors. As a String method, it would be promoted to
// Record and hide the rest of it from fmt.
func (p TopicPartition) label() string { return fmt.Sprintf("%s-%d", p.Topic, p.Partition) }
