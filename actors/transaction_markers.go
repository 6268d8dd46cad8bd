package actors

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/coordinator"
	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/internal/sleep"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

const writeMarkersVersion = 2

// deliverMarkers writes a transaction's outcome to all its partitions at once,
// and keeps trying those that fail. It gives up only if ctx ends or a newer
// coordinator has taken over.
func (n *Node) deliverMarkers(ctx context.Context, m coordinator.Markers, coordinatorEpoch int32) bool {
	for backoff := 5 * time.Millisecond; ; backoff = min(2*backoff, 200*time.Millisecond) {
		image, byLeader := n.topics().image, make(map[int32][]coordinator.TopicPartition)
		for _, tp := range m.Partitions {
			if p := image.Topic(tp.Topic).Partition(tp.Partition); p != nil {
				byLeader[p.Leader] = append(byLeader[p.Leader], tp)
			}
		}
		var (
			leaders sync.WaitGroup
			mu      sync.Mutex
			fenced  bool
			failed  []coordinator.TopicPartition
		)
		for leader, targets := range byLeader {
			leaders.Go(func() {
				errs := n.sendMarkers(ctx, leader, &m, coordinatorEpoch, targets)
				mu.Lock()
				defer mu.Unlock()
				for i, err := range errs {
					fenced = fenced || errors.Is(err, kerr.TransactionCoordinatorFenced)
					// A producer that is past this epoch has had its marker, or an operator's.
					if err != nil && !errors.Is(err, kerr.InvalidProducerEpoch) {
						failed = append(failed, targets[i])
					}
				}
			})
		}
		leaders.Wait()
		if m.Partitions = failed; len(failed) == 0 {
			return true
		} else if fenced && n.superseded(m.TransactionalID, coordinatorEpoch) || sleep.For(ctx, backoff) != nil {
			return false
		}
	}
}

func (n *Node) superseded(transactionalID string, coordinatorEpoch int32) bool {
	_, p, err := n.CoordinatorOf(controller.TransactionsTopic, transactionalID)
	return err != nil || p.LeaderEpoch != coordinatorEpoch
}

// sendMarkers returns an error, or nil, for each target.
func (n *Node) sendMarkers(ctx context.Context, leader int32, m *coordinator.Markers, coordinatorEpoch int32, targets []coordinator.TopicPartition) []error {
	marker := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: m.Producer.ID, ProducerEpoch: m.Producer.Epoch, Committed: m.Commit,
		CoordinatorEpoch: coordinatorEpoch, TransactionVersion: m.Version,
	}
	errs := make([]error, len(targets))
	for i, tp := range targets {
		errs[i] = errUnreachable
		marker.Topics = append(marker.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: tp.Topic, Partitions: []int32{tp.Partition}})
	}
	request := &kmsg.WriteTxnMarkersRequest{Version: writeMarkersVersion, Markers: []kmsg.WriteTxnMarkersRequestMarker{marker}}
	if response, err := n.ask(ctx, leader, writeMarkersCall, request); err == nil {
		for i, topic := range response.(*kmsg.WriteTxnMarkersResponse).Markers[0].Topics {
			errs[i] = kerr.ErrorForCode(topic.Partitions[0].ErrorCode)
		}
	}
	return errs
}

// WriteMarkers ends transactions on partitions that this node leads, and answers
// once the markers are committed.
func (n *Node) WriteMarkers(ctx context.Context, request *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	response := request.ResponseKind().(*kmsg.WriteTxnMarkersResponse)
	var waits []func()
	for _, m := range request.Markers {
		answered := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
		for _, t := range m.Topics {
			results := make([]kmsg.WriteTxnMarkersResponseMarkerTopicPartition, len(t.Partitions))
			answered.Topics = append(answered.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic, Partitions: results})
			for i, partition := range t.Partitions {
				wait := n.startMarker(ctx, &m, t.Topic, partition)
				waits = append(waits, func() { results[i].Partition, results[i].ErrorCode = partition, fault.Code(wait()) })
			}
		}
		response.Markers = append(response.Markers, answered)
	}
	for _, wait := range waits {
		wait()
	}
	return response
}

// startMarker sets a marker on its way, and returns a function that awaits it.
func (n *Node) startMarker(ctx context.Context, m *kmsg.WriteTxnMarkersRequestMarker, topic string, partition int32) (wait func() error) {
	t := n.Image().Topic(topic)
	if t.Partition(partition) == nil {
		return func() error { return kerr.UnknownTopicOrPartition }
	}
	id, caller := controller.PartitionID{Topic: t.ID, Partition: partition}, newWaitingCaller()
	produce := &partitions.Produce{
		Caller: caller, Commit: true, Epoch: partitions.NoEpoch, EpochPerTxn: m.TransactionVersion >= 2,
		Batch: batch.NewMarker(time.Now().UnixMilli(), batch.Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch},
			batch.Marker{Commit: m.Committed, CoordinatorEpoch: m.CoordinatorEpoch}),
	}
	if topic == controller.OffsetsTopic { // Its coordinator must apply the marker too.
		n.background(func() {
			err := n.callCoordinator(ctx, id, &coordinatorCall{marker: produce}).err
			if errors.Is(err, kerr.NotCoordinator) {
				err = kerr.NotLeaderForPartition
			}
			caller.Answer(partitions.Answer{Err: err})
		})
	} else {
		n.Replica(id).Produce(produce)
	}
	return func() error { return caller.wait(ctx).Err }
}
