package partitions

import (
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/fault"
)

// leader is the state of one reign. None of it outlives the leader epoch.
type leader struct {
	epochStart int64
	peers      []*peer
	// unwritten holds the batches that storage cannot yet give back.
	unwritten []batch.Batch

	// Callers wait for the log to be written, committed or trimmed to an offset.
	awaitWrite, awaitCommit, awaitTrim waiters
	checking                           map[int64]*checking // By producer id.
}

// Produce is a validated batch for the leader to append.
type Produce struct {
	Caller any
	// Batch belongs to the replica until it has answered without an error.
	Batch batch.Batch
	// Commit asks for the answer once every in-sync replica has the batch, and
	// not as soon as the leader has written it.
	Commit bool
	// Epoch, unless it is NoEpoch, is the only leader epoch in which to append.
	Epoch int32
	// TransactionalID names whom to ask before a transaction's first batch. If
	// it is empty, the batch comes from a coordinator and is trusted.
	TransactionalID string
	// EpochPerTxn is set under the second transaction protocol.
	EpochPerTxn bool
	// Chain, if set, refuses the batch if an earlier one of the chain was refused.
	Chain *Chain
}

// Chain links batches that each build on the one before, so that the log never
// holds one without its predecessors. Only the replica may touch it.
type Chain struct{ broken bool }

// Refuse answers a Produce with an error, and appends nothing.
func (e *Effects) Refuse(p *Produce, err error) {
	if e.refuse(p.Caller, err); p.Chain != nil {
		p.Chain.broken = true
	}
}

// Produce appends a batch, or refuses it. It is answered exactly once.
func (r *Replica) Produce(now time.Time, p *Produce, out *Effects) {
	switch {
	case r.leader == nil || p.Epoch != NoEpoch && p.Epoch != r.assignment.LeaderEpoch || p.Chain != nil && p.Chain.broken:
		out.refuse(p.Caller, kerr.NotLeaderForPartition)
	case !r.holdForCheck(p, out):
		r.admit(now, p, out)
	}
}

func (r *Replica) admit(now time.Time, p *Produce, out *Effects) {
	b, l := p.Batch, r.leader
	producer := r.ledger.producers[b.ProducerID()]
	stored, repeated := producer.original(b)
	if err := r.check(p, producer, repeated); err != nil {
		out.Refuse(p, err)
		return
	}
	if !repeated {
		b.Stamp(r.ledger.end, r.assignment.LeaderEpoch)
		r.ledger.Apply(b, now)
		stored = Written{Base: b.BaseOffset(), End: b.End(), Timestamp: b.MaxTimestamp()}
		out.Writes = append(out.Writes, Write{b, !p.Commit})
		l.unwritten = append(l.unwritten, b)
		for _, peer := range l.peers {
			r.feed(peer, out)
		}
	}
	// A repeat waits like its original, which may not be safe yet.
	queue := &l.awaitWrite
	if p.Commit {
		queue = &l.awaitCommit
	}
	queue.add(stored.End, Answer{Caller: p.Caller, Offset: stored.Base, Timestamp: stored.Timestamp})
	if repeated {
		r.release(out)
	}
}

func (r *Replica) check(p *Produce, producer *Producer, repeated bool) error {
	switch b := p.Batch; {
	case p.Commit && !r.enoughInSync():
		return fault.New(kerr.NotEnoughReplicas, "fewer than min.insync.replicas (%d) are in sync", r.assignment.MinISR)
	case b.ProducerID() < 0 || repeated:
		return nil
	case b.IsControl():
		r.leader.noteMarker(b, p.EpochPerTxn)
		return producer.checkMarker(b, p.EpochPerTxn)
	case producer == nil && b.BaseSequence() >= 0 && len(r.ledger.producers) >= MaxProducers:
		return fault.New(kerr.PolicyViolation, "the partition has %d producer ids; reuse producers, or lower producer.id.expiration.ms", MaxProducers)
	default:
		return producer.checkRecords(b, r.ledger.end == 0 || p.EpochPerTxn && b.IsTransactional())
	}
}

// Barrier is answered, with the offset, once all that was appended is committed.
func (r *Replica) Barrier(caller any, out *Effects) {
	if r.leader == nil {
		out.refuse(caller, kerr.NotLeaderForPartition)
		return
	}
	r.leader.awaitCommit.add(r.ledger.end, Answer{Caller: caller, Offset: r.ledger.end})
	r.release(out)
}

// DeleteRecords raises the log's start to an offset, or to the high watermark
// for -1. It is answered once every live replica has done so.
func (r *Replica) DeleteRecords(caller any, before int64, out *Effects) {
	if before == noOffset {
		before = r.marks.HighWatermark
	}
	switch {
	case r.leader == nil:
		out.refuse(caller, kerr.NotLeaderForPartition)
	case before < 0 || before > r.marks.HighWatermark:
		out.refuse(caller, kerr.OffsetOutOfRange)
	default:
		r.Trim(before, out)
		out.SyncTrim = true
		r.leader.awaitTrim.add(r.marks.Start, Answer{Caller: caller, Offset: r.marks.Start})
		for _, peer := range r.leader.peers {
			r.probe(peer, out)
		}
		r.release(out)
	}
}

// Trim raises the log's start, though never past the high watermark.
func (r *Replica) Trim(start int64, out *Effects) {
	if start = min(start, r.marks.HighWatermark); start > r.marks.Start {
		r.marks.Start, out.Trim = start, start
	}
}

func (r *Replica) leaderStored(now time.Time, out *Effects) {
	l := r.leader
	l.unwritten = slices.Delete(l.unwritten, 0, l.firstUnwrittenAfter(r.written))
	r.advance(now, out)
	for _, peer := range l.peers {
		r.feed(peer, out)
	}
}

func (l *leader) firstUnwrittenAfter(offset int64) int {
	return sort.Search(len(l.unwritten), func(i int) bool { return l.unwritten[i].End() > offset })
}

// advance moves the high watermark as far as it may go, and acts on that.
func (r *Replica) advance(now time.Time, out *Effects) {
	committed, everywhere := r.durable, r.durable
	for _, peer := range r.leader.peers {
		if everywhere = min(everywhere, peer.durable); peer.InSync || peer.joining || r.proposes(peer) {
			committed = min(committed, peer.durable)
		}
	}
	// With too few in sync the mark stands still. That is what lets the
	// controller elect a replica that dropped out meanwhile.
	if committed > r.marks.HighWatermark && r.enoughInSync() {
		r.commit(committed)
	}
	r.marks.Everywhere = min(everywhere, r.marks.HighWatermark)
	r.release(out)
	r.reviseISR(now, out)
}

// release answers the callers whose wait is over.
func (r *Replica) release(out *Effects) {
	l := r.leader
	l.awaitWrite.release(r.written, r.marks.Start, out)
	l.awaitCommit.release(r.marks.HighWatermark, r.marks.Start, out)
	if len(l.awaitCommit) > 0 && !r.enoughInSync() {
		l.awaitCommit.refuse(kerr.NotEnoughReplicasAfterAppend, out)
	}
	if len(l.awaitTrim) > 0 {
		trimmed := r.marks.Start
		for _, peer := range l.peers {
			if peer.Live {
				trimmed = min(trimmed, peer.marks.Start)
			}
		}
		l.awaitTrim.release(trimmed, trimmed, out)
	}
}

// Abdicate ends the reign, if any. Waiting callers learn only that their batch
// may or may not commit: a later leader can put other records at its offsets.
func (r *Replica) Abdicate(out *Effects) {
	l := r.leader
	if r.leader = nil; l == nil {
		return
	}
	for _, queue := range []*waiters{&l.awaitWrite, &l.awaitCommit, &l.awaitTrim} {
		queue.refuse(kerr.NotLeaderForPartition, out)
	}
	for _, id := range slices.Sorted(maps.Keys(l.checking)) {
		for _, p := range l.checking[id].held {
			out.refuse(p.Caller, kerr.NotLeaderForPartition)
		}
	}
}

func (e *Effects) refuse(caller any, err error) {
	e.Answers = append(e.Answers, Answer{Caller: caller, Err: err})
}

// waiters are answers held back, in order of the offset that frees them.
type waiters []waiter

type waiter struct {
	until  int64
	answer Answer
}

func (w *waiters) add(until int64, answer Answer) {
	at := len(*w)
	for at > 0 && (*w)[at-1].until > until {
		at--
	}
	*w = slices.Insert(*w, at, waiter{until, answer})
}

func (w *waiters) release(reached, start int64, out *Effects) {
	freed := 0
	for ; freed < len(*w) && (*w)[freed].until <= reached; freed++ {
		answer := (*w)[freed].answer
		answer.Start = start
		out.Answers = append(out.Answers, answer)
	}
	*w = slices.Delete(*w, 0, freed)
}

func (w *waiters) refuse(err error, out *Effects) {
	for _, waiter := range *w {
		out.refuse(waiter.answer.Caller, err)
	}
	*w = nil
}
