package frontend

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// The versions of Produce from which something changed.
const (
	produceWithZstd      = 7
	produceWithRedirect  = 10
	produceWithAbortable = 11
	produceWithTxnEpochs = 12
	produceWithTopicIDs  = 13
)

// produceCall is a Produce request whose partitions are being written.
type produceCall struct {
	*call
	request  *kmsg.ProduceRequest
	slots    []produceSlot // One for each partition, in the request's order.
	credit   int64
	deadline time.Time

	waiting atomic.Int32
	failed  atomic.Bool
	done    chan struct{}
}

// produceSlot is one partition's part of a produceCall, and its actors.Caller.
type produceSlot struct {
	produce    partitions.Produce
	owner      *produceCall
	replica    *actors.Replica
	appendTime bool
	records    int64
	answered   atomic.Bool
	answer     partitions.Answer
}

// produce validates the batches here, in parallel with other connections, and
// passes them on without waiting.
func (c *call) produce(request *kmsg.ProduceRequest) error {
	const leastWait, writeWait = time.Second, 30 * time.Second
	now, count := c.received, 0
	for _, topic := range request.Topics {
		count += len(topic.Partitions)
	}
	p := &produceCall{
		call: c, request: request, slots: make([]produceSlot, count), done: make(chan struct{}),
		credit:   min(int64(cap(c.frame.B)), c.node.Settings.QueuedRequestBytes),
		deadline: now.Add(writeWait),
	}
	if request.Acks == -1 { // Only then does the client's timeout apply.
		p.deadline = now.Add(max(leastWait, time.Duration(request.TimeoutMillis)*time.Millisecond))
	}
	c.throttle(c.quota(controller.ProduceRate), len(c.frame.B))
	if err := c.produceCredit.Acquire(c.ctx, p.credit); err != nil {
		return err
	}
	p.waiting.Store(int32(count) + 1)
	for i := range p.slots {
		p.slots[i].owner = p
	}
	defer c.queueProduce(p) // Also after a panic, so that its credit comes back.
	defer p.partDone()

	image, slots, denial := c.node.Image(), p.slots, c.checkTransactional(request)
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			slot := &slots[0]
			slots = slots[1:]
			r, err := c.replica(image, topicRef{topic.Topic, topic.TopicID}, partition.Partition)
			if request.Version >= produceWithTopicIDs && topic.TopicID == [16]byte{} {
				err = kerr.UnknownTopicID
			}
			if err = cmp.Or(denial, err); err == nil {
				slot.replica, err = r, c.admit(request, r, partition.Records, now, slot)
			}
			if err != nil {
				slot.Answer(partitions.Answer{Err: err})
			} else {
				r.Produce(&slot.produce)
			}
		}
	}
	return nil
}

// checkTransactional applies the rule to the request's transactional id, which
// counts only if a batch is part of a transaction.
func (c *call) checkTransactional(request *kmsg.ProduceRequest) error {
	named := request.TransactionID != nil && *request.TransactionID != ""
	if c.granted && named {
		return nil
	}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			if first, _, ok := batch.Split(partition.Records); !ok || !first.IsTransactional() {
				continue
			} else if named {
				return c.check(onTransaction, *request.TransactionID)
			}
			return kerr.TransactionalIDAuthorizationFailed
		}
	}
	return nil
}

func (c *call) admit(request *kmsg.ProduceRequest, r *actors.Replica, records []byte, now time.Time, slot *produceSlot) error {
	if request.Acks < -1 || request.Acks > 1 {
		return kerr.InvalidRequiredAcks
	} else if controller.IsInternal(r.Topic) {
		return fault.New(kerr.InvalidTopicException, "only coordinators write to %s", r.Topic)
	}
	if err := r.Writable(); err != nil {
		return err
	}
	if first, _, ok := batch.Split(records); ok && first.Codec() == batch.Zstd && request.Version < produceWithZstd {
		return kerr.UnsupportedCompressionType
	}
	rules := &r.Settings().Rules
	b, err := c.node.Codecs.Admit(records, rules, now.UnixMilli())
	if err != nil {
		return err
	}
	slot.appendTime, slot.records = rules.LogAppendTime, b.End()-b.BaseOffset()
	slot.produce = partitions.Produce{Caller: slot, Batch: b, Commit: request.Acks == -1, Epoch: partitions.NoEpoch}
	if b.IsTransactional() {
		slot.produce.TransactionalID, slot.produce.EpochPerTxn = *request.TransactionID, request.Version >= produceWithTxnEpochs
	}
	return nil
}

// Answer implements actors.Caller.
func (s *produceSlot) Answer(answer partitions.Answer) {
	if s.answered.CompareAndSwap(false, true) {
		if s.answer = answer; answer.Err != nil {
			s.owner.failed.Store(true)
		}
		s.owner.partDone()
	}
}

func (p *produceCall) partDone() {
	if p.waiting.Add(-1) > 0 {
		return
	}
	if !p.failed.Load() { // After a failure, storage may still be reading the batches.
		p.frame.Release()
	}
	p.produceCredit.Release(p.credit)
	close(p.done)
}

func (p *produceCall) response() kmsg.Response {
	response := p.request.ResponseKind().(*kmsg.ProduceResponse)
	response.ThrottleMillis = p.throttleMillis
	response.Topics = make([]kmsg.ProduceResponseTopic, len(p.request.Topics))
	results, next := make([]kmsg.ProduceResponseTopicPartition, len(p.slots)), 0
	for i, topic := range p.request.Topics {
		response.Topics[i] = kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: results[next:][:len(topic.Partitions)]}
		for _, partition := range topic.Partitions {
			result, slot := &results[next], &p.slots[next]
			next++
			result.Default()
			if result.Partition = partition.Partition; slot.answer.Err != nil {
				p.describeFailure(response, result, topicRef{topic.Topic, topic.TopicID}, slot)
				continue
			}
			if result.BaseOffset, result.LogStartOffset = slot.answer.Offset, slot.answer.Start; slot.appendTime {
				result.LogAppendTime = slot.answer.Timestamp
			}
		}
	}
	return response
}

func (p *produceCall) describeFailure(response *kmsg.ProduceResponse, result *kmsg.ProduceResponseTopicPartition, ref topicRef, slot *produceSlot) {
	version, err := p.request.Version, slot.answer.Err
	switch {
	case errors.Is(err, kerr.CoordinatorLoadInProgress), errors.Is(err, kerr.ConcurrentTransactions) && version < produceWithTxnEpochs:
		// This is the retriable error that every producer knows.
		err = fault.New(kerr.NotEnoughReplicas, "the transaction's coordinator cannot confirm this partition yet")
	case errors.Is(err, kerr.TransactionAbortable) && version < produceWithAbortable:
		err = kerr.InvalidTxnState
	}
	result.BaseOffset, result.ErrorCode, result.ErrorMessage = -1, fault.Code(err), fault.Message(err)
	if refusal, ok := errors.AsType[*batch.RecordError](err); ok {
		for _, index := range refusal.Indexes {
			result.ErrorRecords = append(result.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: index, ErrorMessage: result.ErrorMessage})
		}
	}
	// From it, a producer can tell whether retention took its earlier batches.
	if slot.replica != nil && !errors.Is(err, kerr.MessageTooLarge) && !errors.Is(err, kerr.CorruptMessage) {
		result.LogStartOffset = slot.replica.View().Start
	}
	if leader, epoch, ok := p.redirect(err, ref, result.Partition); ok && version >= produceWithRedirect {
		result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch = leader.NodeID, epoch
		if !slices.ContainsFunc(response.Brokers, func(b kmsg.ProduceResponseBroker) bool { return b.NodeID == leader.NodeID }) {
			response.Brokers = append(response.Brokers, kmsg.ProduceResponseBroker(leader))
		}
	}
}
