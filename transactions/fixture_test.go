package transactions

import (
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

type (
	producer  = coordinator.Producer
	partition = coordinator.TopicPartition
)

const (
	testID      = "job"
	testTimeout = time.Minute

	// The newest versions that speak each protocol.
	endV1, endV2 = 4, 5
	addV1, addV2 = 3, 5
)

func origin() time.Time { return time.UnixMilli(1_800_000_000_000) }

func orders(number int32) partition { return partition{Topic: "orders", Partition: number} }

func at(id int64, epoch int16) producer { return producer{ID: id, Epoch: epoch} }

func offsetsOf(group string) partition {
	return partition{Topic: offsetsTopic, Partition: coordinator.PartitionFor(group, 50)}
}

type topicList []coordinator.Topic

func testTopics() topicList {
	return topicList{{Name: offsetsTopic, Partitions: 50}, {Name: stateTopic, Partitions: 50}, {Name: "orders", Partitions: 4}}
}

func (l topicList) ByName(name string) (coordinator.Topic, bool) {
	for _, topic := range l {
		if topic.Name == name {
			return topic, true
		}
	}
	return coordinator.Topic{}, false
}

func (topicList) ByID([16]byte) (coordinator.Topic, bool) { return coordinator.Topic{}, false }

func (l topicList) All() iter.Seq[coordinator.Topic] { return slices.Values(l) }

func initRequest(id string, caller producer, timeout time.Duration) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{
		Version: 5, TransactionalID: &id, TransactionTimeoutMillis: int32(timeout.Milliseconds()),
		ProducerID: caller.ID, ProducerEpoch: caller.Epoch,
	}
}

func addRequest(version int16, id string, caller producer, partitions ...partition) *kmsg.AddPartitionsToTxnRequest {
	var topics []kmsg.AddPartitionsToTxnRequestTopic
	txn := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: id, ProducerID: caller.ID, ProducerEpoch: caller.Epoch}
	for _, p := range partitions {
		topic := kmsg.AddPartitionsToTxnRequestTopic{Topic: p.Topic, Partitions: []int32{p.Partition}}
		topics, txn.Topics = append(topics, topic), append(txn.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(topic))
	}
	if version >= firstBrokerVersion {
		return &kmsg.AddPartitionsToTxnRequest{Version: version, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{txn}}
	}
	return &kmsg.AddPartitionsToTxnRequest{
		Version: version, TransactionalID: id, ProducerID: caller.ID, ProducerEpoch: caller.Epoch, Topics: topics,
	}
}

func verifyRequest(id string, caller producer, partitions ...partition) *kmsg.AddPartitionsToTxnRequest {
	req := addRequest(addV2, id, caller, partitions...)
	req.Transactions[0].VerifyOnly = true
	return req
}

func offsetsRequest(id string, caller producer, group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{Version: 4, TransactionalID: id, ProducerID: caller.ID, ProducerEpoch: caller.Epoch, Group: group}
}

func endRequest(version int16, id string, caller producer, commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: version, TransactionalID: id, ProducerID: caller.ID, ProducerEpoch: caller.Epoch, Commit: commit}
}

// answer is what matters of any response.
type answer struct {
	codes    []int16
	producer producer
}

func (a answer) err() error { return kerr.ErrorForCode(a.codes[0]) }

func answerOf(response kmsg.Response) answer {
	a := answer{producer: nobody()}
	switch resp := response.(type) {
	case *kmsg.InitProducerIDResponse:
		a = answer{[]int16{resp.ErrorCode}, at(resp.ProducerID, resp.ProducerEpoch)}
	case *kmsg.EndTxnResponse:
		a = answer{[]int16{resp.ErrorCode}, at(resp.ProducerID, resp.ProducerEpoch)}
	case *kmsg.AddOffsetsToTxnResponse:
		a.codes = []int16{resp.ErrorCode}
	case *kmsg.ListTransactionsResponse:
		a.codes = []int16{resp.ErrorCode}
	case *kmsg.DescribeTransactionsResponse:
		for _, state := range resp.TransactionStates {
			a.codes = append(a.codes, state.ErrorCode)
		}
	case *kmsg.AddPartitionsToTxnResponse:
		a.codes = partitionCodes(resp)
	}
	return a
}

func partitionCodes(resp *kmsg.AddPartitionsToTxnResponse) (codes []int16) {
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			codes = append(codes, p.ErrorCode)
		}
	}
	for _, txn := range resp.Transactions {
		for _, topic := range txn.Topics {
			for _, p := range topic.Partitions {
				codes = append(codes, p.ErrorCode)
			}
		}
	}
	return codes
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	options := cmp.Options{cmpopts.EquateEmpty(), cmpopts.IgnoreTypes(kmsg.Tags{}), cmp.AllowUnexported(transaction{})}
	if diff := cmp.Diff(want, got, options); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func load(t *testing.T, config Config, log []coordinator.Record) *Coordinator {
	t.Helper()
	c := New(config)
	for _, record := range log {
		if err := c.Replay(record); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// idleRecord puts id in the log as if it had just been initialized as owner.
func idleRecord(id string, owner producer) coordinator.Record {
	return coordinator.Record{Key: encodeKey(id), Value: encodeValue(transaction{
		id: id, state: empty, producer: owner, previous: nobody(), nextProducerID: none,
		timeoutMillis: int32(testTimeout.Milliseconds()), startedMillis: none, updatedMillis: origin().UnixMilli(),
	})}
}

// fixture drives a Coordinator by hand, with a log that commits at once.
// Producer ids are issued from 100.
type fixture struct {
	*testing.T
	machine *Coordinator
	now     time.Time
	log     []coordinator.Record
	last    coordinator.Effects // Of the latest step.
	replies map[uint64]kmsg.Response
	tickets uint64
	issued  int64
	starved bool // No producer id is at hand.
}

func newFixture(t *testing.T, log ...coordinator.Record) *fixture {
	f := &fixture{T: t, now: origin(), log: log, replies: map[uint64]kmsg.Response{}}
	f.reload()
	return f
}

// inTransaction is a fixture in which owner has a transaction open on orders(0).
func inTransaction(t *testing.T, owner producer) *fixture {
	t.Helper()
	f := newFixture(t, idleRecord(testID, owner))
	f.ok(addRequest(addV1, testID, owner, orders(0)))
	return f
}

func (f *fixture) nextProducerID() (int64, bool) {
	if f.starved {
		return 0, false
	}
	f.issued++
	return 99 + f.issued, true
}

func (f *fixture) step(input func(out *coordinator.Effects)) {
	f.last = coordinator.Effects{}
	input(&f.last)
	f.log = append(f.log, f.last.Records...)
	for _, reply := range f.last.Replies {
		if f.replies[reply.Ticket] != nil {
			f.Fatalf("call %d was answered twice", reply.Ticket)
		}
		f.replies[reply.Ticket] = reply.Response
	}
}

func (f *fixture) reload() {
	f.machine = load(f.T, Config{NextProducerID: f.nextProducerID, OffsetsPartition: offsetsOf}, f.log)
	f.step(func(out *coordinator.Effects) { f.machine.Resume(f.now, testTopics(), out) })
}

func (f *fixture) land() {
	f.step(func(out *coordinator.Effects) { f.machine.MarkersWritten(f.now, testID, out) })
}

func (f *fixture) wait(d time.Duration) {
	f.now = f.now.Add(d)
	f.step(func(out *coordinator.Effects) { f.machine.Tick(f.now, out) })
}

func (f *fixture) send(req kmsg.Request) (ticket uint64) {
	f.tickets++
	f.step(func(out *coordinator.Effects) {
		f.machine.Handle(f.now, coordinator.Call{Ticket: f.tickets, Request: req}, out)
	})
	return f.tickets
}

// park sends a request that must not be answered yet.
func (f *fixture) park(req kmsg.Request) (ticket uint64) {
	f.Helper()
	ticket = f.send(req)
	equal(f.T, "replies", f.last.Replies, nil)
	return ticket
}

func (f *fixture) answer(ticket uint64) answer {
	f.Helper()
	if f.replies[ticket] == nil {
		f.Fatalf("call %d has no reply", ticket)
	}
	return answerOf(f.replies[ticket])
}

// granted is the producer in the reply to a call that must have succeeded.
func (f *fixture) granted(ticket uint64) producer {
	f.Helper()
	a := f.answer(ticket)
	equal(f.T, "error codes", a.codes, make([]int16, len(a.codes)))
	return a.producer
}

func (f *fixture) ok(req kmsg.Request) producer {
	f.Helper()
	return f.granted(f.send(req))
}

// refused sends a request that must fail with these codes and change nothing.
func (f *fixture) refused(req kmsg.Request, want ...*kerr.Error) {
	f.Helper()
	a := f.answer(f.send(req))
	var got []*kerr.Error
	for _, code := range a.codes {
		got = append(got, kerr.TypedErrorForCode(code))
	}
	equal(f.T, "errors", got, want)
	equal(f.T, "producer", a.producer, nobody())
	f.wrote()
}

// wrote checks the states in the latest step's records.
func (f *fixture) wrote(want ...kmsg.TransactionState) {
	f.Helper()
	var got []kmsg.TransactionState
	for _, record := range f.last.Records {
		var value kmsg.TxnMetadataValue
		if err := value.ReadFrom(record.Value); err != nil {
			f.Fatal(err)
		}
		got = append(got, value.State)
	}
	equal(f.T, "states written", got, want)
}

// marked checks that the latest step asked for these markers alone.
func (f *fixture) marked(by producer, commit bool, version protocol, partitions ...partition) {
	f.Helper()
	equal(f.T, "markers", f.last.Markers, []coordinator.Markers{
		{TransactionalID: testID, Producer: by, Commit: commit, Version: int8(version), Partitions: partitions},
	})
}
