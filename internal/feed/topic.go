package feed

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	kafkaBatchBytes = 1<<20 + 12 // The default of max.message.bytes.
	// These are the bounds within which the client can size a batch.
	fewestBatchBytes, mostBatchBytes = 512, 64 << 20
	// Kafka calls a topic unknown both while it creates it and when it will not.
	creationPatience = 5 * time.Second
)

// Topic is what a writer must know of a topic.
type Topic struct {
	Partitions int32
	// BatchBytes is the size of the largest batch that it takes.
	BatchBytes int32
}

// Prepare describes a topic, once the cluster has created it on demand if need be.
func Prepare(ctx context.Context, client *kgo.Client, name string) (Topic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &name}}, true
	for start, pause := time.Now(), 10*time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return Topic{}, err
		} else if len(response.Topics) != 1 {
			return Topic{}, fmt.Errorf("asked about topic %q, the broker described %d topics", name, len(response.Topics))
		}
		topic := response.Topics[0]
		switch err := kerr.ErrorForCode(topic.ErrorCode); {
		case err == nil:
			return Topic{Partitions: int32(len(topic.Partitions)), BatchBytes: batchBytes(ctx, client, name)}, nil
		case errors.Is(err, kerr.UnknownTopicOrPartition) && time.Since(start) > creationPatience, !kerr.IsRetriable(err):
			return Topic{}, fmt.Errorf("topic %q: %w", name, err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return Topic{}, fmt.Errorf("topic %q is not ready: %w", name, ctx.Err())
		}
	}
}

// batchBytes assumes Kafka's default for a writer who may not read settings.
func batchBytes(ctx context.Context, client *kgo.Client, topic string) int32 {
	resources, _ := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	for _, resource := range resources {
		for _, config := range resource.Configs {
			if config.Key != "max.message.bytes" {
				continue
			}
			if limit, err := strconv.Atoi(config.MaybeValue()); err == nil {
				return int32(min(max(limit, fewestBatchBytes), mostBatchBytes))
			}
		}
	}
	return kafkaBatchBytes
}

// Codec returns the compression with the given name.
func Codec(name string) (kgo.CompressionCodec, error) {
	switch name {
	case "none":
		return kgo.NoCompression(), nil
	case "gzip":
		return kgo.GzipCompression(), nil
	case "snappy":
		return kgo.SnappyCompression(), nil
	case "lz4":
		return kgo.Lz4Compression(), nil
	case "zstd":
		return kgo.ZstdCompression(), nil
	}
	return kgo.CompressionCodec{}, fmt.Errorf("compression %q is not none, gzip, snappy, lz4 or zstd", name)
}

// Records hands out empty records, which it allocates many at a time.
type Records struct{ spare []kgo.Record }

// New returns an empty record.
func (r *Records) New() *kgo.Record {
	if len(r.spare) == 0 {
		r.spare = make([]kgo.Record, 128)
	}
	record := &r.spare[0]
	r.spare = r.spare[1:]
	return record
}
