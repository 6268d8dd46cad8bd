package cluster_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/testbed"
)

// stream is an idempotent acks=all producer that numbers each partition's
// records, so that a record's number must be its offset.
type stream struct {
	*rig
	topic    string
	producer *kgo.Client
	stop     func()

	mu                 sync.Mutex
	sent, acknowledged []int64 // By partition.
	failure            error
}

// startStream writes to every partition of a topic that nobody else writes to.
func (r *rig) startStream(topic string, partitions int) *stream {
	s := &stream{
		rig: r, topic: topic, sent: make([]int64, partitions), acknowledged: make([]int64, partitions),
		producer: r.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMaxAge(time.Second),
			kgo.ProduceRequestTimeout(2*time.Second), kgo.RequestTimeoutOverhead(time.Second), kgo.UnknownTopicRetries(-1)),
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	var sending sync.WaitGroup
	s.stop = func() {
		cancel()
		sending.Wait()
	}
	sending.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			for partition := range int32(partitions) {
				s.send(partition)
			}
		}
	})
	s.awaitProgress()
	return s
}

func (s *stream) send(partition int32) {
	s.mu.Lock()
	number := s.sent[partition]
	s.sent[partition]++
	s.mu.Unlock()
	record := &kgo.Record{Topic: s.topic, Partition: partition, Value: binary.BigEndian.AppendUint64(nil, uint64(number))}
	s.producer.Produce(s.t.Context(), record, func(record *kgo.Record, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.acknowledged[partition]++; s.failure == nil && (err != nil || record.Offset != number) {
			s.failure = errors.Join(fmt.Errorf("record %d of partition %d was answered with offset %d", number, partition, record.Offset), err)
		}
	})
}

func (s *stream) counts() (sent, acknowledged []int64) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.must(s.failure)
	return slices.Clone(s.sent), slices.Clone(s.acknowledged)
}

// awaitProgress waits until each partition has acknowledged a record sent after the call.
func (s *stream) awaitProgress() {
	s.t.Helper()
	before, _ := s.counts()
	s.await("writes to "+s.topic, func(context.Context) error {
		_, acknowledged := s.counts()
		for partition := range before {
			if acknowledged[partition] <= before[partition] {
				return fmt.Errorf("partition %d is stuck at %d", partition, acknowledged[partition])
			}
		}
		return nil
	})
}

// verify ends the stream, waits for so many replicas to be in sync, and checks
// that each of them holds every record once, in order.
func (s *stream) verify(replicas int) {
	s.t.Helper()
	s.awaitProgress()
	s.stop()
	s.must(s.producer.Flush(s.context()))
	sent, _ := s.counts()
	topic := s.awaitInSync(s.topic, replicas)
	for _, p := range topic.Partitions {
		for _, id := range p.ISR {
			records := s.readReplica(s.Node(id), topic, p.Partition, sent[p.Partition])
			for i, record := range records {
				if number := binary.BigEndian.Uint64(record.Value); record.Offset != int64(i) || number != uint64(i) {
					s.t.Fatalf("node %d, partition %d: record %d has offset %d and number %d", id, p.Partition, i, record.Offset, number)
				}
			}
			if int64(len(records)) != sent[p.Partition] {
				s.t.Fatalf("node %d, partition %d: %d records were sent, and it has %d", id, p.Partition, sent[p.Partition], len(records))
			}
		}
	}
}

// readReplica fetches from one node, leader or not, until it has at least so many records.
func (r *rig) readReplica(n *testbed.Node, topic kmsg.MetadataResponseTopic, partition int32, count int64) (records []*kgo.Record) {
	r.t.Helper()
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.PartitionMaxBytes = partition, 32<<20
	r.await(fmt.Sprintf("node %d to serve partition %d", n.ID, partition), func(ctx context.Context) error {
		request := kmsg.NewPtrFetchRequest()
		request.ReplicaID, request.SessionEpoch, request.Rack = -1, -1, rack(n.ID)
		request.Topics = []kmsg.FetchRequestTopic{{Topic: *topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		response, err := ask(ctx, n, request)
		if err != nil {
			return err
		}
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: wanted.FetchOffset},
			&response.(*kmsg.FetchResponse).Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		records, wanted.FetchOffset = append(records, fetched.Records...), next
		return unless(int64(len(records)) >= count, "it gave %d records of %d, and error %v", len(records), count, fetched.Err)
	})
	return records
}
