package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Consumer reads records, in order within each partition. Its methods are for
// one goroutine, except that Lag, and the commits of a [RebalanceListener], may
// come from any. To interrupt it, end the context that it polls with.
//
// A group does not rebalance while this member handles what it has polled, and
// gives the member up if it does not poll again within a minute of wanting to.
type Consumer[K, V any] struct {
	source *source
	format format[K, V]

	fetched  []*kgo.Record // Not yet returned.
	returned []*kgo.Record // By the latest call, and so maybe not yet handled.

	closeOnce sync.Once
	closeErr  error
}

// NewConsumer returns a consumer of a topic that exists; see [Topic.Ensure].
// Once it has returned, ctx has no effect. The caller closes the consumer.
func NewConsumer[K, V any](ctx context.Context, cluster Cluster, topic Topic[K, V], config ConsumerConfig) (*Consumer[K, V], error) {
	s, err := newSource(cluster, topic.Name, config)
	if err != nil {
		return nil, err
	}
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	return &Consumer[K, V]{source: s, format: topic.format()}, nil
}

// Poll waits for records, and returns either some or an error. A record that
// cannot be decoded is a [*RecordError] in its turn, and polling again goes past
// it. Only [ErrClosed] and the end of ctx are final.
func (c *Consumer[K, V]) Poll(ctx context.Context) ([]*Record[K, V], error) {
	return c.next(ctx, c.maxRecords())
}

// Records yields what Poll returns, one record or error at a time, until ctx
// ends or the consumer is closed. A loop that is left early loses nothing: the
// next one goes on from the next record.
func (c *Consumer[K, V]) Records(ctx context.Context) iter.Seq2[*Record[K, V], error] {
	return func(yield func(*Record[K, V], error) bool) {
		for {
			switch records, err := c.next(ctx, 1); {
			case err == nil:
				if !yield(records[0], nil) {
					return
				}
			case errors.Is(err, ctx.Err()), errors.Is(err, ErrClosed), !yield(nil, err):
				return
			}
		}
	}
}

func (c *Consumer[K, V]) maxRecords() int { return cmp.Or(c.source.config.MaxPollRecords, 500) }

func (c *Consumer[K, V]) next(ctx context.Context, limit int) (records []*Record[K, V], err error) {
	for len(records) == 0 && err == nil {
		c.markReturned()
		if err = ctx.Err(); err == nil && len(c.fetched) == 0 {
			err = c.fetch(ctx)
		}
		if err == nil {
			records, err = c.decode(limit)
		}
	}
	return records, err
}

// markReturned counts records as handled, for automatic commits.
func (c *Consumer[K, V]) markReturned() {
	c.source.kafka.MarkCommitRecords(c.returned...)
	c.returned = nil
}

func (c *Consumer[K, V]) fetch(ctx context.Context) error {
	kafka := c.source.kafka
	kafka.AllowRebalance()
	fetches := kafka.PollRecords(ctx, c.maxRecords())
	if c.fetched = fetches.Records(); len(c.fetched) == 0 {
		kafka.AllowRebalance()
	}
	for _, raw := range c.fetched {
		c.source.chain.consume(context.Background(), raw)
	}
	return fetchError(fetches)
}

// decode takes records up to the first bad one, or else that one alone.
func (c *Consumer[K, V]) decode(limit int) (records []*Record[K, V], err error) {
	taken := 0
	for ; taken < len(c.fetched) && len(records) < limit && err == nil; taken++ {
		raw := c.fetched[taken]
		if raw.Attrs.IsControl() {
			continue
		}
		if record, cause := c.format.decode(raw); cause == nil {
			records = append(records, record)
		} else if len(records) == 0 {
			err = &RecordError{raw, cause}
		} else {
			break
		}
	}
	for taken < len(c.fetched) && c.fetched[taken].Attrs.IsControl() {
		taken++
	}
	c.returned, c.fetched = c.fetched[:taken], c.fetched[taken:]
	c.source.advance(c.returned...)
	return records, err
}

// Seek makes the next record from a partition the one at the position. A member
// of a group can seek only in partitions that it has; to choose where they
// begin, see [RebalanceListener].
func (c *Consumer[K, V]) Seek(ctx context.Context, partition TopicPartition, position Position) error {
	s := c.source
	if _, assigned := s.snapshot()[partition]; !assigned {
		return fmt.Errorf("cannot seek in %s, which is not assigned to this consumer", partition.label())
	}
	offsets, err := s.resolve(ctx, position, []TopicPartition{partition})
	if err != nil {
		return err
	}
	s.move(partition, offsets[partition])
	superseded := func(raw *kgo.Record) bool { return partitionOf(raw) == partition }
	c.fetched, c.returned = slices.DeleteFunc(c.fetched, superseded), slices.DeleteFunc(c.returned, superseded)
	return nil
}

// Lag returns how many offsets remain to be read in each partition that this consumer has.
func (c *Consumer[K, V]) Lag(ctx context.Context) (map[TopicPartition]int64, error) {
	return c.source.lag(ctx)
}

// Close leaves the group and disconnects. It cannot know whether the records
// returned last were handled, so it does not commit those; [Consumer.Commit]
// does. Calling it again returns the same result.
func (c *Consumer[K, V]) Close() error {
	c.closeOnce.Do(func() {
		c.fetched, c.returned = nil, nil
		c.closeErr = c.source.close()
	})
	return c.closeErr
}
