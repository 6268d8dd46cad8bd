package interop

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func franzWrite(ctx context.Context, to target, codec wire.Codec, records []record) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(to.addr), kgo.ProducerBatchCompression(codec.Franz()))
	if err != nil {
		return err
	}
	defer producer.Close()
	return producer.ProduceSync(ctx, convert(records, func(r record) *kgo.Record {
		headers := convert(r.headers, func(h kmsg.Header) kgo.RecordHeader { return kgo.RecordHeader(h) })
		return &kgo.Record{Topic: to.topic, Key: r.key, Value: r.value, Headers: headers}
	})...).FirstErr()
}

func franzRead(ctx context.Context, from target, count int) ([]string, error) {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(from.addr), kgo.ConsumeTopics(from.topic))
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	var records []record
	for len(records) < count {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for _, r := range fetches.Records() {
			headers := convert(r.Headers, func(h kgo.RecordHeader) kmsg.Header { return kmsg.Header(h) })
			records = append(records, record{r.Key, r.Value, headers})
		}
	}
	return lines(records), nil
}
