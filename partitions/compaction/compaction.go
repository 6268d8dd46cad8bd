// Package compaction decides what a compacted log keeps: the last committed
// record of each key, and whatever readers and replicas need to make sense of
// the rest. Offsets and order never change.
package compaction

import (
	"hash/maphash"
	"sort"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/partitions"
)

// bytesPerKey is what one key costs in memory, with the map's spare room.
const bytesPerKey = 64

// Config is what a Pass works from. Times are in Unix milliseconds.
type Config struct {
	Codecs *batch.Codecs
	// View and Producers are the replica's state when the pass begins.
	View      partitions.View
	Producers []partitions.Producer
	// CleanTo is where earlier passes got to.
	CleanTo int64

	Now             int64
	DeleteRetention int64
	MemoryBytes     int64
}

// Pass is one round of compaction. First it Learns the batches from CleanTo on,
// which must be below the last stable offset. Then it Filters the whole log up
// to LearnedTo, in order.
type Pass struct {
	Config
	// LearnedTo is the end of the last batch learned.
	LearnedTo int64
	// NeedsEverywhere is how far every replica must have the log for what has
	// been filtered out to be safe to drop.
	NeedsEverywhere int64

	// Keys are known by a secret 128-bit hash, so a collision can be neither
	// expected nor arranged, and memory does not depend on their length.
	seeds  [2]maphash.Seed
	latest map[[2]uint64]int64

	aborted   map[int64][]partitions.AbortedTxn
	producers map[int64]*partitions.Producer
	// hasData marks producers of whose current transaction something is kept.
	hasData map[int64]bool
	revisit int64
}

// NewPass begins a pass.
func NewPass(config Config) *Pass {
	p := &Pass{
		Config:    config,
		LearnedTo: config.CleanTo,
		seeds:     [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		latest:    make(map[[2]uint64]int64),
		aborted:   make(map[int64][]partitions.AbortedTxn),
		producers: make(map[int64]*partitions.Producer),
		hasData:   make(map[int64]bool),
	}
	for _, txn := range config.View.Aborted {
		p.aborted[txn.ProducerID] = append(p.aborted[txn.ProducerID], txn)
	}
	for i := range config.Producers {
		p.producers[config.Producers[i].ID] = &config.Producers[i]
	}
	return p
}

func (p *Pass) hash(key []byte) [2]uint64 {
	return [2]uint64{maphash.Bytes(p.seeds[0], key), maphash.Bytes(p.seeds[1], key)}
}

// Learn notes the keys of the next batch, and reports whether there is memory for more.
func (p *Pass) Learn(b batch.Batch) (more bool, err error) {
	if !b.IsControl() && !p.isAborted(b) {
		err = p.Codecs.Walk(b, func(r *batch.Record) bool {
			if r.Key != nil {
				p.latest[p.hash(r.Key)] = r.Offset
			}
			return true
		})
	}
	p.LearnedTo = b.End()
	return int64(len(p.latest))*bytesPerKey < p.MemoryBytes, err
}

func (p *Pass) isAborted(b batch.Batch) bool {
	txns := p.aborted[b.ProducerID()]
	i := sort.Search(len(txns), func(i int) bool { return txns[i].Marker > b.BaseOffset() })
	return b.IsTransactional() && i < len(txns) && txns[i].First <= b.BaseOffset()
}

// Filter returns what stays of the next batch, or nil. The last batch of a
// segment always stays, if only as a header, so that readers reach its end.
func (p *Pass) Filter(b batch.Batch, last bool) (kept batch.Batch, err error) {
	switch {
	case b.End() > p.LearnedTo:
		return b, nil
	case b.IsControl():
		kept, err = p.filterMarker(b)
	default:
		kept, err = p.filterRecords(b)
	}
	if err != nil || kept.Count() == 0 && !last && !p.isLandmark(b) {
		return nil, err
	}
	if b.IsTransactional() && !b.IsControl() {
		p.hasData[b.ProducerID()] = true
	}
	return kept, nil
}

// isLandmark reports whether a replica that is rebuilt from this log needs the
// batch's header: to know where an epoch begins, or where a producer is.
func (p *Pass) isLandmark(b batch.Batch) bool {
	if p.View.Epochs.At(b.BaseOffset()-1) != b.LeaderEpoch() {
		return true
	}
	producer := p.producers[b.ProducerID()]
	return producer != nil && (producer.Last == b.BaseOffset() || producer.Count > 0 && producer.Recent[producer.Count-1].Base == b.BaseOffset())
}

func (p *Pass) filterRecords(b batch.Batch) (batch.Batch, error) {
	aborted, expired, tombstones := p.isAborted(b), p.isExpired(b), false
	return p.Codecs.Thin(b, func(r *batch.Record) bool {
		switch {
		case aborted || r.Key != nil && p.latest[p.hash(r.Key)] > r.Offset:
			return false
		case r.Key == nil || r.Value != nil: // Keyless ones date from before the topic was compacted.
			return true
		case expired:
			p.NeedsEverywhere = b.End()
			return false
		}
		tombstones = true
		return true
	}, func() int64 { return p.horizon(b, tombstones) })
}

// filterMarker keeps a marker while any of its transaction does, and then treats
// it like a tombstone.
func (p *Pass) filterMarker(b batch.Batch) (batch.Batch, error) {
	needed := p.hasData[b.ProducerID()]
	delete(p.hasData, b.ProducerID())
	if needed || b.Count() == 0 {
		return b, nil
	}
	expired := p.isExpired(b)
	if expired {
		p.NeedsEverywhere = b.End()
	}
	return p.Codecs.Thin(b, func(*batch.Record) bool { return !expired }, func() int64 { return p.horizon(b, !expired) })
}

// isExpired reports whether the batch's tombstones or marker may go. Time alone
// is not enough: a replica that was away for longer would never learn of them,
// and would bring back a deleted key or leave a transaction open.
func (p *Pass) isExpired(b batch.Batch) bool {
	horizon, set := b.DeleteHorizon()
	return set && horizon <= p.Now && b.End() <= min(p.CleanTo, p.View.Everywhere)
}

// horizon returns the time to give a batch that is kept only for now, if it has
// none yet. It runs from this pass, however old the records are.
func (p *Pass) horizon(b batch.Batch, temporary bool) (fresh int64) {
	if !temporary {
		return 0
	}
	horizon, set := b.DeleteHorizon()
	if !set {
		const farOff = 1 << 60
		fresh = p.Now + min(p.DeleteRetention, farOff)
		horizon = fresh
	}
	if p.revisit == 0 || horizon < p.revisit {
		p.revisit = horizon
	}
	return fresh
}

// TakeRevisit returns the earliest horizon kept since it was last called, or zero.
func (p *Pass) TakeRevisit() (revisit int64) {
	revisit, p.revisit = p.revisit, 0
	return revisit
}
