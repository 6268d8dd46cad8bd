package frontend

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
)

// Records of at least spliceBytes are written from where they were read to, and
// not copied into the reply.
const spliceBytes = 4 << 10

func (f *fetchCall) respond(session *fetchSession) error {
	response := f.request.ResponseKind().(*kmsg.FetchResponse)
	response.SessionID, response.ThrottleMillis = session.id, f.throttleMillis
	var spliced []*partitionRead
	for i := range f.reads {
		r := &f.reads[i]
		result := f.result(response, r)
		if !session.report(r.fetchPosition, &result) {
			continue
		}
		if r.isSpliced() {
			spliced = append(spliced, r)
		}
		last := len(response.Topics) - 1
		if last < 0 || (topicRef{response.Topics[last].Topic, response.Topics[last].TopicID}) != r.topic {
			response.Topics, last = append(response.Topics, kmsg.FetchResponseTopic{Topic: r.topic.name, TopicID: r.topic.id}), last+1
		}
		response.Topics[last].Partitions = append(response.Topics[last].Partitions, result)
	}
	session.rotate()
	out := f.node.Buffers.Get(0)
	defer out.Release()
	out.B = appendResponse(out.B, f.correlationID, response)
	pieces := cut(out.B, f.placeholder, spliced, response.IsFlexible())
	if f.unread > 0 {
		return f.stream(pieces, spliced)
	}
	parts := make([][]byte, 0, 2*len(pieces))
	for i, r := range spliced {
		parts = append(parts, pieces[i], r.records.B)
	}
	f.held.repay() // The write counts the same bytes.
	return f.write(append(parts, pieces[len(spliced)])...)
}

func (r *partitionRead) isSpliced() bool {
	return r.err == nil && (r.size >= spliceBytes || len(r.spans) > 0)
}

func (f *fetchCall) result(response *kmsg.FetchResponse, r *partitionRead) kmsg.FetchResponseTopicPartition {
	result := kmsg.NewFetchResponseTopicPartition()
	// Some clients cannot parse null records.
	result.Partition, result.RecordBatches = r.partition, []byte{}
	if r.err != nil {
		result.ErrorCode, result.HighWatermark = fault.Code(r.err), -1
		if result.ErrorCode == kerr.TopicAuthorizationFailed.Code {
			result.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{} // As in Kafka.
		}
		if leader, epoch, ok := f.redirect(r.err, r.topic, r.partition); ok && f.request.Version >= fetchWithRedirect {
			result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch = leader.NodeID, epoch
			if !slices.ContainsFunc(response.Brokers, func(b kmsg.FetchResponseBroker) bool { return b.NodeID == leader.NodeID }) {
				response.Brokers = append(response.Brokers, kmsg.FetchResponseBroker(leader))
			}
		}
		return result
	}
	result.HighWatermark, result.LastStableOffset, result.LogStartOffset = r.view.HighWatermark, r.view.Stable, r.view.Start
	result.DivergingEpoch, result.PreferredReadReplica = r.diverging, r.readInstead
	if r.isSpliced() {
		result.RecordBatches = f.placeholder
	} else if r.size > 0 {
		result.RecordBatches = r.records.B
	}
	if f.request.IsolationLevel == readCommitted {
		result.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
		for _, txn := range r.aborted {
			result.AbortedTransactions = append(result.AbortedTransactions,
				kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: txn.ProducerID, FirstOffset: txn.First})
		}
	}
	return result
}

// cut divides an encoded frame at each placeholder, for the next read's records to
// go in its place. So the layout stays the codec's business, and records are not copied.
// The placeholder is random and never leaves the process, so nothing else matches it.
func cut(frame, placeholder []byte, reads []*partitionRead, flexible bool) (pieces [][]byte) {
	appendLength := func(dst []byte, n int) []byte {
		if flexible {
			return kbin.AppendUvarint(dst, uint32(n)+1)
		}
		return kbin.AppendInt32(dst, int32(n))
	}
	mark := append(appendLength(nil, len(placeholder)), placeholder...)
	rest, size := frame, len(frame)-4
	for _, r := range reads {
		at := bytes.Index(rest, mark)
		front := appendLength(rest[:at], r.size) // It overwrites the mark, which is longer.
		pieces, rest = append(pieces, front), rest[at+len(mark):]
		size += len(front) - at + r.size - len(mark)
	}
	binary.BigEndian.PutUint32(frame, uint32(size))
	return append(pieces, rest)
}
