package client

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// backlog holds one partition's fetched records, and pauses the fetching while
// they are too many.
type backlog struct {
	kafka     *kgo.Client
	partition TopicPartition
	limit     int64
	// ready holds a token while there are records.
	ready chan struct{}

	mu      sync.Mutex
	records []*kgo.Record
	bytes   int64
	paused  bool
}

func (b *backlog) push(records []*kgo.Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.records = append(b.records, records...)
	for _, raw := range records {
		b.bytes += footprint(raw)
	}
	b.signal()
	b.setPaused(b.paused || b.bytes >= b.limit)
}

// pop is for whoever took the token.
func (b *backlog) pop() *kgo.Record {
	b.mu.Lock()
	defer b.mu.Unlock()
	raw := b.records[0]
	b.records[0], b.records = nil, b.records[1:]
	b.bytes -= footprint(raw)
	select {
	case <-b.ready: // A push may have added one since it was taken.
	default:
	}
	b.signal()
	b.setPaused(b.paused && b.bytes > b.limit/2)
	return raw
}

// release undoes any pause, which would otherwise outlast the assignment.
func (b *backlog) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.setPaused(false)
}

func (b *backlog) signal() {
	if len(b.records) > 0 && len(b.ready) == 0 {
		b.ready <- struct{}{}
	}
}

func (b *backlog) setPaused(paused bool) {
	switch {
	case paused && !b.paused:
		b.kafka.PauseFetchPartitions(b.partition.asSet())
	case !paused && b.paused:
		b.kafka.ResumeFetchPartitions(b.partition.asSet())
	}
	b.paused = paused
}
