package frontend

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions"
)

// Timestamps that ask for something other than a time.
const (
	latestOffset        = -1
	earliestOffset      = -2
	maxTimestampOffset  = -3
	earliestLocalOffset = -4
	latestTieredOffset  = -5
	pendingUploadOffset = -6
)

// debuggingReplica asks any replica for its own log's end, committed or not.
const debuggingReplica = -2

func (c *call) listOffsets(request *kmsg.ListOffsetsRequest) kmsg.Response {
	var named []partitionRef
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			named = append(named, partitionRef{topicRef{name: topic.Topic}, p.Partition})
		}
	}
	_, twice := distinct(named, func(ref partitionRef) partitionRef { return ref })

	response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
	for _, topic := range request.Topics {
		answered := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			result := kmsg.NewListOffsetsResponseTopicPartition()
			result.Partition = p.Partition
			var err error = kerr.InvalidRequest
			ref := partitionRef{topicRef{name: topic.Topic}, p.Partition}
			if !twice[ref] {
				err = c.listOffset(request, topic.Topic, &p, &result)
			}
			if errors.Is(err, kerr.OffsetNotAvailable) && request.Version < 5 {
				err = kerr.LeaderNotAvailable
			}
			if twice[ref] && slices.ContainsFunc(answered.Partitions, func(r kmsg.ListOffsetsResponseTopicPartition) bool { return r.Partition == p.Partition }) {
				continue
			}
			result.ErrorCode = fault.Code(err)
			answered.Partitions = append(answered.Partitions, result)
		}
		response.Topics = append(response.Topics, answered)
	}
	return response
}

func (c *call) listOffset(request *kmsg.ListOffsetsRequest, topic string, p *kmsg.ListOffsetsRequestTopicPartition, result *kmsg.ListOffsetsResponseTopicPartition) error {
	sinceVersion := [...]int16{-maxTimestampOffset: 7, -earliestLocalOffset: 8, -latestTieredOffset: 9, -pendingUploadOffset: 11}
	if p.Timestamp < pendingUploadOffset || p.Timestamp < 0 && request.Version < sinceVersion[-p.Timestamp] {
		return kerr.UnsupportedVersion
	}
	find, debugging := c.leader, request.ReplicaID == debuggingReplica
	if debugging {
		find = c.anyReplica
	}
	r, view, err := find(topic, p.Partition, p.CurrentLeaderEpoch)
	if err != nil {
		return err
	}
	end := view.Readable(request.IsolationLevel == readCommitted)
	if debugging {
		end = view.End
	}
	switch p.Timestamp {
	case latestTieredOffset, pendingUploadOffset:
	case earliestOffset, earliestLocalOffset:
		result.Offset, result.LeaderEpoch = view.Start, view.EpochAt(view.Start)
	case latestOffset:
		if !view.Settled() && !debugging {
			return kerr.OffsetNotAvailable
		}
		result.Offset, result.LeaderEpoch = end, view.LeaderEpoch
	default:
		if err := c.findByTime(r, &view, end, p.Timestamp, result); err != nil {
			return readFailure(r, err)
		} else if result.Offset < 0 && !view.Settled() && !debugging {
			return kerr.OffsetNotAvailable
		}
	}
	return nil
}

// findByTime finds the first record whose timestamp is at least the given one.
func (c *call) findByTime(r *actors.Replica, view *partitions.View, end, timestamp int64, result *kmsg.ListOffsetsResponseTopicPartition) (err error) {
	if timestamp == maxTimestampOffset {
		if timestamp, err = c.maxTimestamp(r, view.Start, end); err != nil || timestamp < 0 {
			return err
		}
	}
	return errors.Join(r.Log.ReplaySince(timestamp, view.Start, end, func(b batch.Batch) bool {
		err = c.node.Codecs.Walk(b, func(record *batch.Record) bool {
			if record.Offset >= view.Start && record.Timestamp >= timestamp {
				result.Offset, result.Timestamp, result.LeaderEpoch = record.Offset, record.Timestamp, b.LeaderEpoch()
			}
			return result.Offset < 0
		})
		return err == nil && result.Offset < 0
	}), err)
}

// maxTimestamp reads the first batch record by record, since the log may start
// in the middle of it. The index knows the rest.
func (c *call) maxTimestamp(r *actors.Replica, start, end int64) (greatest int64, err error) {
	greatest, rest := -1, end
	err = errors.Join(r.Log.Replay(start, end, func(b batch.Batch) bool {
		rest, err = b.End(), c.node.Codecs.Walk(b, func(record *batch.Record) bool {
			if record.Offset >= start {
				greatest = max(greatest, record.Timestamp)
			}
			return true
		})
		return false
	}), err)
	indexed, indexErr := r.Log.MaxTimestamp(rest, end)
	return max(greatest, indexed), errors.Join(err, indexErr)
}
