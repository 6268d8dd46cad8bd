package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/meter"
)

// A stock is a topic that takes too long to make for each trial, and so lasts
// as long as its cluster.
type stock struct {
	topic   load.Topic
	mode    durability
	written load.Tally
}

// keep makes a stock of the latest topic, which the trial would otherwise delete.
func (r *rig) keep(topic load.Topic, mode durability) {
	r.topics = slices.DeleteFunc(r.topics, func(name string) bool { return name == topic.Name })
	r.stock = &stock{topic: topic, mode: mode}
}

// withStream connects producers to the stock, and counts what use has them write.
func (s *stock) withStream(ctx context.Context, shape load.Shape, use func(*load.Stream) error) error {
	stream, err := load.NewStream(ctx, s.topic, shape)
	if err != nil {
		return err
	}
	defer stream.Close()
	err = use(stream)
	s.written.Merge(stream.Written())
	return err
}

// write adds the bytes to the stock.
func (s *stock) write(ctx context.Context, shape load.Shape, bytes int64) error {
	return s.withStream(ctx, shape, func(stream *load.Stream) error {
		_, err := stream.Run(ctx, load.Limit{Bytes: bytes})
		return err
	})
}

// verifyStock reads all that was ever written, once the last run has added its part.
func (t *trial) verifyStock(ctx context.Context) error {
	if !t.lastRun {
		return nil
	}
	_, err := load.Consume(ctx, t.stock.topic, t.stock.written)
	return err
}

// stockPartitions makes a topic with a record in each of many partitions, unless there is one.
func (t *trial) stockPartitions(ctx context.Context, partitions int) error {
	const step = 2500 // Kafka refuses to make 10,000 at once.
	if t.stock != nil {
		return nil
	}
	start := time.Now()
	topic, err := t.newTopic(ctx, min(step, partitions), cached)
	if err != nil {
		return err
	}
	for topic.Partitions < partitions {
		topic.Partitions = min(topic.Partitions+step, partitions)
		err := t.administer(func(admin *kadm.Client) error {
			grown, err := admin.UpdatePartitions(ctx, topic.Partitions, topic.Name)
			return errors.Join(err, grown.Error())
		})
		if err != nil {
			return fmt.Errorf("add partitions: %w", err)
		}
		if err := t.awaitServed(ctx, topic); err != nil {
			return err
		}
	}
	t.keep(topic, cached)
	shape := load.Shape{Producers: 1, RecordBytes: 100, BatchBytes: 16 * kib, InFlight: 1000}
	if err := t.stock.write(ctx, shape, int64(partitions*shape.RecordBytes)); err != nil {
		return err
	}
	t.recordTime("create, and write to each partition", time.Since(start))
	t.metered(meter.Flush(t.Dir))
	t.metered(t.processes().AwaitQuiet(ctx, 5*quietLimit))
	return nil
}

// stockBytes makes a topic that holds the bytes, unless there is one.
func (t *trial) stockBytes(ctx context.Context, bytes int64) error {
	const spare = 2e9
	if t.stock != nil {
		return nil
	}
	if free, err := meter.FreeBytes(t.Dir); err == nil && free < bytes+spare {
		return fmt.Errorf("%s has %.1f GB free, too little to store %.1f GB more; see --stored and --dir", t.Dir, float64(free)/1e9, float64(bytes)/1e9)
	}
	topic, err := t.newTopic(ctx, loadPartitions, cached)
	if err != nil {
		return err
	}
	t.keep(topic, cached)
	return t.stock.write(ctx, bulk(), bytes)
}

// setStockMode changes the durability of the stock.
func (t *trial) setStockMode(ctx context.Context, mode durability) error {
	if t.stock.mode == mode {
		return nil
	}
	var changes []kadm.AlterConfig
	for name, value := range mode.topicSettings(t.broker) {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
	}
	err := t.alter(ctx, func(admin *kadm.Client) (kadm.AlterConfigsResponses, error) {
		return admin.AlterTopicConfigs(ctx, changes, t.stock.topic.Name)
	})
	t.stock.mode = mode
	return err
}
