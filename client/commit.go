package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Commit stores, as the group's offsets, the position after every record returned so far.
func (c *Consumer[K, V]) Commit(ctx context.Context) error {
	return c.source.commit(ctx, nested(c.source.snapshot()))
}

// CommitOffsets stores the given offsets.
func (c *Consumer[K, V]) CommitOffsets(ctx context.Context, offsets Offsets) error {
	return c.source.commit(ctx, nested(withoutEpochs(offsets)))
}

// CommitAsync is [Consumer.Commit] without the wait. Commits take effect in the
// order that they were made. It calls done, which must not commit, from another
// goroutine; if done is nil, a failure is logged.
func (c *Consumer[K, V]) CommitAsync(done func(error)) {
	s := c.source
	if done == nil {
		done = s.logCommit
	}
	s.kafka.CommitOffsets(s.kafka.Context(), nested(s.snapshot()), s.onCommit(done))
}

func (s *source) commit(ctx context.Context, offsets map[string]map[int32]kgo.EpochOffset) (err error) {
	s.kafka.CommitOffsetsSync(ctx, offsets, s.onCommit(func(outcome error) { err = outcome }))
	return err
}

// onCommit reads a commit's reply, for the interceptors and for done.
func (s *source) onCommit(done func(error)) func(*kgo.Client, *kmsg.OffsetCommitRequest, *kmsg.OffsetCommitResponse, error) {
	return func(_ *kgo.Client, request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
		if err != nil {
			done(fmt.Errorf("commit: %w", err))
			return
		}
		stored, names := make(Offsets), make(map[[16]byte]string) // Newer replies name topics by id.
		for _, topic := range request.Topics {
			names[topic.TopicID] = topic.Topic
			for _, p := range topic.Partitions {
				stored[TopicPartition{topic.Topic, p.Partition}] = p.Offset
			}
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if refusal := kerr.ErrorForCode(p.ErrorCode); refusal != nil {
					refused := TopicPartition{cmp.Or(topic.Topic, names[topic.TopicID]), p.Partition}
					delete(stored, refused)
					err = errors.Join(err, fmt.Errorf("commit %s: %w", refused.label(), refusal))
				}
			}
		}
		s.chain.commit(stored)
		done(err)
	}
}

func (s *source) logCommit(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		s.config.Logger.Warn("offsets were not committed, so their records may be delivered again", "group", s.config.Group, "error", err)
	}
}
