package collector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/troupe-broker/troupe/internal/feed"
	"github.com/troupe-broker/troupe/internal/sleep"
)

// attemptTimeout bounds each try at something that is then tried again. It is
// also the longest that a killed collector's transaction holds up readers.
const attemptTimeout = 30 * time.Second

// cluster makes clients, and decides which of their failures to wait out.
type cluster struct {
	options    []kgo.Opt
	codec      kgo.CompressionCodec
	logger     *slog.Logger
	complaints rate.Sometimes
	batchBytes map[string]int32 // By topic, once prepared.
}

func newCluster(compression string, around Surroundings) (c *cluster, err error) {
	c = &cluster{logger: around.Logger, complaints: rate.Sometimes{Interval: 30 * time.Second}, batchBytes: make(map[string]int32)}
	c.options = append(slices.Clone(around.ClientOptions), kgo.WithHooks(c))
	if compression != "" {
		c.codec, err = feed.Codec(compression)
	}
	return c, err
}

// OnBrokerConnect tells of an outage that a client is waiting out by itself.
func (c *cluster) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" && !errors.Is(err, context.Canceled) {
		c.complaints.Do(func() { c.logger.Warn("cannot reach a broker, and will keep trying", "error", err) })
	}
}

func (c *cluster) newClient(extra ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(c.options, extra)...)
	if err != nil {
		return nil, lastingError{err}
	}
	return client, nil
}

// newProducer takes a record's Partition to be its lane.
func (c *cluster) newProducer(extra ...kgo.Opt) (*kgo.Client, error) {
	byLane := func(r *kgo.Record, partitions int) int { return int(r.Partition) % partitions }
	return c.newClient(append(extra,
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int { return byLane })),
		kgo.ProducerBatchMaxBytesFn(c.batchLimit), kgo.ProducerBatchCompression(c.codec), kgo.ProducerLinger(5*time.Millisecond),
		kgo.MaxBufferedRecords(100_000), kgo.MaxBufferedBytes(max(16<<20, 2*c.smallestBatch())),
		kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(-1))...)
}

func (c *cluster) batchLimit(topic string) int32 {
	if limit, ok := c.batchBytes[topic]; ok {
		return limit
	}
	return positionBatchBytes
}

func (c *cluster) smallestBatch() int {
	return int(slices.Min(slices.Collect(maps.Values(c.batchBytes))))
}

// prepare waits until the topics exist.
func (c *cluster) prepare(ctx context.Context, topics []string) error {
	return c.persist(ctx, func() error {
		client, err := c.newClient()
		if err != nil {
			return err
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		for _, name := range topics {
			topic, err := feed.Prepare(ctx, client, name)
			if errors.Is(err, kerr.UnknownTopicOrPartition) {
				return lastingError{fmt.Errorf("topic %q does not exist, and the cluster does not create it on demand", name)}
			} else if err != nil {
				return err
			}
			c.batchBytes[name] = topic.BatchBytes
		}
		return nil
	})
}

// persist tries until it succeeds, fails for good, or ctx ends.
func (c *cluster) persist(ctx context.Context, try func() error) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := try()
		if err == nil || isLasting(err) || ctx.Err() != nil {
			return err
		}
		c.complaints.Do(func() { c.logger.Warn("the cluster is not answering as it should; will keep trying", "error", err) })
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
}

// lastingError is one that no waiting will mend.
type lastingError struct{ error }

func (e lastingError) Unwrap() error { return e.error }

func isLasting(err error) bool {
	_, lasting := errors.AsType[lastingError](err)
	return lasting || slices.ContainsFunc([]error{
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
		kerr.InvalidTopicException, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.MessageTooLarge, kerr.RecordListTooLarge,
		kerr.InvalidTransactionTimeout, kerr.PolicyViolation, kerr.UnsupportedVersion,
	}, func(target error) bool { return errors.Is(err, target) })
}
