package load

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// patience is how long a consumer waits for a record before calling it lost.
const patience = 30 * time.Second

// A reader consumes a topic from its start and tallies what it gets.
type reader struct {
	client   *kgo.Client
	consumed Tally
}

func newReader(topic Topic, opts ...kgo.Opt) (*reader, error) {
	opts = append(opts, topic.Options...)
	client, err := NewClient(topic.Brokers, append(opts,
		kgo.ConsumeTopics(topic.Name),
		kgo.FetchMaxWait(500*time.Millisecond), // As in Kafka's own consumer.
	)...)
	return &reader{client: client}, err
}

// readUntil polls until it has count records in all, showing each to visit if that is set.
func (r *reader) readUntil(ctx context.Context, count int64, visit func(*kgo.Record)) error {
	for r.consumed.Records < count {
		pollCtx, cancel := context.WithTimeout(ctx, patience)
		fetches := r.client.PollFetches(pollCtx)
		cancel()
		fetches.EachRecord(func(record *kgo.Record) {
			r.consumed.Add(record.Value)
			if visit != nil {
				visit(record)
			}
		})
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("consume, after %d of %d records: %w", r.consumed.Records, count, err)
		}
	}
	return nil
}

// Consume reads the topic and fails unless it finds what was produced. It
// returns the time from making its client until the last record.
func Consume(ctx context.Context, topic Topic, produced Tally, opts ...kgo.Opt) (time.Duration, error) {
	start := time.Now()
	r, err := newReader(topic, opts...)
	if err != nil {
		return 0, err
	}
	defer r.client.Close()
	if err := r.readUntil(ctx, produced.Records, nil); err != nil {
		return 0, err
	}
	return time.Since(start), r.consumed.Verify(produced)
}

// Verify reads the stream's topic and fails unless it holds what the stream
// and any others wrote.
func (s *Stream) Verify(ctx context.Context, others ...*Stream) error {
	produced := s.written
	for _, other := range others {
		produced.Merge(other.written)
	}
	_, err := Consume(ctx, s.topic, produced)
	return err
}

// RunTailed offers the stream's fixed rate for the duration while a consumer
// follows. It returns how long after it was due each record was consumed.
func (s *Stream) RunTailed(ctx context.Context, duration time.Duration) (Latencies, error) {
	r, err := newReader(s.topic)
	if err != nil {
		return nil, err
	}
	defer r.client.Close()
	if err := r.readUntil(ctx, s.written.Records, nil); err != nil {
		return nil, err
	}

	offered := int64(duration.Seconds()*float64(s.shape.Rate)+1) * int64(s.shape.Producers)
	total := s.written.Records + offered
	latencies := make(Latencies, 0, offered)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := s.Run(ctx, Limit{Bytes: offered * int64(s.shape.RecordBytes)})
		return err
	})
	group.Go(func() error {
		return r.readUntil(ctx, total, func(record *kgo.Record) {
			latencies = append(latencies, time.Since(s.origin)-dueTime(record.Value))
		})
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return latencies, r.consumed.Verify(s.written)
}
