package compaction

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/buffers"
	"github.com/troupe-broker/troupe/partitions"
)

const deleteRetention = 100

// log is a replica that is fed as a follower is, and compacted as a cleaner does.
type log struct {
	t       *testing.T
	codecs  *batch.Codecs
	batches []batch.Batch
	ledger  *partitions.Ledger
	epoch   int32
	cleanTo int64
	now     int64
	// away is how far a replica that has gone missing has the log, or -1.
	away int64
}

func newLog(t *testing.T) *log {
	return &log{t: t, codecs: batch.NewCodecs(new(buffers.Pool)), ledger: partitions.NewLedger(0), now: 1_000_000, away: -1}
}

func (l *log) add(b batch.Batch) {
	b.Stamp(l.ledger.End(), l.epoch)
	l.ledger.Apply(b, time.Time{})
	l.batches = append(l.batches, b)
}

// write takes keys and values in turn. A value of "" is a tombstone.
func (l *log) write(txn *batch.Producer, pairs ...string) {
	builder := batch.NewBuilder(7, txn)
	for pair := range slices.Chunk(pairs, 2) {
		var value []byte
		if pair[1] != "" {
			value = []byte(pair[1])
		}
		builder.Add([]byte(pair[0]), value)
	}
	l.add(builder.Batch())
}

func (l *log) end(txn *batch.Producer, commit bool) {
	l.add(batch.NewMarker(7, *txn, batch.Marker{Commit: commit}))
}

// lead gives the view of a lone leader with this ledger.
func lead(ledger *partitions.Ledger, cleanTo int64) partitions.View {
	replica := partitions.NewReplica(partitions.Config{Node: 1, SpentEpoch: -1}, ledger, 0)
	self := partitions.Member{Incarnation: partitions.Incarnation{Node: 1}, Live: true, InSync: true}
	replica.Assign(time.Time{}, partitions.Assignment{Leader: 1, LeaderEpoch: 1 << 20, MinISR: 1, Members: []partitions.Member{self}}, new(partitions.Effects))
	replica.Compacted(cleanTo)
	return replica.View()
}

func (l *log) compact(memoryBytes int64) {
	l.t.Helper()
	view := lead(l.ledger, l.cleanTo)
	if l.away >= 0 {
		view.Everywhere = l.away
	}
	pass := NewPass(Config{
		Codecs: l.codecs, View: view, Producers: l.ledger.Producers(), CleanTo: l.cleanTo,
		Now: l.now, DeleteRetention: deleteRetention, MemoryBytes: memoryBytes,
	})
	for _, b := range l.batches {
		if b.End() <= l.cleanTo || b.End() > view.Stable {
			continue
		} else if more, err := pass.Learn(b); err != nil {
			l.t.Fatal(err)
		} else if !more {
			break
		}
	}
	var kept []batch.Batch
	for i, b := range l.batches {
		thinned, err := pass.Filter(b, i == len(l.batches)-1)
		if err != nil || thinned != nil && (!thinned.IsIntact() || thinned.BaseOffset() != b.BaseOffset() || thinned.End() != b.End()) {
			l.t.Fatalf("%v became %v: %v", b, thinned, err)
		} else if thinned != nil {
			kept = append(kept, thinned)
		}
	}
	l.batches, l.cleanTo = kept, pass.LearnedTo
}

// read is what a read_committed consumer gets, filtering as clients do.
func (l *log) read(ledger *partitions.Ledger, cleanTo int64) (records []string) {
	view := lead(ledger, cleanTo)
	listed, skipping := view.Aborted.Overlapping(0, view.Stable), make(map[int64]bool)
	for _, b := range l.batches {
		listed = slices.DeleteFunc(listed, func(txn partitions.AbortedTxn) bool {
			skipping[txn.ProducerID] = skipping[txn.ProducerID] || txn.First <= b.LastOffset()
			return txn.First <= b.LastOffset()
		})
		if marker, ok := b.Marker(); ok && !marker.Commit {
			skipping[b.ProducerID()] = false
		}
		if b.IsControl() || b.End() > view.Stable || b.IsTransactional() && skipping[b.ProducerID()] {
			continue
		}
		if err := l.codecs.Walk(b, func(r *batch.Record) bool {
			if records = append(records, fmt.Sprintf("%s=%s", r.Key, r.Value)); r.Timestamp != 7 {
				l.t.Errorf("offset %d now has timestamp %d", r.Offset, r.Timestamp)
			}
			return true
		}); err != nil {
			l.t.Fatal(err)
		}
	}
	return records
}

func (l *log) expect(want ...string) {
	l.t.Helper()
	if got := l.read(l.ledger, l.cleanTo); !slices.Equal(got, want) {
		l.t.Fatalf("read %v, want %v", got, want)
	}
}

func (l *log) markers() (count int) {
	for _, b := range l.batches {
		if _, ok := b.Marker(); ok {
			count++
		}
	}
	return count
}

func TestAbortedAndOpenRecordsSupersedeNothing(t *testing.T) {
	l, producer := newLog(t), &batch.Producer{ID: 1}
	const markerKey = "\x00\x00\x00\x01"
	l.write(nil, "k", "0", markerKey, "plain")
	l.write(producer, "k", "1")
	l.end(producer, true)
	l.write(producer, "k", "2")
	l.end(producer, false)
	l.write(producer, "k", "3")
	l.compact(1 << 20)
	l.expect(markerKey+"=plain", "k=1")
}

func TestATombstoneLastsFromThePassThatFirstKeptIt(t *testing.T) {
	l := newLog(t)
	l.write(nil, "gone", "1", "stays", "1", "gone", "")
	l.compact(1 << 20)
	l.now += deleteRetention - 1
	l.compact(1 << 20)
	l.expect("stays=1", "gone=")
	l.now++
	l.compact(1 << 20)
	l.expect("stays=1")
}

func TestTombstonesAndMarkersWaitForAReplicaThatIsAway(t *testing.T) {
	l, producer := newLog(t), &batch.Producer{ID: 1}
	l.write(nil, "gone", "1")
	l.write(producer, "never", "1")
	l.away = l.ledger.End()
	l.end(producer, false)
	l.write(nil, "gone", "")
	l.write(producer, "later", "1")
	l.end(producer, true)
	age := func() {
		for range 3 {
			l.compact(1 << 20)
			l.now += 10 * deleteRetention
		}
	}
	age()
	if l.expect("gone=", "later=1"); l.markers() != 2 {
		t.Fatalf("%d markers are left, want both", l.markers())
	}
	l.away = -1
	age()
	if l.expect("later=1"); l.markers() != 1 {
		t.Fatalf("%d markers are left, want only the one that has data", l.markers())
	}
}

func latest(records []string) map[byte]string {
	state := make(map[byte]string)
	for _, record := range records {
		if state[record[0]] = record; len(record) == len("k=") {
			delete(state, record[0])
		}
	}
	return state
}

// Whatever passes run, and with however little memory, readers end in the same
// state, both here and on a replica rebuilt from the compacted log.
func TestCompactionNeverChangesTheFinalState(t *testing.T) {
	for seed := range uint64(300) {
		random, compacted, whole := rand.New(rand.NewPCG(seed, 0)), newLog(t), newLog(t)
		for step := range 120 {
			var txn *batch.Producer
			if id := random.Int64N(4); id > 0 {
				txn = &batch.Producer{ID: id}
			}
			var pairs []string
			for range 1 + random.IntN(3) {
				pairs = append(pairs, string(rune('a'+random.IntN(8))), []string{"", fmt.Sprint(step), fmt.Sprint(-step)}[random.IntN(3)])
			}
			choice := random.IntN(20)
			for _, l := range []*log{compacted, whole} {
				switch {
				case choice == 0:
					l.epoch++
				case choice < 10 && txn != nil:
					l.end(txn, choice%2 == 0)
				default:
					l.write(txn, pairs...)
				}
			}
			if random.IntN(6) > 0 {
				continue
			}
			compacted.now += random.Int64N(2 * deleteRetention)
			compacted.compact(bytesPerKey * (1 + random.Int64N(12)))

			rebuilt := partitions.NewLedger(0)
			for _, b := range compacted.batches {
				rebuilt.Apply(b, time.Time{})
			}
			want, view := latest(whole.read(whole.ledger, 0)), lead(whole.ledger, 0)
			if got := latest(compacted.read(compacted.ledger, compacted.cleanTo)); !maps.Equal(got, want) {
				t.Fatalf("seed %d, step %d: read %v, want %v", seed, step, got, want)
			}
			if got, copied := latest(compacted.read(rebuilt, 0)), lead(rebuilt, 0); !maps.Equal(got, want) ||
				copied.Stable != view.Stable || !slices.Equal(copied.Epochs, view.Epochs) || len(rebuilt.Producers()) != len(whole.ledger.Producers()) {
				t.Fatalf("seed %d, step %d: a rebuilt replica read %v with %+v, want %v with %+v", seed, step, got, copied, want, view)
			}
		}
	}
}
