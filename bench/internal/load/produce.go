package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Shape says how records are produced.
type Shape struct {
	Producers   int // Clients, each with its own connections and producer id.
	RecordBytes int // At least 16.
	InFlight    int // The most records that one producer leaves unacknowledged.
	BatchBytes  int // If set, records linger to fill batches of this size.
	Rate        int // If set, the records per second that each producer offers.
}

// A Limit ends a run at whichever of its bounds comes first. Zero is no bound.
type Limit struct {
	Duration time.Duration
	Bytes    int64
}

func (l Limit) reached(elapsed time.Duration, bytes int64) bool {
	return l.Duration > 0 && elapsed >= l.Duration || l.Bytes > 0 && bytes >= l.Bytes
}

// Produced is what a run got acknowledged.
type Produced struct {
	Tally
	Batches int64
	Elapsed time.Duration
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
	opts := []kgo.Opt{kgo.WithHooks(&s.batches), kgo.MaxBufferedRecords(2 * shape.InFlight)}
	if shape.BatchBytes > 0 {
		opts = append(opts, kgo.ProducerBatchMaxBytes(int32(shape.BatchBytes)), kgo.ProducerLinger(5*time.Millisecond))
	}
	var err error
	s.clients, err = newFleet(ctx, topic.Brokers, shape.Producers, func(int) []kgo.Opt { return opts })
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
	limit.Bytes /= int64(s.shape.Producers)
	senders := make([]*sender, len(s.clients))
	for i := range senders {
		senders[i] = newSender(s.topic, s.shape, s.origin)
	}
	s.batches.Store(0)
	start := time.Now()
	err := s.clients.each(ctx, func(ctx context.Context, i int, client *kgo.Client) error {
		// Starting apart spreads the producers over the partitions.
		return senders[i].send(ctx, client, int64(i), limit)
	})
	if err != nil {
		return Produced{}, fmt.Errorf("produce to %s: %w", s.topic.Name, err)
	}
	produced := Produced{Elapsed: time.Since(start), Batches: s.batches.Load()}
	for _, sender := range senders {
		produced.merge(sender.acknowledged)
		produced.Latencies = append(produced.Latencies, sender.latencies...)
	}
	s.written.merge(produced.Tally)
	return produced, nil
}

// batchCounter shows whether batches were as full as the shape intends.
type batchCounter struct{ atomic.Int64 }

func (c *batchCounter) OnProduceBatchWritten(kgo.BrokerMetadata, string, int32, kgo.ProduceBatchMetrics) {
	c.Add(1)
}
