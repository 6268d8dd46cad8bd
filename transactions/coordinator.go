// Package transactions is the transaction coordinator: a deterministic state
// machine that owns one partition of __transaction_state.
//
// Each transactional id goes round this cycle, one record per arrow:
//
//	Empty → Ongoing → PrepareCommit → CompleteCommit → Ongoing → ...
//	                ↘ PrepareAbort  → CompleteAbort  ↗
//
// The Prepare record decides the outcome, so EndTxn is answered as soon as it
// commits, while the markers are still on their way. Calls that need the next
// transaction wait for those markers here instead of backing off in the client,
// and their records share a write with the Complete record.
//
// Both of Kafka's protocols are served. In version 1 a producer keeps its epoch
// from one transaction to the next. In version 2 (KIP-890) each EndTxn raises
// it, so that no late message can reach a later transaction.
package transactions

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

const (
	defaultMaxTimeout   = 15 * time.Minute
	defaultIDExpiration = 7 * 24 * time.Hour

	// maxIDLength is the longest transactional id that a record's key can hold.
	maxIDLength = math.MaxInt16
)

// Config is what a Coordinator needs from its node.
type Config struct {
	// MaxTimeout is transaction.max.timeout.ms, the longest timeout that a
	// producer may ask for. Zero means 15 minutes.
	MaxTimeout time.Duration
	// IDExpiration is transactional.id.expiration.ms, how long an id with no
	// transaction is remembered. Zero means 7 days.
	IDExpiration time.Duration
	// NextProducerID takes a producer id that was never issued before, or
	// reports that none is at hand just now. It must not block.
	NextProducerID func() (int64, bool)
	// OffsetsPartition is the partition that holds a group's offsets.
	OffsetsPartition func(group string) coordinator.TopicPartition
}

// Coordinator decides the transactions of one partition's transactional ids.
// It is not safe for concurrent use.
type Coordinator struct {
	config       Config
	topics       coordinator.Topics
	transactions map[string]transaction     // By id. Only Replay changes it.
	deadlines    coordinator.Timers[string] // When each id times out or expires.
	parked       parkedCalls
}

var _ coordinator.Arbiter = (*Coordinator)(nil)

// step is the time and the output of the input being handled.
type step struct {
	now time.Time
	out *coordinator.Effects
}

// New returns a Coordinator that is ready to replay its log.
func New(config Config) *Coordinator {
	config.MaxTimeout = cmp.Or(config.MaxTimeout, defaultMaxTimeout)
	config.IDExpiration = cmp.Or(config.IDExpiration, defaultIDExpiration)
	return &Coordinator{config: config, transactions: make(map[string]transaction)}
}

// TopicsChanged notes which partitions exist. A deleted partition stays in the
// transactions that hold it: the runtime skips its marker.
func (c *Coordinator) TopicsChanged(_ time.Time, topics coordinator.Topics, _ *coordinator.Effects) {
	c.topics = topics
}

// Handle takes an InitProducerId, AddPartitionsToTxn, AddOffsetsToTxn, EndTxn,
// DescribeTransactions or ListTransactions request.
func (c *Coordinator) Handle(now time.Time, call coordinator.Call, out *coordinator.Effects) {
	c.serve(step{now, out}, patientCall{call, now.Add(maxParkTime)})
}

// serve answers a call, or parks it where Kafka would have the client retry.
func (c *Coordinator) serve(s step, call patientCall) {
	response, refusal := c.dispatch(s, call.Request)
	if refusal != nil {
		if refusal.Code == kerr.ConcurrentTransactions.Code && c.parked.add(call) {
			return
		}
		response = Refuse(call.Request, refusal.Code)
	}
	s.out.Reply(call.Ticket, response)
}

func (c *Coordinator) dispatch(s step, request kmsg.Request) (kmsg.Response, *kerr.Error) {
	switch req := request.(type) {
	case *kmsg.InitProducerIDRequest:
		return c.initProducerID(s, req)
	case *kmsg.AddPartitionsToTxnRequest:
		return c.addPartitions(s, req)
	case *kmsg.AddOffsetsToTxnRequest:
		return c.addOffsets(s, req)
	case *kmsg.EndTxnRequest:
		return c.endTxn(s, req)
	case *kmsg.DescribeTransactionsRequest:
		return c.describe(req), nil
	case *kmsg.ListTransactionsRequest:
		return c.list(s.now, req)
	default:
		panic(misrouted(request))
	}
}

func misrouted(request kmsg.Request) string {
	return fmt.Sprintf("transactions: %T is not a request for this coordinator", request)
}

// lookup finds the state of an id that a producer claims to have initialized.
func (c *Coordinator) lookup(id string) (transaction, *kerr.Error) {
	if !validID(id) {
		return transaction{}, kerr.InvalidRequest
	}
	txn, ok := c.transactions[id]
	if !ok {
		return transaction{}, kerr.InvalidProducerIDMapping
	}
	return txn, nil
}

func validID(id string) bool {
	return id != "" && len(id) <= maxIDLength
}
