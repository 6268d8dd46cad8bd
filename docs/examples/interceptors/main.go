// Interceptors chains two: one puts the record's time before its value, and one
// counts successes and failures.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/client"
)

func timestampPrefix() client.ProducerInterceptor {
	return client.ProducerInterceptor{OnSend: func(record *kgo.Record) {
		if record.Timestamp.IsZero() {
			record.Timestamp = time.Now()
		}
		record.Value = fmt.Appendf(nil, "%d,%s", record.Timestamp.UnixMilli(), record.Value)
	}}
}

func outcomeCounter() client.ProducerInterceptor {
	var succeeded, failed atomic.Int64
	return client.ProducerInterceptor{
		OnAck: func(_ *kgo.Record, err error) {
			if err == nil {
				succeeded.Add(1)
			} else {
				failed.Add(1)
			}
		},
		OnClose: func() { fmt.Println(succeeded.Load(), "succeeded,", failed.Load(), "failed") },
	}
}

func main() {
	dir, err := os.MkdirTemp("", "troupe-example-")
	if err == nil {
		err = errors.Join(run(context.Background(), dir), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string) (err error) {
	node, err := troupe.Start(ctx, troupe.Config{DataDir: dir})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()

	notes := client.Topic[string, string]{Name: "notes"}
	if err := notes.Ensure(ctx, node); err != nil {
		return err
	}
	producer, err := client.NewProducer(node, notes, client.ProducerConfig{
		Interceptors: []client.ProducerInterceptor{timestampPrefix(), outcomeCounter()},
	})
	if err != nil {
		return err
	}
	for _, message := range []client.Message[string, string]{
		{Value: "first", Timestamp: time.UnixMilli(1_700_000_000_000)},
		{Value: "second"},
		{Value: "for a partition that is not there", Partition: new(int32(7))},
	} {
		producer.SendAsync(ctx, message, func(client.Receipt, error) {}) // The counter sees the outcome.
	}
	if err := producer.Close(); err != nil {
		return err
	}

	consumer, err := client.NewConsumer(ctx, node, notes, client.ConsumerConfig{})
	if err != nil {
		return err
	}
	records, err := consumer.Poll(ctx)
	if err == nil {
		fmt.Println("stored:", records[0].Value)
	}
	return errors.Join(err, consumer.Close())
}
