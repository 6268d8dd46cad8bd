package client

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"
)

// ErrClosed is returned by a producer or consumer that has been closed.
var ErrClosed = kgo.ErrClientClosed

// A Receipt says where a record was stored.
type Receipt struct {
	TopicPartition
	Offset    int64
	Timestamp time.Time
}

// Producer sends records. It is safe for concurrent use.
type Producer[K, V any] struct {
	kafka  *kgo.Client
	format format[K, V]
	chain  producerChain

	// buffer is ours, because franz-go ties the wait for room to a context whose
	// end fails the record, and with it every other record of that partition.
	buffer      *semaphore.Weighted
	bufferBytes int64

	closeOnce sync.Once
	closeErr  error
}

// NewProducer returns a producer for a topic that exists; see [Topic.Ensure].
// It connects at the first send. The caller closes it.
func NewProducer[K, V any](cluster Cluster, topic Topic[K, V], config ProducerConfig) (*Producer[K, V], error) {
	options, err := config.kafkaOptions()
	if err != nil {
		return nil, err
	}
	kafka, err := kgo.NewClient(clientOptions(cluster, options, config.Options)...)
	if err != nil {
		return nil, err
	}
	bufferBytes := cmp.Or(config.BufferBytes, 32<<20)
	return &Producer[K, V]{
		kafka: kafka, format: topic.format(), chain: producerChain{config.Interceptors, cmp.Or(config.Logger, slog.Default())},
		buffer: semaphore.NewWeighted(bufferBytes), bufferBytes: bufferBytes,
	}, nil
}

// Send waits until the message is acknowledged. If ctx ends first, the message
// may still be stored.
func (p *Producer[K, V]) Send(ctx context.Context, message Message[K, V]) (Receipt, error) {
	var receipt Receipt
	outcome := make(chan error, 1)
	p.SendAsync(ctx, message, func(r Receipt, err error) {
		receipt = r
		outcome <- err
	})
	select {
	case err := <-outcome:
		return receipt, err
	case <-ctx.Done():
		return Receipt{}, ctx.Err()
	}
}

// SendAsync returns once the message is in the buffer, and ctx bounds only the
// wait for room there.
//
// It calls done exactly once with the outcome, in order of sending for each
// partition. That holds up other acknowledgements, so done must be quick and must
// not call the producer. If done is nil, a failure is logged.
func (p *Producer[K, V]) SendAsync(ctx context.Context, message Message[K, V], done func(Receipt, error)) {
	if done == nil {
		done = p.logFailure
	}
	raw, err := p.format.encode(message)
	if err != nil {
		done(Receipt{}, err)
		return
	}
	size := min(footprint(raw), p.bufferBytes)
	if err := p.buffer.Acquire(ctx, size); err != nil {
		done(Receipt{}, err)
		return
	}
	if p.kafka.Context().Err() != nil {
		p.buffer.Release(size)
		done(Receipt{}, ErrClosed)
		return
	}
	raw.Context = context.WithoutCancel(ctx)
	p.chain.send(raw)
	p.kafka.Produce(context.Background(), raw, func(raw *kgo.Record, err error) {
		defer p.buffer.Release(size)
		if p.chain.ack(raw, err); err != nil {
			done(Receipt{}, fmt.Errorf("send to %s: %w", raw.Topic, err))
			return
		}
		done(Receipt{partitionOf(raw), raw.Offset, raw.Timestamp}, nil)
	})
}

func (p *Producer[K, V]) logFailure(_ Receipt, err error) {
	if err != nil {
		p.chain.logger.Error("a record was not sent", "error", err)
	}
}

// Flush sends whatever lingers, and waits until every message has its outcome.
func (p *Producer[K, V]) Flush(ctx context.Context) error { return p.kafka.Flush(ctx) }

// Close flushes for up to 30 seconds, fails the messages that remain with
// [ErrClosed], and disconnects. Calling it again returns the same result.
func (p *Producer[K, V]) Close() error {
	p.closeOnce.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		if err := p.Flush(ctx); err != nil {
			p.closeErr = fmt.Errorf("%d records were not acknowledged: %w", p.kafka.BufferedProduceRecords(), err)
		}
		p.kafka.Close()
		// The buffer is empty once the last callback has returned.
		_ = p.buffer.Acquire(context.Background(), p.bufferBytes) // Only a context can fail it.
		p.buffer.Release(p.bufferBytes)
		p.chain.close()
	})
	return p.closeErr
}
