package interop

import (
	"context"
	"errors"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func saramaWrite(_ context.Context, to target, codec wire.Codec, records []record) error {
	config := sarama.NewConfig()
	config.Producer.Compression = sarama.CompressionCodec(codec)
	config.Producer.Return.Successes = true
	config.Producer.Idempotent, config.Producer.RequiredAcks, config.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
	producer, err := sarama.NewSyncProducer([]string{to.addr}, config)
	if err != nil {
		return err
	}
	err = producer.SendMessages(convert(records, func(r record) *sarama.ProducerMessage {
		headers := convert(r.headers, func(h kmsg.Header) sarama.RecordHeader {
			return sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value}
		})
		return &sarama.ProducerMessage{Topic: to.topic, Key: sarama.ByteEncoder(r.key), Value: sarama.ByteEncoder(r.value), Headers: headers}
	}))
	return errors.Join(err, producer.Close())
}

func saramaRead(ctx context.Context, from target, count int) (_ []string, err error) {
	config := sarama.NewConfig()
	config.Consumer.Return.Errors = true
	consumer, err := sarama.NewConsumer([]string{from.addr}, config)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, consumer.Close()) }()
	partition, err := consumer.ConsumePartition(from.topic, 0, sarama.OffsetOldest)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, partition.Close()) }()

	var records []record
	for len(records) < count {
		select {
		case m := <-partition.Messages():
			headers := convert(m.Headers, func(h *sarama.RecordHeader) kmsg.Header {
				return kmsg.Header{Key: string(h.Key), Value: h.Value}
			})
			records = append(records, record{m.Key, m.Value, headers})
		case err := <-partition.Errors():
			return nil, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return lines(records), nil
}
