package main

import (
	"context"
	"errors"
	"sync"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe"
)

const (
	troupeName    = "Troupe"
	kfakeName     = "kfake"
	jetStreamName = "JetStream"

	topic = "events"
)

type broker interface {
	// connect creates a topic and a consumer of it. The function that it returns
	// sends a record, and waits for the acknowledgement.
	connect(ctx context.Context, receive func([]byte)) (send func([]byte) error, err error)
	close() error
}

// start returns a broker that is ready for clients.
func start(ctx context.Context, name, dir string) (broker, error) {
	switch name {
	case troupeName:
		node, err := troupe.Start(ctx, troupe.Config{DataDir: dir, Settings: map[string]string{"log.write.caching": "true"}})
		if err != nil {
			return nil, err
		}
		return &kafkaBroker{options: node.ClientOptions(), stop: node.Close}, nil
	case kfakeName:
		var network kfake.VirtualNetwork
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.Ports(9092), kfake.ListenFn(network.Listen))
		if err != nil {
			return nil, err
		}
		options := []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.Dialer(network.DialContext)}
		return &kafkaBroker{options: options, stop: func() error { cluster.Close(); return nil }}, nil
	default:
		return startJetStream(ctx, dir)
	}
}

// kafkaBroker gives Troupe and kfake the same clients.
type kafkaBroker struct {
	options []kgo.Opt
	stop    func() error
	clients []*kgo.Client
	polling sync.WaitGroup
}

func (b *kafkaBroker) client(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(append(options, b.options...)...)
	if err == nil {
		b.clients = append(b.clients, client)
	}
	return client, err
}

func (b *kafkaBroker) connect(ctx context.Context, receive func([]byte)) (func([]byte) error, error) {
	producer, err := b.client(kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return nil, err
	}
	if _, err := kadm.NewClient(producer).CreateTopic(ctx, 1, 1, nil, topic); err != nil {
		return nil, err
	}
	consumer, err := b.client(kgo.ConsumeTopics(topic))
	if err != nil {
		return nil, err
	}
	b.polling.Go(func() {
		for consumer.Context().Err() == nil && ctx.Err() == nil {
			consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) { receive(r.Value) })
		}
	})
	return func(value []byte) error { return producer.ProduceSync(ctx, kgo.SliceRecord(value)).FirstErr() }, nil
}

func (b *kafkaBroker) close() error {
	for _, client := range b.clients {
		client.Close()
	}
	b.polling.Wait()
	return b.stop()
}

type jetStreamBroker struct {
	server *natsd.Server
	conns  []*nats.Conn
}

func startJetStream(ctx context.Context, dir string) (broker, error) {
	server, err := natsd.NewServer(&natsd.Options{JetStream: true, StoreDir: dir, DontListen: true, NoSigs: true, NoLog: true})
	if err != nil {
		return nil, err
	}
	b := &jetStreamBroker{server: server}
	// A longer wait would poll only every 25 ms, and overstate the time.
	for server.Start(); !server.ReadyForConnections(time.Millisecond); {
		if ctx.Err() != nil {
			return nil, errors.Join(ctx.Err(), b.close())
		}
	}
	return b, nil
}

func (b *jetStreamBroker) client() (jetstream.JetStream, error) {
	conn, err := nats.Connect("", nats.InProcessServer(b.server))
	if err != nil {
		return nil, err
	}
	b.conns = append(b.conns, conn)
	return jetstream.New(conn)
}

func (b *jetStreamBroker) connect(ctx context.Context, receive func([]byte)) (func([]byte) error, error) {
	producer, producerErr := b.client()
	reader, readerErr := b.client()
	if err := errors.Join(producerErr, readerErr); err != nil {
		return nil, err
	}
	if _, err := producer.CreateStream(ctx, jetstream.StreamConfig{Name: topic, Storage: jetstream.FileStorage}); err != nil {
		return nil, err
	}
	consumer, err := reader.OrderedConsumer(ctx, topic, jetstream.OrderedConsumerConfig{})
	if err == nil {
		_, err = consumer.Consume(func(m jetstream.Msg) { receive(m.Data()) })
	}
	return func(value []byte) error {
		_, err := producer.Publish(ctx, topic, value)
		return err
	}, err
}

func (b *jetStreamBroker) close() error {
	for _, conn := range b.conns {
		conn.Close()
	}
	b.server.Shutdown()
	b.server.WaitForShutdown()
	return nil
}
