package storage

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/troupe-broker/troupe/internal/batch"
)

func TestADirectoryThatIsNotOursIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, content, want string }{
		{identityFile, `{"format": 99, "node_id": 1}`, "format 99"},
		{identityFile, `{"format": 1, "node_id": 2}`, "belongs to node 2"},
		{identityFile, `{"format": 1, "node_id": 1, "backup": true}`, "restore it first"},
		{"meta.properties", "version=1", "Apache Kafka's own data"},
		{"catalog", "", "troupe.json is missing"},
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.content), privateFile))
		_, err := Open(Options{Dir: dir, NodeID: 1, Logger: slog.New(slog.DiscardHandler)})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error about %q", err, c.want)
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Name() != c.file && entry.Name() != "lock" {
				t.Errorf("%q: left %s behind", c.want, entry.Name())
			}
		}
	}
}

func TestADirectoryHasOneUserAtATime(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	if _, err := Open(r.options); !errors.Is(err, ErrLocked) {
		t.Errorf("got %v, want ErrLocked", err)
	}
	r.reopen()
}

// Badger panics if a reader arrives while it closes.
func TestReadersCarryOnWhileVolumesAreSealedAndEvicted(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	r := openRig(t, Options{Dir: t.TempDir(), Logger: slog.New(slog.NewTextHandler(&log, nil)), volumeBytes: 8 << 10, sealDelay: 1})
	r.fill(0, 1, 5000)
	var readers sync.WaitGroup
	done := make(chan struct{})
	for _, fromTail := range []bool{true, false} {
		readers.Go(func() {
			for {
				from, end := r.log(0).Bounds()
				if fromTail {
					from = end - 1
				}
				if err := r.log(0).Replay(from, end, func(b batch.Batch) bool {
					from++
					return b.End() == from && b.IsIntact()
				}); err != nil || from != end {
					t.Errorf("stopped at %d of %d: %v", from, end, err)
					return
				}
				select {
				case <-done:
					return
				default:
					runtime.Gosched()
				}
			}
		})
	}
	r.fill(0, maxOpenVolumes+6, 5000)
	close(done)
	readers.Wait()
	if open := len(r.openVolumes.volumes); open > maxOpenVolumes {
		t.Errorf("%d sealed volumes are open", open)
	}
	if r.close(); log.Len() > 0 {
		t.Errorf("something was amiss:\n%s", &log)
	}
}

func TestSealedVolumesLetGoOfTheirMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r := newRig(t, 8<<10)
	r.fill(0, 1, 5000)
	before := heap()
	r.fill(0, 12, 5000)
	r.seal()
	if grown := heap() - before; grown > 3*memTableBytes {
		t.Errorf("twelve more volumes hold on to %d bytes", grown)
	}
}

func TestAFullMemtableEndsAVolumeBeforeBadgerWouldFlushIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	var written []batch.Batch
	for offset := range int64(maxVolumeEntries + 100) {
		written = append(written, recordAt(offset, 1, 0))
		r.writer(0).Append(written[offset], false)
	}
	r = r.reopen()
	r.expect(0, written)
	tables, _ := filepath.Glob(filepath.Join(r.volumesDir(), "*", "index", "*.sst"))
	if segments := r.log(0).Segments(); len(segments) != 2 || len(tables) != 2 {
		t.Errorf("%d segments in %d tables, want two of each", len(segments), len(tables))
	}
}

func TestTimeLookupsSkipWhatWasTruncated(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.fill(0, 10, 10) // Each has its offset for a timestamp.
	check(t, r.writer(0).Truncate(6))
	if greatest, err := r.log(0).MaxTimestamp(0, 100); greatest != 5 || err != nil {
		t.Errorf("the greatest timestamp is %d (%v), want 5", greatest, err)
	}
	var seen []int64
	check(t, r.log(0).ReplaySince(4, 0, 100, func(b batch.Batch) bool {
		seen = append(seen, b.BaseOffset())
		return true
	}))
	if len(seen) != 2 || seen[0] != 4 {
		t.Errorf("found %v, want offsets 4 and 5", seen)
	}
}

func TestSpaceComesBackWhenShortAndLongLivedLogsShareVolumes(t *testing.T) {
	t.Parallel()
	r := newRig(t, 256<<10)
	var kept []batch.Batch
	for range 20 {
		kept = append(kept, r.fill(0, 1, 10<<10)...)
		r.fill(1, 1, 100<<10)
	}
	r.seal()
	check(t, r.Delete(LogID{Partition: 1}))
	r.reclaim()

	if live, held := r.log(0).Size(), r.sealedBytes(); held > live*3/2 {
		t.Errorf("%d bytes are held for %d that are live", held, live)
	}
	r = r.reopen()
	r.expect(0, kept)
	if dirs, _ := os.ReadDir(r.volumesDir()); len(dirs) > 6 {
		t.Errorf("%d volumes are left of ten", len(dirs))
	}
}

func TestAQuietNodeGivesBackItsActiveVolume(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1<<20)
	r.fill(0, 8, 100<<10)
	r.writer(0).Checkpoint([]byte("state"), 8)
	check(t, r.writer(0).Flush())
	for range 3 { // The first look finds it growing, and the second seals it.
		r.log(0).Trim(8, 8)
		r.reclaim()
	}
	left, err := os.ReadDir(r.volumesDir())
	if held := r.sealedBytes(); err != nil || held > 0 || len(left) > 1 {
		t.Errorf("%d volumes are left, holding %d bytes: %v", len(left), held, err)
	}
	if start, end := r.reopen().log(0).Bounds(); start != 8 || end != 8 {
		t.Errorf("the emptied log runs from %d to %d, want 8 to 8", start, end)
	}
}

func TestACrashDuringARewriteLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 10, 100)
	r.seal()
	var during Options
	check(t, r.Rewrite(&r.pool, func(w *Rewriter) error {
		err := w.Copy(t.Context(), Run{Log: r.log(0), Segments: r.log(0).Segments(), Filter: func(b batch.Batch, last bool) (batch.Batch, error) {
			if !last {
				return nil, nil
			}
			return b, nil
		}})
		during = r.crashCopy()
		return err
	}))

	recovered := openRig(t, during)
	if recovered.expect(0, written); recovered.Loss().Damage {
		t.Error("the unfinished copy was taken for damage")
	}
	openRig(t, r.crashCopy()).expect(0, written[9:])
}

func TestABackupIsOneInstantOfARunningStore(t *testing.T) {
	t.Parallel()
	r := newRig(t, 64<<10)
	r.caching = true
	r.fill(1, 1, 10)
	r.caching = false
	r.fill(0, 1, 10)
	// Each batch of the caching log waits for its twin in the synced one.
	var writing sync.WaitGroup
	writing.Go(func() {
		for range 150 {
			r.fill(0, 1, 1000)
			r.fill(1, 1, 1000)
		}
	})
	for _, end := r.log(1).Bounds(); end < 20; _, end = r.log(1).Bounds() {
		runtime.Gosched()
	}
	backup, restored := filepath.Join(t.TempDir(), "backup"), r.options
	check(t, r.Backup(backup))
	writing.Wait()

	restored.Dir = t.TempDir()
	check(t, Restore(backup, restored.Dir))
	copied := openRig(t, restored)
	leading, _ := copied.read(0)
	trailing, _ := copied.read(1)
	if lead := len(leading) - len(trailing); len(trailing) < 20 || lead < 0 || lead > 1 {
		t.Errorf("the logs have %d and %d batches, which they never had together", len(leading), len(trailing))
	}
	original, _ := r.read(0)
	copied.expect(0, original[:len(leading)])
	if !copied.Loss().Damage || copied.Identity().DirectoryID == r.Identity().DirectoryID {
		t.Error("the restored node would pass for one that has lost nothing")
	}
}
