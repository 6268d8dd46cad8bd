// Partitioner keeps one partition for urgent orders, and spreads the rest by key.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/client"
)

// urgentFirst needs at least two partitions.
func urgentFirst(record *kgo.Record, partitions int) int {
	if bytes.HasPrefix(record.Key, []byte("urgent/")) {
		return 0
	}
	return 1 + int(crc32.ChecksumIEEE(record.Key)%uint32(partitions-1))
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

	orders := client.Topic[string, string]{Name: "orders", Partitions: 4}
	if err := orders.Ensure(ctx, node); err != nil {
		return err
	}
	producer, err := client.NewProducer(node, orders, client.ProducerConfig{Partitioner: urgentFirst})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, producer.Close()) }()

	for _, key := range []string{"urgent/17", "18", "19", "urgent/20"} {
		receipt, err := producer.Send(ctx, client.Message[string, string]{Key: key, Value: "one teapot"})
		if err != nil {
			return err
		}
		fmt.Println("order", key, "is in partition", receipt.Partition)
	}
	return nil
}
