package cluster_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAnyNodeTakesAdminRequestsAndAllShowTheChangeAtOnce(t *testing.T) {
	r := start(t, 3, nil)
	r.awaitVoters()
	for _, n := range r.Nodes {
		name := fmt.Sprint("through-", n.ID)
		for _, step := range []struct {
			request    kmsg.Request
			partitions int
		}{
			{&kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: -1}}}, 1},
			{&kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: 2}}}, 2},
			{&kmsg.DeleteTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}}, 0},
		} {
			_, err := ask(r.context(), n, step.request)
			r.must(err)
			for _, witness := range r.Nodes {
				described, err := describe(r.context(), witness, name)
				if len(described.Partitions) != step.partitions || errors.Is(err, kerr.UnknownTopicOrPartition) != (step.partitions == 0) {
					t.Fatalf("after a %T to node %d, node %d shows %d partitions, error %v", step.request, n.ID, witness.ID, len(described.Partitions), err)
				}
			}
		}
	}
}

// The batches are larger than a NATS message, and together more than a follower's window.
func TestLargestBatchesReplicateAndAReplicaIsRebuiltUnderLoad(t *testing.T) {
	const limit, count = 5 << 20, 5
	r := start(t, 3, map[string]string{"message.max.bytes": fmt.Sprint(limit)})
	r.createTopic("large", 1, 3)
	r.createTopic("events", 3, 3)
	s := r.startStream("events", 3)
	value := make([]byte, limit-128)
	_, _ = rand.Read(value) // It never fails.
	producer := r.client(kgo.ProducerBatchMaxBytes(limit), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range count {
		r.must(producer.ProduceSync(r.context(), &kgo.Record{Topic: "large", Value: value}).FirstErr())
	}
	// The limit is for producers, so lowering it must not strand a follower.
	_, err := kadm.NewClient(producer).AlterTopicConfigs(r.context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("1024")}}, "large")
	r.must(err)

	r.awaitVoters()
	rebuilt := r.leader("large", 3)
	r.must(rebuilt.Wipe(r.context()))
	r.start(rebuilt)
	s.verify(3)
	for _, record := range r.readReplica(rebuilt, r.awaitInSync("large", 3), 0, count) {
		if !bytes.Equal(record.Value, value) {
			t.Errorf("the record at offset %d has changed", record.Offset)
		}
	}
}

// fetchSources hears which node each batch came from.
type fetchSources chan int32

func (f fetchSources) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, _ int32, _ kgo.FetchBatchMetrics) {
	select {
	case f <- broker.NodeID:
	default:
	}
}

func TestAConsumerReadsFromTheFollowerInItsRack(t *testing.T) {
	r := start(t, 3, nil)
	r.createTopic("events", 1, 3)
	r.startStream("events", 1)
	follower := r.leader("events", 3).ID%3 + 1
	sources := make(fetchSources, 1)
	consumer := r.client(kgo.ConsumeTopics("events"), kgo.Rack(rack(follower)), kgo.WithHooks(sources))
	r.await("a batch from the follower", func(ctx context.Context) error {
		if err := consumer.PollFetches(ctx).Err(); err != nil {
			return err
		}
		source := <-sources
		return unless(source == follower, "it came from node %d, not %d", source, follower)
	})
}
