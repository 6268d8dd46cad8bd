package baseline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/bench/internal/load"
)

// jetStreamWindow bounds a producer's records in flight. JetStream takes them
// singly, so more would only queue.
const jetStreamWindow = 512

func (s Server) serveJetStream(ctx context.Context, ready func(addr string)) error {
	node, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true,
		JetStream: true, StoreDir: s.Dir, SyncAlways: s.Synced,
	})
	if err != nil {
		return err
	}
	node.Start()
	defer node.Shutdown()
	if !node.ReadyForConnections(time.Minute) {
		return errors.New("the NATS server did not start")
	}
	ready(node.Addr().String())
	<-ctx.Done()
	return nil
}

func connectJetStream(ctx context.Context, c *Client, addr string) error {
	c.shape.InFlight = min(c.shape.InFlight, jetStreamWindow)
	names := make([]string, c.partitions)
	for i := range names {
		names[i] = fmt.Sprint("partition-", i)
	}
	var js jetstream.JetStream
	for range c.shape.Producers {
		conn, err := nats.Connect(addr)
		if err != nil {
			return err
		}
		if js, err = jetstream.New(conn, jetstream.WithPublishAsyncTimeout(time.Minute)); err != nil {
			conn.Close()
			return err
		}
		p := &publisher{js: js, subjects: names, published: make(chan publication, c.shape.InFlight)}
		go p.acknowledge()
		c.producers = append(c.producers, p)
	}
	streams := make([]jetstream.Stream, len(names))
	for i, name := range names {
		var err error
		if streams[i], err = js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Storage: jetstream.FileStorage}); err != nil {
			return err
		}
	}
	c.stored = func(ctx context.Context) (tally load.Tally, err error) {
		for _, stream := range streams {
			if err := tallyStream(ctx, stream, &tally); err != nil {
				return tally, err
			}
		}
		return tally, nil
	}
	return nil
}

func tallyStream(ctx context.Context, stream jetstream.Stream, tally *load.Tally) error {
	info, err := stream.Info(ctx)
	if err != nil {
		return err
	}
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for range info.State.Msgs {
		message, err := messages.Next()
		if err != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		tally.Add(message.Data())
	}
	return nil
}

// A publisher publishes asynchronously over a connection of its own.
type publisher struct {
	js        jetstream.JetStream
	subjects  []string // By partition.
	published chan publication
}

type publication struct {
	flight
	ack jetstream.PubAckFuture
	err error // In place of ack.
}

func (p *publisher) Produce(_ context.Context, record *kgo.Record, done func(*kgo.Record, error)) {
	ack, err := p.js.PublishAsync(p.subjects[record.Partition], record.Value)
	p.published <- publication{flight{record, done}, ack, err}
}

func (p *publisher) acknowledge() {
	for published := range p.published {
		err := published.err
		if err == nil {
			select {
			case <-published.ack.Ok():
			case err = <-published.ack.Err():
			}
		}
		published.done(published.record, err)
	}
}

func (p *publisher) close() {
	close(p.published)
	p.js.Conn().Close()
}
