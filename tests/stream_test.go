package tests

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/tests/wire"
)

const (
	streamPartitions = 4
	// streamWindow is how many records a stream keeps unacknowledged.
	streamWindow = 500
	// streamLimit bounds a stream's records, however fast the broker.
	streamLimit = 500_000
)

// A stream produces numbered values through an idempotent acks=all client that
// retries for ever, and notes where each was acknowledged.
type stream struct {
	t      *testing.T
	topic  wire.Topic
	client *kgo.Client
	stop   context.CancelFunc
	feeder sync.WaitGroup

	mu           sync.Mutex
	acknowledged map[string]place
	failure      error
}

type place struct {
	Partition int32
	Offset    int64
}

// startStream creates a topic through c and starts writing to it at addr.
func startStream(c client, addr string) *stream {
	c.t.Helper()
	return streamTo(c.t, c.newTopic(streamPartitions), kgo.SeedBrokers(addr))
}

// streamTo starts writing to a topic, through a client that opts connect.
func streamTo(t *testing.T, topic wire.Topic, opts ...kgo.Opt) *stream {
	t.Helper()
	franz, err := kgo.NewClient(append(opts,
		kgo.DefaultProduceTopic(topic.Name),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(8<<10), // Small, so that several are in flight.
		kgo.ProducerLinger(0),
		kgo.MaxBufferedRecords(streamWindow),
		kgo.UnknownTopicRetries(-1),
		kgo.StopProducerOnDataLossDetected(), // Carrying on would hide the loss.
		kgo.MetadataMinAge(50*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
	)...)
	wire.Check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	s := &stream{t: t, topic: topic, client: franz, stop: stop, acknowledged: make(map[string]place)}
	s.feeder.Go(func() { s.feed(ctx) })
	t.Cleanup(func() {
		franz.Close()
		s.feeder.Wait()
	})
	return s
}

func (s *stream) feed(ctx context.Context) {
	padding := strings.Repeat(".", 100)
	for i := 0; i < streamLimit && ctx.Err() == nil; i++ {
		// Stopping the stream must not abandon the records already handed over.
		s.client.Produce(context.WithoutCancel(ctx), kgo.StringRecord(fmt.Sprintf("%09d%s", i, padding)), s.note)
	}
}

func (s *stream) note(r *kgo.Record, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.acknowledged[string(r.Value)] = place{r.Partition, r.Offset}
	} else if s.failure == nil {
		s.failure = fmt.Errorf("a send failed for good: %w", err)
	}
}

func (s *stream) count() int {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	wire.Check(s.t, s.failure)
	return len(s.acknowledged)
}

// awaitProgress waits for acknowledgements that the running node must have sent.
func (s *stream) awaitProgress() {
	s.t.Helper()
	target := min(s.count()+4*streamWindow, streamLimit)
	wire.Await(s.t, "acknowledgements", func() bool { return s.count() >= target })
}

// finish ends the stream, and the test too unless the topic holds each value
// once, in the order sent and at the place acknowledged.
func (s *stream) finish(c client) {
	s.t.Helper()
	s.stop()
	ctx, cancel := context.WithTimeout(s.t.Context(), wire.Patience)
	defer cancel()
	wire.Check(s.t, s.client.Flush(ctx))
	s.feeder.Wait()
	wire.Check(s.t, s.client.Flush(ctx)) // The feeder may have been waiting with one more.

	acknowledged, stored := s.count(), 0
	for index := range int32(streamPartitions) {
		previous := ""
		for _, r := range c.Records(s.topic.Partition(index)) {
			value, found := string(r.Value), place{index, r.Offset}
			if promised := s.acknowledged[value]; found != promised || value <= previous {
				s.t.Fatalf("value %.9s is at %v after %.9s, but was acknowledged at %v", value, found, previous, promised)
			}
			previous = value
			stored++
		}
	}
	wire.Expect(s.t, "records stored", stored, acknowledged)
}
