package interop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

// The last versions of the first transaction protocol.
const (
	oldProduce = 11
	oldEndTxn  = 4
)

func transactionScenarios() []scenario {
	return []scenario{
		{kmsg.InitProducerID, "transactional", initTransactor},
		{kmsg.AddPartitionsToTxn, "partitions", addPartitions},
		{kmsg.AddOffsetsToTxn, "offsets", addOffsets},
		{kmsg.Produce, "transactional", produceInTransaction},
		{kmsg.TxnOffsetCommit, "offsets", commitInTransaction},
		{kmsg.EndTxn, "outcomes", endTransactions},
		{kmsg.Fetch, "isolation", isolation},
		{kmsg.WriteTxnMarkers, "by-hand", abortByHand},
		{kmsg.DescribeProducers, "producers", describeProducers},
		{kmsg.DescribeTransactions, "states", describeTransactions},
		{kmsg.ListTransactions, "states", listTransactions},
	}
}

// transactor starts a producer, and records its id so that later replies can name it.
func (s *session) transactor(suffix string) wire.Transactor {
	s.t.Helper()
	s.NewTransactor(s.name(suffix))
	reply := wire.Do(s.Conn, wire.NewInstance(s.name(suffix)).Init())
	s.recorder.record("start of "+suffix, reply)
	return wire.Transactor{Name: s.name(suffix), Producer: wire.Producer{ID: reply.ProducerID, Epoch: reply.ProducerEpoch}}
}

// An impostor is a producer that gets one part of its identity wrong.
type impostor struct {
	flaw string
	wire.Transactor
}

func (s *session) impostors(tx wire.Transactor) []impostor {
	s.t.Helper()
	unknown := wire.Transactor{Name: s.name("unknown"), Producer: tx.Producer}
	wire.Await(s.t, "a coordinator", func() bool {
		return wire.CodeName(wire.Do(s.Conn, wire.DescribeTransactions(unknown.Name)).TransactionStates[0].ErrorCode) == "TRANSACTIONAL_ID_NOT_FOUND"
	})
	return []impostor{
		{"past epoch", tx.As(tx.Bumped(-1))},
		{"future epoch", tx.As(tx.Bumped(5))},
		{"other producer id", tx.As(s.NewProducer())},
		{"unknown transactional id", unknown},
	}
}

func initTransactor(s *session) {
	tx := s.transactor("id")
	for _, timeout := range []int32{-1, 0, 900_001} {
		req := wire.NewInstance(tx.Name).Init()
		req.TransactionTimeoutMillis = timeout
		ask(s, fmt.Sprint("timeout ", timeout), req)
	}
	if s.version >= 3 {
		for _, other := range s.impostors(tx) {
			ask(s, other.flaw, other.Init())
		}
		ask(s, "own bump", tx.Init())
		ask(s, "own bump repeated", tx.Init())
	}
	ask(s, "new instance", wire.NewInstance(tx.Name).Init())
	ask(s, "state", wire.DescribeTransactions(tx.Name))

	p, fenced := s.partition("topic"), s.transactor("busy")
	s.AppendIn(fenced, p, 0, "doomed")
	s.NewTransactor(fenced.Name)
	ask(s, "state after fencing", wire.DescribeTransactions(fenced.Name))
	ask(s, "fenced write", fenced.Produce(p, 1, "late"))
	ask(s, "fenced commit", fenced.End(wire.Commit))
	ask(s, "log after fencing", wire.FetchCommitted(p.At(0)))
}

func addPartitions(s *session) {
	topic, tx := s.readTopic(2), s.transactor("id")
	p := topic.Partition(0)
	for _, other := range s.impostors(tx) {
		ask(s, other.flaw, other.AddPartitions(p))
	}
	ask(s, "beside missing ones", tx.AddPartitions(p, topic.Partition(9), wire.NoSuchTopic().Partition(0)))
	ask(s, "nothing was added", wire.DescribeTransactions(tx.Name))
	ask(s, "good", tx.AddPartitions(p))
	ask(s, "again", tx.AddPartitions(p))
	if s.version >= 4 {
		req := tx.AddPartitions(p, topic.Partition(1))
		req.Transactions[0].VerifyOnly = true
		ask(s, "verify", req)
	} else {
		ask(s, "internal topic", tx.AddPartitions(wire.Topic{Name: "__transaction_state"}.Partition(0)))
	}
	ask(s, "state", wire.DescribeTransactions(tx.Name))
}

func addOffsets(s *session) {
	group, tx := s.group("group").Group, s.transactor("id")
	for _, other := range s.impostors(tx) {
		ask(s, other.flaw, other.AddOffsets(group))
	}
	ask(s, "good", tx.AddOffsets(group))
	ask(s, "state", wire.DescribeTransactions(tx.Name))
}

func produceInTransaction(s *session) {
	p, tx := s.readTopic(1).Partition(0), s.transactor("id")
	for _, other := range s.impostors(tx) {
		ask(s, other.flaw, other.Produce(p, 0, "refused"))
	}
	nameless := tx.Produce(p, 0, "refused")
	nameless.TransactionID = nil
	ask(s, "no transactional id", nameless)
	ask(s, "before adding the partition", tx.Produce(p, 0, "a"))
	end := tx.End(wire.Commit)
	if s.version <= oldProduce {
		end.Version = oldEndTxn
		ask(s, "add", tx.AddPartitions(p))
	}
	ask(s, "first", tx.Produce(p, 0, "a"))
	ask(s, "gap", tx.Produce(p, 5, "refused"))
	ask(s, "outside the transaction", wire.Produce(p.Write(wire.Values("refused").From(tx.Producer, 1))))
	ask(s, "commit", end)
	s.AwaitMarkers(tx.Name)
	ask(s, "repeat after the marker", tx.Produce(p, 0, "a"))
	ask(s, "late", tx.Produce(p, 1, "refused"))
	ask(s, "log", wire.FetchCommitted(p.At(0)))
}

func commitInTransaction(s *session) {
	topic, tx := s.readTopic(1), s.transactor("id")
	classic, assigned := s.JoinAlone(s.group("classic").Static("wire"), topic, 0), s.assignedMember("assigned", topic)
	outsider, offset := s.group("standalone"), topic.Partition(0).At(1)
	for _, other := range s.impostors(tx) {
		ask(s, other.flaw, other.Commit(outsider, offset))
	}
	ask(s, "before adding the group", tx.Commit(outsider, offset))
	for _, m := range []wire.Member{outsider, classic, assigned} {
		name := strings.TrimPrefix(m.Group, s.prefix)
		ask(s, name+": add", tx.AddOffsets(m.Group))
		ask(s, name+": other generation", tx.Commit(m.In(9), offset))
		ask(s, name+": stranger", tx.Commit(m.Named("stranger"), offset))
		ask(s, name+": outsider", tx.Commit(wire.Outsider(m.Group), offset))
		ask(s, name+": member", tx.Commit(m, offset))
	}
	ask(s, "missing", tx.Commit(classic, missingPartitions(topic, 1)...))
	tx = s.End(tx, wire.Commit)
	ask(s, "add for the next", tx.AddOffsets(classic.Group))
	ask(s, "next", tx.Commit(classic, offset.At(2)))
	s.End(tx, wire.Abort)
	ask(s, "late", tx.Commit(classic, offset.At(3)))
	ask(s, "result", wire.OffsetFetch(classic.Group))
}

func endTransactions(s *session) {
	p, tx := s.readTopic(1).Partition(0), s.transactor("id")
	end := func(step string, tx wire.Transactor, outcome wire.Outcome) wire.Transactor {
		reply := ask(s, step, tx.End(outcome))
		s.AwaitMarkers(tx.Name)
		if s.version <= oldEndTxn || reply.ErrorCode != 0 {
			return tx
		}
		return tx.As(wire.Producer{ID: reply.ProducerID, Epoch: reply.ProducerEpoch})
	}
	end("commit of nothing", tx, wire.Commit)
	tx = end("abort of nothing", tx, wire.Abort)
	for _, outcome := range []wire.Outcome{wire.Commit, wire.Abort} {
		step := fmt.Sprintf("commit=%t: ", outcome)
		ask(s, step+"add", tx.AddPartitions(p))
		for _, other := range s.impostors(tx) {
			end(step+other.flaw, other.Transactor, outcome)
		}
		next := end(step+"end", tx, outcome)
		end(step+"repeat", tx, outcome)
		end(step+"opposite", tx, !outcome)
		ask(s, step+"state", wire.DescribeTransactions(tx.Name))
		tx = next
	}
	ask(s, "markers", wire.Fetch(p.At(0)))
}

// isolation interleaves two producers' transactions, and reads from every offset.
func isolation(s *session) {
	p, a, b := s.readTopic(1).Partition(0), s.transactor("a"), s.transactor("b")
	s.AppendIn(a, p, 0, "aborted")
	s.AppendIn(b, p, 0, "committed")
	s.Append(p, wire.Values("plain"))
	a = s.End(a, wire.Abort)
	s.AppendIn(a, p, 0, "committed")
	b = s.End(b, wire.Commit)
	s.AppendIn(b, p, 0, "aborted")
	a = s.End(a, wire.Commit)
	s.End(b, wire.Abort)
	s.AppendIn(a, p, 0, "open")
	end := s.Append(p, wire.Values("held back")) + 1
	for offset := range end + 1 {
		ask(s, fmt.Sprint("committed from ", offset), wire.FetchCommitted(p.At(offset)))
	}
	ask(s, "uncommitted", wire.Fetch(p.At(0)))
	req := wire.ListOffsets(p.At(wire.LatestOffset))
	req.IsolationLevel = 1
	ask(s, "last stable offset", req)
}

func abortByHand(s *session) {
	p, tx := s.readTopic(1).Partition(0), s.transactor("id")
	s.AppendIn(tx, p, 0, "committed")
	tx = s.End(tx, wire.Commit)
	s.AppendIn(tx, p, 0, "hanging")
	ask(s, "past epoch", wire.AbortByHand(tx.Bumped(-1), 0, p))
	ask(s, "past coordinator", wire.AbortByHand(tx.Producer, -1, p))
	ask(s, "missing", wire.AbortByHand(tx.Producer, 0, p.Topic.Partition(9), wire.NoSuchTopic().Partition(0)))
	ask(s, "good", wire.AbortByHand(tx.Producer, 0, p))
	ask(s, "log", wire.FetchCommitted(p.At(0)))
	ask(s, "producers", wire.DescribeProducers(p))
}

func describeProducers(s *session) {
	topic, tx := s.readTopic(3), s.transactor("id")
	open, ended, idempotent := topic.Partition(0), topic.Partition(1), topic.Partition(2)
	ask(s, "none", wire.DescribeProducers(open))
	s.AppendIn(tx, ended, 0, "a", "b")
	s.AppendIn(s.End(tx, wire.Commit), open, 0, "c")
	s.Append(idempotent, wire.Timestamps(1000, 2000).From(s.NewProducer(), 0))
	ask(s, "each kind", wire.DescribeProducers(open, ended, idempotent))
	ask(s, "missing", wire.DescribeProducers(topic.Partition(9), wire.NoSuchTopic().Partition(0), wire.Topic{Name: "no spaces"}.Partition(0)))
}

// transactionsInEachState returns a producer for each state that lasts.
func (s *session) transactionsInEachState() (names []string, ongoing wire.Transactor) {
	p := s.readTopic(1).Partition(0)
	empty, ongoing, committed, aborted := s.transactor("empty"), s.transactor("ongoing"), s.transactor("committed"), s.transactor("aborted")
	for _, tx := range []wire.Transactor{ongoing, committed, aborted} {
		s.AppendIn(tx, p, 0, "a")
	}
	s.End(committed, wire.Commit)
	s.End(aborted, wire.Abort)
	return []string{empty.Name, ongoing.Name, committed.Name, aborted.Name}, ongoing
}

func describeTransactions(s *session) {
	names, _ := s.transactionsInEachState()
	ask(s, "each state", wire.DescribeTransactions(names...))
	ask(s, "unknown", wire.DescribeTransactions(s.name("unknown"), ""))
}

func listTransactions(s *session) {
	own, ongoing := s.transactionsInEachState()
	type request = *kmsg.ListTransactionsRequest
	list := func(step string, filter func(request)) {
		req := wire.At(s.version, kmsg.NewPtrListTransactionsRequest())
		filter(req)
		reply := wire.Do(s.Conn, req)
		reply.TransactionStates = slices.DeleteFunc(reply.TransactionStates, func(txn kmsg.ListTransactionsResponseTransactionState) bool {
			return !slices.Contains(own, txn.TransactionalID)
		})
		s.recorder.record(step, reply)
	}
	list("all", func(request) {})
	list("by state", func(r request) { r.StateFilters = []string{"Ongoing", "Empty", "Happy"} })
	list("by unknown state", func(r request) { r.StateFilters = []string{"Happy"} })
	list("by producer id", func(r request) { r.ProducerIDFilters = []int64{ongoing.ID} })
	list("by duration", func(r request) { r.DurationFilterMillis = 3_600_000 })
	list("by pattern", func(r request) { r.TransactionalIDPattern = new(".*-(ongoing|empty)") })
	list("by part of the id", func(r request) { r.TransactionalIDPattern = new("ongoing") })
	list("by bad pattern", func(r request) { r.TransactionalIDPattern = new("(") })
}
