package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/troupe-broker/troupe/internal/batch"
)

// modelLog is what a log should hold.
type modelLog struct {
	batches          []batch.Batch // From origin on, trimmed ones too.
	origin           int64
	start, committed int64
}

func (m *modelLog) end() int64 { return m.origin + int64(len(m.batches)) }

// stateAt stands for producer state: it depends on the batch before an offset.
func (m *modelLog) stateAt(offset int64) string {
	if offset == m.origin {
		return fmt.Sprint("origin ", offset)
	}
	return fmt.Sprintf("%d %x", offset, m.batches[offset-m.origin-1][batch.HeaderSize+8:][:1])
}

// TestRandomHistoriesMatchAModel mixes every change to a log with rolls,
// rewrites, restarts and crashes.
func TestRandomHistoriesMatchAModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, r := rand.New(rand.NewPCG(seed, 0)), newRig(t, 32<<10)
			models := make([]modelLog, 3)
			for step := range 250 {
				partition := random.Int32N(int32(len(models)))
				r = randomStep(random, r, partition, &models[partition], byte(step))
				if step%10 == 0 {
					for partition := range models {
						expectModel(r, int32(partition), &models[partition])
					}
				}
			}
		})
	}
}

func randomStep(random *rand.Rand, r *rig, partition int32, m *modelLog, tag byte) *rig {
	r.caching = random.IntN(2) == 0
	w, log := r.writer(partition), r.log(partition)
	between := func(low, high int64) int64 { return low + random.Int64N(high-low+1) }
	switch choice := random.IntN(100); {
	case choice < 45:
		for range 1 + random.IntN(4) {
			m.batches = append(m.batches, recordAt(m.end(), 10+random.IntN(4000), tag))
			w.Append(m.batches[len(m.batches)-1], false)
		}
	case choice < 57:
		m.committed = between(m.committed, m.end())
		w.Checkpoint([]byte(m.stateAt(m.end())), m.committed)
	case choice < 67:
		end := between(m.committed, m.end())
		m.batches = m.batches[:end-m.origin]
		check(r.t, w.Truncate(end))
	case choice < 77:
		m.start = between(m.start, m.committed)
		log.Trim(m.start, m.committed)
		check(r.t, r.SyncCatalog())
	case choice < 79:
		origin := between(1, m.end()+5)
		*m = modelLog{origin: origin, start: origin, committed: origin}
		check(r.t, w.Reset(origin, []byte(m.stateAt(origin))))
	case choice < 84:
		r.reclaim()
	case choice < 89:
		check(r.t, r.Rewrite(&r.pool, func(rewriter *Rewriter) error {
			rewriter.SealActive()
			run := Run{Log: log}
			for _, s := range log.Segments() {
				if len(run.Segments) > 0 && !run.Fits(s, 1<<30) {
					break
				}
				run.Segments = append(run.Segments, s)
			}
			if len(run.Segments) == 0 {
				return nil
			}
			return rewriter.Copy(r.t.Context(), run)
		}))
	case choice < 94:
		delete(r.writers, partition) // As when an actor restarts.
	case choice < 97:
		return r.reopen()
	default:
		crashed := r.crashCopy()
		r.close()
		return openRig(r.t, crashed)
	}
	check(r.t, w.Flush())
	return r
}

func expectModel(r *rig, partition int32, m *modelLog) {
	r.t.Helper()
	log := r.log(partition)
	if start, end := log.Bounds(); start != m.start || end != m.end() || r.Loss().Damage {
		r.t.Fatalf("partition %d runs from %d to %d with %+v, want %d to %d", partition, start, end, r.Loss(), m.start, m.end())
	}
	r.expect(partition, m.batches[m.start-m.origin:])

	state, from, err := log.Checkpoint()
	check(r.t, err)
	if from < m.origin || from > m.end() || state != nil && string(state) != m.stateAt(from) {
		r.t.Fatalf("partition %d has checkpoint %q at %d, which does not describe its log", partition, state, from)
	}
	var replayed []batch.Batch
	check(r.t, log.Replay(from, m.end(), func(b batch.Batch) bool {
		replayed = append(replayed, slices.Clone(b))
		return true
	}))
	expectBatches(r.t, replayed, m.batches[from-m.origin:])
}
