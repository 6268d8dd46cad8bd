package load

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// A Shape says how records are produced.
type Shape struct {
	Producers   int  // Clients, each with its own connections and producer id.
	RecordBytes int  // At least 16.
	InFlight    int  // The most records that one producer leaves unacknowledged.
	BatchBytes  int  // If set, records linger to fill batches of this size.
	Rate        int  // If set, the records per second that each producer offers.
	Keyed       bool // Records have keys, whose hashes choose their partitions.
	Compressed  bool // Values are log lines, and batches are compressed with LZ4.
}

func (s Shape) options() []kgo.Opt {
	opts := []kgo.Opt{kgo.MaxBufferedRecords(2 * s.InFlight)}
	if s.BatchBytes > 0 {
		opts = append(opts, kgo.ProducerBatchMaxBytes(int32(s.BatchBytes)), kgo.ProducerLinger(5*time.Millisecond))
	}
	if s.Keyed {
		opts = append(opts, kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil))) // Hashes as Kafka's own producer does.
	}
	if s.Compressed {
		opts = append(opts, kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	}
	return opts
}

func (s Shape) newRecord(topic string) *kgo.Record {
	newValue := randomValue
	if s.Compressed {
		newValue = textValue
	}
	record := &kgo.Record{Topic: topic, Value: newValue(s.RecordBytes)}
	if s.Keyed {
		record.Key = record.Value[serialAt:dueAt]
	}
	return record
}

// A Limit ends a run at whichever of its bounds comes first. Zero is no bound.
type Limit struct {
	Duration time.Duration
	Bytes    int64
	Stop     *atomic.Bool // Ends the run once it is set.
}

func (l Limit) reached(elapsed time.Duration, bytes int64) bool {
	return l.Duration > 0 && elapsed >= l.Duration || l.Bytes > 0 && bytes >= l.Bytes || l.Stop != nil && l.Stop.Load()
}

// Produced is what a run got acknowledged.
type Produced struct {
	Tally
	Batches    int64
	BatchBytes int64 // Of the records in all the batches, as they were sent.
	Elapsed    time.Duration
	// Latencies run from when a record was due until it was acknowledged.
	Latencies Latencies
}

// A Stream is a set of connected producers that write to one topic.
type Stream struct {
	topic   Topic
	shape   Shape
	clients fleet
	origin  time.Time // Due times in records count from here.
	batches batchCounter
	written Tally
}

// NewStream connects the producers. Each writes one record, so that a run does
// not pay for metadata, producer ids or connections.
func NewStream(ctx context.Context, topic Topic, shape Shape) (*Stream, error) {
	s := &Stream{topic: topic, shape: shape, origin: time.Now()}
	opts := append(shape.options(), kgo.WithHooks(&s.batches))
	opts = append(opts, topic.Options...)
	var err error
	s.clients, err = newFleet(ctx, topic.Brokers, shape.Producers, func(int) []kgo.Opt { return slices.Clone(opts) })
	if err != nil {
		return nil, err
	}
	if _, err := s.Run(ctx, Limit{Bytes: int64(shape.Producers * shape.RecordBytes)}); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close disconnects the producers.
func (s *Stream) Close() { s.clients.close() }

// Topic returns where the stream writes.
func (s *Stream) Topic() Topic { return s.topic }

// Written returns all that the stream has had acknowledged.
func (s *Stream) Written() Tally { return s.written }

// Run produces up to the limit and waits for the last acknowledgement.
func (s *Stream) Run(ctx context.Context, limit Limit) (Produced, error) {
	s.batches.count.Store(0)
	s.batches.bytes.Store(0)
	produced, err := Drive(ctx, s.clients, s.topic, s.shape, s.origin, limit)
	if err != nil {
		return Produced{}, err
	}
	produced.Batches, produced.BatchBytes = s.batches.count.Load(), s.batches.bytes.Load()
	s.written.Merge(produced.Tally)
	return produced, nil
}

// A Producer sends records, and calls done for one at a time. A franz-go client is one.
type Producer interface {
	Produce(ctx context.Context, record *kgo.Record, done func(*kgo.Record, error))
}

// Drive has each producer send records of the shape up to their common limit,
// and waits for the last acknowledgement. Due times count from origin.
func Drive[P Producer](ctx context.Context, producers []P, topic Topic, shape Shape, origin time.Time, limit Limit) (Produced, error) {
	limit.Bytes /= int64(len(producers))
	senders := make([]*sender, len(producers))
	for i := range senders {
		senders[i] = newSender(topic, shape, origin)
	}
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for i, producer := range producers {
		// Starting apart spreads the producers over the partitions.
		first := int64(i * max(1, topic.Partitions/len(producers)))
		group.Go(func() error { return senders[i].send(ctx, producer, first, limit) })
	}
	if err := group.Wait(); err != nil {
		return Produced{}, fmt.Errorf("produce to %s: %w", topic.Name, err)
	}
	produced := Produced{Elapsed: time.Since(start)}
	for _, sender := range senders {
		produced.Merge(sender.acknowledged)
		produced.Latencies = append(produced.Latencies, sender.latencies...)
	}
	return produced, nil
}

// batchCounter shows whether batches were as full as the shape intends.
type batchCounter struct{ count, bytes atomic.Int64 }

func (c *batchCounter) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.ProduceBatchMetrics) {
	c.count.Add(1)
	c.bytes.Add(int64(batch.CompressedBytes))
}
