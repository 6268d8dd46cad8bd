package storage

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// No later commit notes that sync, so only the witness knows of it.
func TestDamageToTheLastSyncedCommitIsNoTornTail(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 3, 100)
	crashed := r.crashCopy()
	spoil(t, crashed.Dir, written[2])
	recovered := openRig(t, crashed)
	if recovered.expect(0, written[:2]); !recovered.Loss().Damage {
		t.Error("an acknowledged batch was dropped without a word")
	}
}

func TestALostFirstSegmentIsDamageAndNotALaterStart(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.writer(0).LimitSegments(1, 1)
	written := r.fill(0, 3, 100)
	crashed := r.crashCopy()
	path, at := find(t, crashed.Dir, ".vlog", encode(nil, segmentHeader{Created: r.log(0).Segments()[0].Created}))
	overwrite(t, path, at, []byte{1})

	got, damage := openRig(t, crashed).reopen().read(0)
	if expectBatches(t, got, written[1:]); len(damage) != 1 || damage[0] != [2]int64{0, 1} {
		t.Errorf("damage at %v, want offset 0", damage)
	}
}

func TestALostBatchDoesNotHideInAHole(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 2, 100)
	r.writer(0).Append(recordAt(5, 100, 0), false)
	check(t, r.writer(0).Flush())
	crashed := r.crashCopy()
	spoil(t, crashed.Dir, written[1])
	if _, damage := openRig(t, crashed).read(0); len(damage) != 1 || damage[0] != [2]int64{1, 5} {
		t.Errorf("damage at %v, want offsets 1 to 4", damage)
	}
}

func TestAScrubReportsDamageUntilItIsCutAway(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 5, 100)
	r.fill(1, 5, 50)
	r.seal()
	spoil(t, r.options.Dir, written[2])
	scrub := func(after time.Duration) map[LogID]*DamageError {
		damaged, _, err := r.Scrub(time.Now().Add(after))
		check(t, err)
		return damaged
	}
	if damaged := scrub(0); len(damaged) > 0 {
		t.Errorf("a volume just written was read again: %v", damaged)
	}
	for range 2 {
		if damaged := scrub(2 * scrubInterval); len(damaged) != 1 || damaged[LogID{}].From != 2 {
			t.Fatalf("found %v, want offset 2 of one log", damaged)
		}
	}
	check(t, r.writer(0).Truncate(2))
	if damaged := scrub(0); len(damaged) > 0 {
		t.Errorf("found %v after the cut", damaged)
	}
}

func TestADamagedTableRefusesToOpenAndKeepsItsFiles(t *testing.T) {
	t.Parallel()
	flip := func(data []byte, at int) []byte { data[at] ^= 4; return data }
	for name, c := range map[string]struct {
		pattern string
		harm    func([]byte) []byte
	}{
		"write-ahead log flipped":   {"*.mem", func(data []byte) []byte { return flip(data, 40) }},
		"write-ahead log shortened": {"*.mem", func(data []byte) []byte { return data[:40] }},
		"sorted file's row":         {"*.sst", func(data []byte) []byte { return flip(data, 10) }},
		"sorted file's footer":      {"*.sst", func(data []byte) []byte { return flip(data, len(data)-3) }},
		"sorted file shortened":     {"*.sst", func(data []byte) []byte { return data[:len(data)/2] }},
		"manifest shortened":        {"MANIFEST", func(data []byte) []byte { return data[:len(data)-1] }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, live, crashed := newRig(t, 0), t.TempDir(), t.TempDir()
			check(t, writeTable(live, []change{{[]byte("old"), []byte("row")}}, r.logger))
			table, err := openTable(live, r.space, r.logger)
			check(t, err)
			check(t, table.write([]change{{[]byte("new"), []byte("row")}}))
			files, err := readFiles(live)
			check(t, err)
			files[witnessFile], err = os.ReadFile(filepath.Join(live, witnessFile))
			check(t, err)
			check(t, table.close())
			var harmed string
			for file, data := range files {
				if ok, _ := filepath.Match(c.pattern, file); ok {
					harmed, files[file] = file, c.harm(data)
				}
			}
			dir := filepath.Join(crashed, "table")
			check(t, writeFiles(dir, files))

			for range 2 {
				if _, err := openTable(dir, r.space, r.logger); err == nil || !strings.Contains(err.Error(), "it is damaged") {
					t.Fatalf("opening it: %v", err)
				}
			}
			if kept, err := os.ReadFile(filepath.Join(dir+".as-found", harmed)); string(kept) != string(files[harmed]) {
				t.Errorf("%s was not kept as it was found: %v", harmed, err)
			}
		})
	}
}

// A replica that restarted with no state would forget its epochs and producers.
func TestACheckpointOutlivesAFailedFlush(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.fill(0, 1, 10)
	r.writer(0).Checkpoint([]byte("state"), 1)
	check(t, r.writer(0).Flush())
	r.catalog.mu.Lock()
	r.catalog.table.space = &space{dir: filepath.Join(r.path, "missing")}
	failure := r.flushLocked()
	r.catalog.table.space = r.space
	r.catalog.mu.Unlock()
	if state, _, err := r.log(0).Checkpoint(); failure == nil || string(state) != "state" {
		t.Errorf("after a flush that gave %v, the state is %q: %v", failure, state, err)
	}
}

func TestAFailedSyncEndsEveryWriteCachingOrNot(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.fill(0, 1, 100)
	r.caching = true
	r.fill(1, 1, 100)
	check(t, r.Store.caching.active.values.Close())
	r.writer(1).Append(recordAt(1, 100, 0), false)
	if err := r.writer(1).Flush(); err == nil || r.Writable() == nil {
		t.Errorf("the sync gave %v, and Writable says %v", err, r.Writable())
	}
	for partition, offset := range map[int32]int64{0: 1, 2: 0} {
		w := r.writer(partition)
		if w.Append(recordAt(offset, 100, 0), false); w.Flush() == nil || w.Progress().Written != offset {
			t.Errorf("partition %d took a write: %+v", partition, w.Progress())
		}
	}
	if err := r.Close(); err == nil {
		t.Error("a volume that could not be synced was sealed")
	}
	r.Store = nil
}
