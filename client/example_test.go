package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/client"
)

type Order struct {
	Item     string
	Quantity int
}

// check stands for the handling of errors.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// startShop returns a node that holds one order. A client.Remote would serve as well.
func startShop(ctx context.Context) (node *troupe.Node, orders client.Topic[string, Order], stop func()) {
	dir, err := os.MkdirTemp("", "troupe-")
	check(err)
	node, err = troupe.Start(ctx, troupe.Config{DataDir: dir})
	check(err)

	orders = client.Topic[string, Order]{Name: "orders", Partitions: 3}
	check(orders.Ensure(ctx, node))
	producer, err := client.NewProducer(node, orders, client.ProducerConfig{})
	check(err)
	_, err = producer.Send(ctx, client.Message[string, Order]{Key: "table 4", Value: Order{"tea", 2}})
	check(err)
	check(producer.Close())
	return node, orders, func() {
		check(node.Close())
		check(os.RemoveAll(dir))
	}
}

func ExampleProducer_SendAsync() {
	ctx := context.Background()
	node, orders, stop := startShop(ctx)
	defer stop()

	producer, err := client.NewProducer(node, orders, client.ProducerConfig{Compression: client.Zstd})
	check(err)
	producer.SendAsync(ctx, client.Message[string, Order]{Key: "table 4", Value: Order{"cake", 1}}, func(receipt client.Receipt, err error) {
		fmt.Println("offset", receipt.Offset, "error", err)
	})
	check(producer.Close()) // It waits for the callback.
	// Output: offset 1 error <nil>
}

func ExampleConsumer_Records() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	node, orders, stop := startShop(ctx)
	defer stop()

	consumer, err := client.NewConsumer(ctx, node, orders, client.ConsumerConfig{Group: "kitchen"})
	check(err)
	for record, err := range consumer.Records(ctx) {
		check(err)
		fmt.Println(record.Key, "wants", record.Value.Item)
		cancel()
	}
	check(consumer.Close())
	// Output: table 4 wants tea
}

func ExampleSubscribe() {
	ctx := context.Background()
	node, orders, stop := startShop(ctx)
	defer stop()

	served := make(chan string)
	cooks := actor.PropsFromFunc(func(ctx actor.Context) {
		if record, ok := ctx.Message().(*client.Record[string, Order]); ok {
			served <- record.Value.Item
		}
	})
	subscription, err := client.Subscribe(ctx, node, orders, cooks, client.SubscriptionConfig{Group: "kitchen"})
	check(err)
	fmt.Println(<-served)
	check(subscription.Close())
	// Output: tea
}

func ExampleTransform() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	node, orders, stop := startShop(ctx)
	defer stop()
	charges := client.Topic[string, int]{Name: "charges"}
	check(charges.Ensure(ctx, node))

	price := func(_ context.Context, order *client.Record[string, Order]) ([]client.Message[string, int], error) {
		return []client.Message[string, int]{{Key: order.Key, Value: 3 * order.Value.Quantity}}, nil
	}
	ended := make(chan error)
	go func() {
		ended <- client.Transform(ctx, node, orders, charges, client.TransformConfig{Group: "pricing"}, price)
	}()

	consumer, err := client.NewConsumer(ctx, node, charges, client.ConsumerConfig{})
	check(err)
	records, err := consumer.Poll(ctx)
	check(err)
	fmt.Println(records[0].Key, "owes", records[0].Value)
	cancel()
	check(<-ended)
	check(consumer.Close())
	// Output: table 4 owes 6
}
