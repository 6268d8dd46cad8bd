// Actor-pipeline has two stages of actors: one prices orders, and one bills for
// them. An order that cannot be priced goes to a dead-letter topic.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/client"
)

type order struct {
	Item     string
	Quantity int
}

var (
	orders   = client.Topic[string, order]{Name: "orders", Partitions: 3}
	charges  = client.Topic[string, int]{Name: "charges", Partitions: 3}
	rejected = client.Topic[string, order]{Name: "rejected"}
)

// pricer is the first stage. To fail, an actor panics.
type pricer struct {
	prices  map[string]int
	charges *client.Producer[string, int]
}

func (p *pricer) Receive(ctx actor.Context) {
	record, ok := ctx.Message().(*client.Record[string, order])
	if !ok {
		return
	}
	price, known := p.prices[record.Value.Item]
	if !known {
		panic("no price for " + record.Value.Item)
	}
	// The order counts as handled once Receive returns, so the send must be done by then.
	charge := client.Message[string, int]{Key: record.Key, Value: price * record.Value.Quantity}
	if _, err := p.charges.Send(record.Context, charge); err != nil {
		panic(err)
	}
}

// biller is the second stage. It needs no lock, since all of a customer's
// charges are in one partition, and so come to one actor.
type biller struct {
	totals map[string]int
	bills  chan<- string
}

func (b *biller) Receive(ctx actor.Context) {
	if record, ok := ctx.Message().(*client.Record[string, int]); ok {
		b.totals[record.Key] += record.Value
		b.bills <- fmt.Sprint(record.Key, " owes ", b.totals[record.Key])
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

	if err := errors.Join(orders.Ensure(ctx, node), charges.Ensure(ctx, node), rejected.Ensure(ctx, node)); err != nil {
		return err
	}
	charger, err := client.NewProducer(node, charges, client.ProducerConfig{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, charger.Close()) }()

	prices := map[string]int{"tea": 3, "cake": 5}
	pricers := actor.PropsFromProducer(func() actor.Actor { return &pricer{prices, charger} })
	pricing, err := client.Subscribe(ctx, node, orders, pricers, client.SubscriptionConfig{
		Group: "pricing", DeadLetterTopic: rejected.Name,
		Logger: slog.New(slog.DiscardHandler), // Or it would show the stack of each panic.
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pricing.Close()) }()

	bills := make(chan string, 2)
	billers := actor.PropsFromProducer(func() actor.Actor { return &biller{make(map[string]int), bills} })
	billing, err := client.Subscribe(ctx, node, charges, billers, client.SubscriptionConfig{Group: "billing"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, billing.Close()) }()

	if err := place(ctx, node, "table 4", order{"tea", 2}, order{"moon", 1}, order{"cake", 1}); err != nil {
		return err
	}
	fmt.Println(<-bills)
	fmt.Println(<-bills)
	return showRejected(ctx, node)
}

func place(ctx context.Context, cluster client.Cluster, customer string, wishes ...order) error {
	producer, err := client.NewProducer(cluster, orders, client.ProducerConfig{})
	if err != nil {
		return err
	}
	for _, wish := range wishes {
		producer.SendAsync(ctx, client.Message[string, order]{Key: customer, Value: wish}, nil)
	}
	return producer.Close()
}

func showRejected(ctx context.Context, cluster client.Cluster) error {
	consumer, err := client.NewConsumer(ctx, cluster, rejected, client.ConsumerConfig{})
	if err != nil {
		return err
	}
	records, err := consumer.Poll(ctx)
	for _, record := range records {
		for _, header := range record.Headers {
			if header.Key == client.DeadLetterErrorHeader {
				fmt.Printf("rejected %v %s\n", record.Value, header.Value)
			}
		}
	}
	return errors.Join(err, consumer.Close())
}
