package partitions_test

import (
	"bytes"
	"math"
	"slices"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// history is what has happened in truth, whatever any replica believes.
type history struct {
	committed []batch.Batch
	facts     facts // Of those.
	written   map[position]batch.Batch
	leaders   map[int32]*actor

	// A committed batch may be lost only once as many copies of it have been
	// destroyed as min.insync.replicas ever asked for. After that, the history is
	// void, and it only remains for the replicas to agree again.
	destroyed map[position]int
	floor     int
	void      bool
}

type position struct {
	epoch  int32
	offset int64
}

func positionOf(b batch.Batch) position { return position{b.LeaderEpoch(), b.BaseOffset()} }

func newHistory() history {
	return history{written: map[position]batch.Batch{}, leaders: map[int32]*actor{}, destroyed: map[position]int{}, floor: math.MaxInt}
}

func (h *history) noteLoss(batches []batch.Batch) {
	for _, b := range batches {
		h.destroyed[positionOf(b)]++
	}
}

// holds reports whether a disk durably has the first so many committed batches.
func (w *world) holds(n *node, count int) bool {
	return count == 0 || n.disk.durable(w.caching, 0) >= count && bytes.Equal(n.disk.batches[count-1], w.history.committed[count-1])
}

func (w *world) checkUnique(b batch.Batch) {
	if other, ok := w.history.written[positionOf(b)]; ok && !bytes.Equal(b, other) {
		w.failf("two different batches were written at %+v", positionOf(b))
	}
	w.history.written[positionOf(b)] = b
}

// checkTrustedReplicas checks that whoever the controller could elect holds all
// that is committed.
func (w *world) checkTrustedReplicas() {
	p := w.partition()
	for _, ids := range [][]int32{p.ISR, p.Eligible} {
		for _, id := range ids {
			if n := w.nodes[id]; !w.history.void && !n.unconfessed && !w.holds(n, len(w.history.committed)) {
				w.failf("node %d can be elected, and lacks committed batches", id)
			}
		}
	}
}

// checkElection voids the history if a leader of last resort lacks a part of it
// that no design could have saved.
func (w *world) checkElection(before *controller.Partition, command controller.Command) {
	h, p, topic := &w.history, w.partition(), w.image.Topic(topicName)
	h.floor = min(h.floor, w.image.MinISR(topic, before), w.image.MinISR(topic, p))
	if h.void || p.Leader == partitions.NoLeader || p.LeaderEpoch == before.LeaderEpoch || w.nodes[p.Leader].unconfessed {
		return
	}
	if slices.Contains(slices.Concat(before.ISR, before.Eligible), p.Leader) && (command.Register == nil || command.Register.ID != p.Leader) {
		return
	}
	h.void = w.nodes[p.Leader].disk.blank
	for i, b := range h.committed {
		if !h.void && !w.holds(w.nodes[p.Leader], i+1) {
			h.void = h.destroyed[positionOf(b)] >= h.floor
			w.logf("the leader lacks offset %d, of which %d copies were destroyed", b.BaseOffset(), h.destroyed[positionOf(b)])
			return
		}
	}
}

func (w *world) checkAcknowledged(sent batch.Batch, offset int64) {
	const afterStamp = 16
	committed := w.history.committed
	if i := countBelow(committed, offset); !w.history.void && (i == len(committed) || !bytes.Equal(committed[i][afterStamp:], sent[afterStamp:])) {
		w.failf("a batch was acknowledged at offset %d, and is not committed there", offset)
	}
}

// audit is how far one replica has been checked.
type audit struct {
	view     partitions.View
	compared int // Batches, with the history.
	facts    facts
}

func (a *actor) check(view *partitions.View) {
	w, id, last := a.world, a.node.id, a.audit.view
	a.audit.view = *view
	if view.Leading {
		if other := w.history.leaders[view.LeaderEpoch]; other != nil && other != a {
			w.failf("epoch %d has had two leaders", view.LeaderEpoch)
		}
		w.history.leaders[view.LeaderEpoch] = a
		if view.HighWatermark < last.HighWatermark {
			w.failf("node %d's high watermark fell from %d", id, last.HighWatermark)
		}
	}
	if view.Start > view.Stable || view.Stable > view.HighWatermark || view.HighWatermark > view.End || view.Everywhere > view.HighWatermark {
		w.failf("node %d's marks are out of order", id)
	}
	if !w.history.void && (view.End != last.End || view.HighWatermark != last.HighWatermark || view.Leading != last.Leading) {
		a.checkCommitted(view)
		// A log that was started afresh is told of some batches before it gets them.
		if view.Leading || a.node.disk.origin == 0 {
			a.checkLedger(view)
		}
	}
}

func (a *actor) checkCommitted(view *partitions.View) {
	w, h, log := a.world, &a.world.history, a.node.disk.batches
	for ; a.audit.compared < countBelow(log, view.HighWatermark); a.audit.compared++ {
		switch b := log[a.audit.compared]; {
		case a.audit.compared < len(h.committed):
			if !bytes.Equal(b, h.committed[a.audit.compared]) {
				w.failf("node %d differs from the others at offset %d, below its high watermark", a.node.id, b.BaseOffset())
			}
		case !view.Leading:
			w.failf("node %d counts offset %d as committed before any leader did", a.node.id, b.BaseOffset())
		default:
			w.commit(b, a.assignment().MinISR)
		}
	}
}

func (w *world) commit(b batch.Batch, floor int) {
	h := &w.history
	if p, known := h.facts.producers[b.ProducerID()]; b.BaseSequence() >= 0 &&
		(known && b.ProducerEpoch() < p.epoch || known && b.ProducerEpoch() == p.epoch && b.BaseSequence() != p.sequence+1) {
		w.failf("producer %d's batch at offset %d is a double, or follows a gap", b.ProducerID(), b.BaseOffset())
	}
	h.committed = append(h.committed, b)
	h.facts.catchUp(h.committed)
	copies := h.destroyed[positionOf(b)]
	for _, n := range w.nodes {
		if w.holds(n, len(h.committed)) {
			copies++
		}
	}
	if copies < floor {
		w.failf("offset %d was committed with %d durable copies, not %d", b.BaseOffset(), copies, floor)
	}
}

// checkLedger compares a replica's ledger with what its whole log says.
func (a *actor) checkLedger(view *partitions.View) {
	w, f := a.world, &a.audit.facts
	f.catchUp(a.node.disk.batches)
	got := a.replica.Ledger().Producers()
	for id, want := range f.producers {
		i := slices.IndexFunc(got, func(p partitions.Producer) bool { return p.ID == id })
		if i >= 0 && got[i].Epoch < 0 && got[i].TxnStart == want.txnStart && want.last < a.node.disk.origin {
			continue // A log that was started afresh may not know the epoch of one that has not written since.
		}
		if i < 0 || (producerFacts{got[i].Epoch, got[i].LastSequence(), got[i].TxnStart, want.last}) != want {
			w.failf("node %d knows producers %+v, but its log says %d is at %+v", a.node.id, got, id, want)
		}
	}
	stable := view.HighWatermark
	for _, txn := range f.transactions {
		if txn.marker >= view.HighWatermark {
			stable = min(stable, txn.first)
		}
	}
	if view.Stable != max(stable, view.Start) {
		w.failf("node %d's last stable offset should be %d", a.node.id, stable)
	}
	a.checkAborted(view)
}

// checkAborted makes one fetch, and filters it as a read_committed consumer would.
func (a *actor) checkAborted(view *partitions.View) {
	w, log := a.world, a.node.disk.batches
	from := view.Start + w.random.Int64N(view.End-view.Start+1)
	end := min(from+1+w.random.Int64N(20), view.End)
	listed := view.Aborted.Overlapping(from, end)
	for _, b := range log[countBelow(log, from):countBelow(log, end)] {
		covers := func(producer, first, marker int64) bool {
			return producer == b.ProducerID() && first <= b.LastOffset() && b.LastOffset() < marker
		}
		hidden := slices.ContainsFunc(listed, func(txn partitions.AbortedTxn) bool { return covers(txn.ProducerID, txn.First, txn.Marker) })
		aborted := slices.ContainsFunc(a.audit.facts.transactions, func(txn transactionFacts) bool {
			return txn.aborted && covers(txn.producer, txn.first, txn.marker)
		})
		if hidden != aborted {
			w.failf("node %d lists %+v for [%d,%d), which is wrong for offset %d", a.node.id, listed, from, end, b.BaseOffset())
		}
	}
}

// facts are a ledger's content, worked out in the plainest way.
type facts struct {
	applied      int
	producers    map[int64]producerFacts
	transactions []transactionFacts
}

type producerFacts struct {
	epoch          int16
	sequence       int32
	txnStart, last int64
}

type transactionFacts struct {
	producer, first, marker int64
	aborted                 bool
}

func (f *facts) catchUp(log []batch.Batch) {
	if f.producers == nil {
		f.producers = make(map[int64]producerFacts)
	}
	for _, b := range log[f.applied:] {
		if b.ProducerID() >= 0 {
			f.apply(b)
		}
	}
	f.applied = len(log)
}

func (f *facts) apply(b batch.Batch) {
	p, known := f.producers[b.ProducerID()]
	if !known {
		p.txnStart = -1
	}
	if !known || p.epoch != b.ProducerEpoch() {
		p.epoch, p.sequence = b.ProducerEpoch(), -1
	}
	if marker, isMarker := b.Marker(); !isMarker {
		if p.sequence = b.LastSequence(); b.IsTransactional() && p.txnStart < 0 {
			p.txnStart, f.transactions = b.BaseOffset(), append(f.transactions, transactionFacts{producer: b.ProducerID(), first: b.BaseOffset(), marker: math.MaxInt64})
		}
	} else if i := slices.IndexFunc(f.transactions, func(txn transactionFacts) bool { return txn.first == p.txnStart }); i >= 0 {
		f.transactions[i].marker, f.transactions[i].aborted, p.txnStart = b.BaseOffset(), !marker.Commit, -1
	}
	p.last = b.BaseOffset()
	f.producers[b.ProducerID()] = p
}

// atRest reports whether every replica is in sync, level and quiet, and every
// producer has had its way.
func (w *world) atRest() bool {
	p := w.partition()
	if len(p.ISR) != len(p.Replicas) || p.Target != nil ||
		!w.history.void && slices.ContainsFunc(w.producers, func(p *producer) bool { return !p.idle() }) {
		return false
	}
	return !slices.ContainsFunc(p.Replicas, func(id int32) bool {
		n := w.nodes[id]
		return n.actor == nil || n.image != w.image || !n.actor.replica.Quiet() || n.actor.unanswered > 0 ||
			n.actor.audit.view.HighWatermark != n.actor.audit.view.End
	})
}

func (w *world) checkRest() {
	leader := w.nodes[w.partition().Leader]
	for _, id := range w.partition().Replicas {
		n := w.nodes[id]
		view := n.actor.replica.View()
		from := max(view.Start, leader.disk.start)
		if !bytes.Equal(n.disk.read(from, view.End, math.MaxInt), leader.disk.read(from, math.MaxInt64, math.MaxInt)) {
			w.failf("at rest, node %d's log differs from its leader's", id)
		}
		if !w.history.void && view.Stable != view.End {
			w.failf("at rest, node %d has a transaction that nobody will end", id)
		}
	}
}
