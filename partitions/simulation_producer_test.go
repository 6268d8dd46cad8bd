package partitions_test

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/partitions"
)

type producerKind int

const (
	plain producerKind = iota // acks=1, and never repeats a batch.
	idempotent
	transactional
	epochPerTxn
)

// producer is a client and, for its transactions, their coordinator too.
type producer struct {
	world *world
	kind  producerKind
	batch.Producer
	sequence int32

	pending      []*send // Oldest first. They are sent again until acknowledged.
	acknowledged int
	stopping     bool

	// A transaction is open until its marker is pending.
	open             bool
	coordinatorEpoch int32
}

type send struct {
	batch batch.Batch
	done  bool
}

func (w *world) addProducer(kind producerKind) *producer {
	p := &producer{world: w, kind: kind, Producer: batch.Producer{ID: int64(len(w.producers))}}
	w.producers = append(w.producers, p)
	w.every(pick(w, 100*time.Millisecond, 400*time.Millisecond, 2*time.Second), p.act)
	return p
}

func (p *producer) idle() bool { return len(p.pending) == 0 && !p.open }

func (p *producer) act() {
	w := p.world
	for len(p.pending) > 0 && p.pending[0].done {
		p.pending, p.acknowledged = p.pending[1:], p.acknowledged+1
	}
	switch {
	case p.open && (p.stopping || w.chance(0.25)):
		p.endTransaction()
	case !p.stopping && (len(p.pending) == 0 || !p.pending[0].batch.IsControl()):
		for range min(1+w.random.IntN(3), 5-len(p.pending)) {
			p.pending = append(p.pending, &send{batch: p.nextBatch()})
		}
	}
	if p.flush(); p.kind == plain {
		p.pending = nil
	}
}

func (p *producer) nextBatch() batch.Batch {
	r := plainRecords(1 + p.world.random.Int32N(3))
	r.payload = binary.BigEndian.AppendUint64(nil, p.world.random.Uint64())
	if p.kind != plain {
		p.open = p.kind >= transactional
		r.producer, r.sequence, r.transactional = p.Producer, p.sequence, p.open
		p.sequence += r.count
	}
	return r.batch()
}

// endTransaction aborts, with a new epoch, if there are batches under way.
func (p *producer) endTransaction() {
	w, unfinished := p.world, len(p.pending) > 0
	if unfinished || p.kind == epochPerTxn {
		p.Epoch, p.sequence = p.Epoch+1, 0
	}
	p.coordinatorEpoch += w.random.Int32N(2)
	marker := batch.NewMarker(0, p.Producer, batch.Marker{Commit: !unfinished && w.chance(0.6), CoordinatorEpoch: p.coordinatorEpoch})
	p.open, p.pending = false, []*send{{batch: marker}}
}

func (p *producer) verify(claimed batch.Producer) error {
	if !p.open || claimed != p.Producer {
		return kerr.InvalidTxnState
	}
	return nil
}

// flush sends all that is pending, over one connection, to whoever some node believes to lead.
func (p *producer) flush() {
	w, sends := p.world, slices.Clone(p.pending)
	topic := pick(w, w.nodes...).image.Topic(topicName)
	if len(sends) == 0 || topic == nil || topic.Partition(0).Leader == partitions.NoLeader {
		return
	}
	n := w.nodes[topic.Partition(0).Leader]
	deliver := func() {
		for _, s := range sends {
			if n.actor != nil {
				p.request(n.actor, s)
			}
		}
	}
	if p.kind == plain {
		w.after(w.latency(), func() { w.on(n, deliver) })
	} else {
		w.transmit(func() { w.on(n, deliver) })
	}
}

func (p *producer) request(a *actor, s *send) {
	w := p.world
	request := &partitions.Produce{Batch: slices.Clone(s.batch), Commit: p.kind != plain, Epoch: partitions.NoEpoch, EpochPerTxn: p.kind == epochPerTxn}
	if s.batch.IsTransactional() && !s.batch.IsControl() {
		request.TransactionalID = "simulated"
	}
	request.Caller = a.caller(func(answer partitions.Answer) {
		w.logf("node %d answers producer %d/%d sequence %d: offset %d, %v", a.node.id, s.batch.ProducerID(), s.batch.ProducerEpoch(), s.batch.BaseSequence(), answer.Offset, answer.Err)
		if answer.Err == nil && request.Commit {
			w.checkAcknowledged(s.batch, answer.Offset)
			w.transmit(func() { s.done = true })
		}
	})
	a.step(func(out *partitions.Effects) { a.replica.Produce(w.now, request, out) })
}
