package client

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Acks says who must have a record before its send succeeds.
type Acks int

// Only AllAcks loses nothing, and only with it are retries free of duplicates.
const (
	AllAcks   Acks = iota // Every in-sync replica.
	LeaderAck             // The leader alone.
	NoAck                 // Nobody. Receipts have no true offset.
)

// Compression is how batches are compressed.
type Compression int

// The compressions that Kafka's protocol has.
const (
	NoCompression Compression = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// ProducerConfig tunes a [Producer]. The zero value sends at once, in order,
// and neither loses nor repeats a record.
type ProducerConfig struct {
	// Acks defaults to AllAcks.
	Acks Acks
	// Compression defaults to none.
	Compression Compression
	// BatchBytes limits a batch, and so a record. It defaults to 1,000,012.
	BatchBytes int32
	// Linger is how long a batch waits for more records. By default it does not,
	// and records gather only while an earlier batch is under way.
	Linger time.Duration
	// BufferBytes limits the memory of unacknowledged records; at the limit,
	// sending waits. It defaults to 32 MiB.
	BufferBytes int64
	// Retries is how often a failed batch is sent again. Zero means until it
	// succeeds, and -1 never. With AllAcks, a batch whose fate is unknown is
	// retried regardless, until a broker answers.
	Retries int
	// Partitioner defaults to Java's rule: the murmur2 hash of the key or, with
	// no key, one partition for 64 KiB and then another.
	Partitioner Partitioner
	// Interceptors default to none.
	Interceptors []ProducerInterceptor
	// Logger is told of failures that no call can return. It defaults to slog.Default().
	Logger *slog.Logger
	// Options are for franz-go, and overrule the fields above.
	Options []kgo.Opt
}

func (c ProducerConfig) kafkaOptions() ([]kgo.Opt, error) {
	acks, knownAcks := map[Acks]kgo.Acks{AllAcks: kgo.AllISRAcks(), LeaderAck: kgo.LeaderAck(), NoAck: kgo.NoAck()}[c.Acks]
	codec, knownCodec := map[Compression]kgo.CompressionCodec{
		NoCompression: kgo.NoCompression(), Gzip: kgo.GzipCompression(), Snappy: kgo.SnappyCompression(),
		LZ4: kgo.Lz4Compression(), Zstd: kgo.ZstdCompression(),
	}[c.Compression]
	switch {
	case !knownAcks:
		return nil, fmt.Errorf("unknown Acks %d", c.Acks)
	case !knownCodec:
		return nil, fmt.Errorf("unknown Compression %d", c.Compression)
	case c.BatchBytes < 0 || c.BufferBytes < 0 || c.Linger < 0:
		return nil, fmt.Errorf("negative BatchBytes %d, BufferBytes %d or Linger %v", c.BatchBytes, c.BufferBytes, c.Linger)
	}
	options := []kgo.Opt{
		kgo.RequiredAcks(acks), kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(c.Linger),
		kgo.ProducerBatchMaxBytes(cmp.Or(c.BatchBytes, 1_000_012)),
		kgo.MaxBufferedRecords(math.MaxInt32), // The Producer has its own limit.
		kgo.RecordPartitioner(partitioning{c.Partitioner}),
	}
	if c.Acks != AllAcks {
		options = append(options, kgo.DisableIdempotentWrite())
	}
	if c.Retries != 0 {
		options = append(options, kgo.RecordRetries(max(c.Retries, 0)))
	}
	return options, nil
}
