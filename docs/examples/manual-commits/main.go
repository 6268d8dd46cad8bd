// Manual-commits commits without waiting as it goes, and waits for a last commit
// before it stops. The next consumer goes on from there.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/client"
)

var jobs = client.Topic[string, int]{Name: "jobs"}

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

	if err := jobs.Ensure(ctx, node); err != nil {
		return err
	}
	producer, err := client.NewProducer(node, jobs, client.ProducerConfig{})
	if err != nil {
		return err
	}
	for job := 1; job <= 4; job++ {
		producer.SendAsync(ctx, client.Message[string, int]{Value: job}, nil)
	}
	if err := producer.Close(); err != nil {
		return err
	}
	if err := workUntil(ctx, node, "first", 2); err != nil {
		return err
	}
	return workUntil(ctx, node, "second", 4)
}

func workUntil(ctx context.Context, cluster client.Cluster, worker string, lastJob int) (err error) {
	consumer, err := client.NewConsumer(ctx, cluster, jobs, client.ConsumerConfig{Group: "workers", ManualCommit: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, consumer.Close()) }()

	for record, err := range consumer.Records(ctx) {
		if err != nil {
			return err
		}
		fmt.Println("the", worker, "worker did job", record.Value)
		if record.Value == lastJob {
			break
		}
		consumer.CommitAsync(nil) // If this one fails, the next covers it.
	}
	return consumer.Commit(ctx)
}
