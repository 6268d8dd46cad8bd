package interop

import (
	"context"
	"errors"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func kafkaGoWrite(ctx context.Context, to target, codec wire.Codec, records []record) error {
	transport := new(kafkago.Transport) // The default one would outlive the test.
	defer transport.CloseIdleConnections()
	writer := &kafkago.Writer{
		Addr: kafkago.TCP(to.addr), Topic: to.topic, Transport: transport,
		Compression: kafkago.Compression(codec), RequiredAcks: kafkago.RequireAll, BatchSize: len(records),
	}
	err := writer.WriteMessages(ctx, convert(records, func(r record) kafkago.Message {
		headers := convert(r.headers, func(h kmsg.Header) kafkago.Header { return kafkago.Header(h) })
		return kafkago.Message{Key: r.key, Value: r.value, Headers: headers}
	})...)
	return errors.Join(err, writer.Close())
}

func kafkaGoRead(ctx context.Context, from target, count int) (_ []string, err error) {
	// Close waits for the fetch in progress, which by default takes 10 seconds.
	reader := kafkago.NewReader(kafkago.ReaderConfig{Brokers: []string{from.addr}, Topic: from.topic, MaxWait: time.Second})
	defer func() { err = errors.Join(err, reader.Close()) }()
	var records []record
	for len(records) < count {
		m, err := reader.ReadMessage(ctx)
		if err != nil {
			return nil, err
		}
		headers := convert(m.Headers, func(h kafkago.Header) kmsg.Header { return kmsg.Header(h) })
		records = append(records, record{m.Key, m.Value, headers})
	}
	return lines(records), nil
}
