package scenario

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/tracing"
)

// newTopic makes a topic with a replica on each of the setup's nodes.
func (r *rig) newTopic(ctx context.Context, partitions int, mode durability) (load.Topic, error) {
	return r.provide(ctx, r.topicRequest(partitions, mode), partitions)
}

// newStream makes a topic and connects producers to it. Where there are several
// partitions it writes to them all, so that no load waits for a file to be
// opened or for a follower to find its leader.
func (r *rig) newStream(ctx context.Context, partitions int, mode durability, shape load.Shape) (*load.Stream, error) {
	topic, err := r.newTopic(ctx, partitions, mode)
	if err != nil {
		return nil, err
	}
	ctx = tracing.Unsampled(ctx)
	stream, err := load.NewStream(ctx, topic, shape)
	if err != nil || partitions == 1 {
		return stream, err
	}
	const recordsPerPartition = 6 // Enough for hashed keys to miss hardly any.
	if _, err := stream.Run(ctx, load.Limit{Bytes: int64((recordsPerPartition*partitions + shape.Producers) * shape.RecordBytes)}); err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

// newTopicLedBy makes a synced topic of one partition with the given leader.
func (r *rig) newTopicLedBy(ctx context.Context, leader int32) (load.Topic, error) {
	replicas := []int32{leader}
	for _, node := range r.survivorsOf(leader) {
		replicas = append(replicas, node.ID)
	}
	request := r.topicRequest(-1, synced)
	request.ReplicationFactor = -1
	request.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}}
	return r.provide(ctx, request, 1)
}

func (r *rig) topicRequest(partitions int, mode durability) kmsg.CreateTopicsRequestTopic {
	return topicRequest(partitions, r.setup.nodes(), mode.topicSettings(r.broker))
}

func topicRequest(partitions, replicas int, settings map[string]string) kmsg.CreateTopicsRequestTopic {
	request := kmsg.CreateTopicsRequestTopic{
		Topic:             "bench-" + strings.ToLower(rand.Text()[:10]), // Clashes with nothing on a running cluster.
		NumPartitions:     int32(partitions),
		ReplicationFactor: int16(replicas),
	}
	settings["min.insync.replicas"] = fmt.Sprint(min(2, replicas))
	for name, value := range settings {
		request.Configs = append(request.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return request
}

// provide creates the topic and waits until all its partitions are served.
func (r *rig) provide(ctx context.Context, request kmsg.CreateTopicsRequestTopic, partitions int) (load.Topic, error) {
	topic := load.Topic{Brokers: r.addrs, Name: request.Topic, Partitions: partitions, Options: r.clientOptions}
	client, err := load.NewClient(r.addrs)
	if err != nil {
		return topic, err
	}
	defer client.Close()
	if err := createTopic(ctx, client, request, false); err != nil {
		return topic, err
	}
	r.topics = append(r.topics, topic.Name)
	return topic, r.awaitServed(ctx, topic)
}

func (r *rig) awaitServed(ctx context.Context, topic load.Topic) error {
	return r.administer(func(admin *kadm.Client) error {
		return poll(ctx, func() error {
			asked := time.Now()
			ends, err := admin.ListEndOffsets(ctx, topic.Name)
			if err = errors.Join(err, ends.Error()); err == nil && len(ends[topic.Name]) < topic.Partitions {
				err = fmt.Errorf("it has %d of its %d partitions", len(ends[topic.Name]), topic.Partitions)
			}
			if err == nil {
				return nil
			}
			// Asking about thousands of partitions is work, which must not starve their making.
			return errors.Join(fmt.Errorf("topic %s is not served: %w", topic.Name, err), sleep(ctx, min(time.Since(asked), time.Second)))
		})
	})
}

func createTopic(ctx context.Context, client *kgo.Client, topic kmsg.CreateTopicsRequestTopic, validateOnly bool) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics, request.ValidateOnly = []kmsg.CreateTopicsRequestTopic{topic}, validateOnly
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return fmt.Errorf("create a topic: %w", err)
	}
	for _, created := range response.Topics {
		if err := kerr.ErrorForCode(created.ErrorCode); err != nil {
			return fmt.Errorf("create a topic: %w", err)
		}
	}
	return nil
}
