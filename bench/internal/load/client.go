package load

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// retryInterval replaces franz-go's backoffs of 250 ms to 5 s, which would
// hide how soon a broker is ready again.
const retryInterval = 10 * time.Millisecond

// A Topic is where load goes.
type Topic struct {
	Brokers    []string
	Name       string
	Partitions int
	// Options are given to its streams and readers.
	Options []kgo.Opt
}

// NewClient returns a client that retries promptly and compresses nothing.
// Like any franz-go client, it produces idempotently with acks=all.
func NewClient(brokers []string, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryInterval }),
		kgo.RequestRetries(int(time.Minute / retryInterval)),
		kgo.UnknownTopicRetries(-1),
		kgo.MetadataMinAge(retryInterval),
		kgo.DisableClientMetrics(),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
	}, opts...)...)
}
