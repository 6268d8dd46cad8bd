// Package coordinator is the contract between the group and transaction state
// machines and the one runtime that drives them both.
//
// A machine owns one partition of an internal topic. It changes its durable
// state only by emitting a record and replaying it, so the state after a load
// equals the state before the crash. It may run ahead of the log, because the
// runtime holds back every reply and marker until all records emitted so far
// are committed. If a write fails, the runtime refuses every open call and
// loads a new machine: nothing is ever rolled back.
package coordinator

import (
	"iter"
	"math"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Machine is a deterministic coordinator: inputs and time in, effects out.
type Machine interface {
	// Replay applies one record of the log, while loading.
	Replay(Record) error
	// Resume ends loading: it starts timers and takes up unfinished work.
	Resume(now time.Time, topics Topics, out *Effects)
	// Handle takes a call, and answers it now or in a later step.
	Handle(now time.Time, call Call, out *Effects)
	// TopicsChanged reports that a topic was created, grown or deleted.
	TopicsChanged(now time.Time, topics Topics, out *Effects)
	// Tick does whatever has fallen due.
	Tick(now time.Time, out *Effects)
	// Deadline is when Tick next has work, or the zero time for never.
	Deadline() time.Time
}

// Participant is a Machine whose records may be part of a transaction.
type Participant interface {
	Machine
	// Settle applies a transaction's marker, both while loading and live.
	Settle(producerID int64, commit bool)
}

// Arbiter is a Machine that decides transactions.
type Arbiter interface {
	Machine
	// MarkersWritten reports that every partition named by an earlier Markers
	// has committed its marker, or no longer exists.
	MarkersWritten(now time.Time, transactionalID string, out *Effects)
}

// Call is one request that awaits exactly one reply. The machine may keep the
// request's strings and bytes.
type Call struct {
	Ticket     uint64
	Request    kmsg.Request
	ClientID   string
	ClientHost string
}

// Reply answers the call with the same ticket.
type Reply struct {
	Ticket   uint64
	Response kmsg.Response
}

// Record is one entry of a coordinator's log. A nil Value deletes the key.
type Record struct {
	Key, Value []byte
	// Txn is the producer whose transaction holds the record, if any.
	Txn *Producer
}

// Producer is one incarnation of a transactional producer.
type Producer struct {
	ID    int64
	Epoch int16
}

// Markers asks for a transaction's outcome to be written to its partitions.
// The runtime retries until that is done.
type Markers struct {
	TransactionalID string
	Producer        Producer
	Commit          bool
	// Version is the transaction protocol, 1 or 2, that ended the transaction.
	Version    int8
	Partitions []TopicPartition
}

// TopicPartition names a partition as the transaction log does.
type TopicPartition struct {
	Topic     string
	Partition int32
}

// Effects is what one step asks of the runtime. The step's records commit
// together or not at all, and either all or none of them have a Txn.
type Effects struct {
	Records []Record
	Replies []Reply
	Markers []Markers
}

// Reply queues the answer to a call.
func (e *Effects) Reply(ticket uint64, response kmsg.Response) {
	e.Replies = append(e.Replies, Reply{ticket, response})
}

// Topic is what a coordinator knows of a topic.
type Topic struct {
	ID         [16]byte
	Name       string
	Partitions int32
}

// Topics is an unchanging view of the cluster's topics.
type Topics interface {
	ByName(name string) (Topic, bool)
	ByID(id [16]byte) (Topic, bool)
	// All yields the topics in order of name.
	All() iter.Seq[Topic]
}

// PartitionFor is the partition that coordinates a group or transactional id.
// It is Java's String.hashCode, so that Kafka's tools look in the same place.
func PartitionFor(key string, partitions int32) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % partitions
}
