package interop

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

// briskly is how often members send heartbeats and commit, to keep tests short.
const briskly = 200 * time.Millisecond

func franzConsumer(opts ...kgo.Opt) consumer {
	return func(ctx context.Context, to subscription, deliver func(string)) error {
		client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(to.addr), kgo.ConsumerGroup(to.name), kgo.ConsumeTopics(to.name),
			kgo.HeartbeatInterval(briskly), kgo.AutoCommitInterval(briskly), kgo.GreedyAutoCommit(), kgo.FetchMaxWait(briskly))...)
		if err != nil {
			return err
		}
		defer client.Close()
		for {
			fetches := client.PollFetches(ctx)
			if ctx.Err() != nil {
				return nil
			} else if err := fetches.Err(); err != nil {
				return err
			}
			fetches.EachRecord(func(r *kgo.Record) { deliver(string(r.Value)) })
		}
	}
}

func saramaConsumer(ctx context.Context, to subscription, deliver func(string)) error {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Group.Heartbeat.Interval, config.Consumer.Offsets.AutoCommit.Interval = briskly, briskly
	group, err := sarama.NewConsumerGroup([]string{to.addr}, to.name, config)
	if err != nil {
		return err
	}
	for err == nil && ctx.Err() == nil { // Consume returns at each rebalance.
		err = group.Consume(ctx, []string{to.name}, saramaHandler(deliver))
	}
	return errors.Join(err, group.Close())
}

type saramaHandler func(value string)

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (deliver saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		deliver(string(m.Value))
		session.MarkMessage(m, "")
	}
	return nil
}

func kafkaGoConsumer(ctx context.Context, to subscription, deliver func(string)) (err error) {
	reader := kafkago.NewReader(kafkago.ReaderConfig{
		Brokers: []string{to.addr}, GroupID: to.name, Topic: to.name, HeartbeatInterval: briskly, MaxWait: time.Second,
	})
	defer func() { err = errors.Join(err, reader.Close()) }()
	for {
		m, err := reader.FetchMessage(ctx)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		deliver(string(m.Value))
		if err := reader.CommitMessages(context.WithoutCancel(ctx), m); err != nil {
			return err
		}
	}
}
