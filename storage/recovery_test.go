package storage

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/troupe-broker/troupe/internal/batch"
)

func TestACrashKeepsEverySyncedBatch(t *testing.T) {
	t.Parallel()
	r := newRig(t, 64<<10)
	first, second := r.fill(0, 40, 3000), r.fill(1, 5, 10)

	recovered := openRig(t, r.crashCopy())
	recovered.expect(0, first)
	recovered.expect(1, second)
	if loss := recovered.Loss(); loss != (Loss{}) {
		t.Errorf("reported %+v after a plain crash", loss)
	}
}

// Badger's own recovery would cut the volume at the bad entry, and say nothing.
func TestDamageBelowASyncIsReportedAndTheRestSalvaged(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 20, 100)
	crashed := r.crashCopy()
	path := spoil(t, crashed.Dir, written[3])

	recovered := openRig(t, crashed)
	got, damage := recovered.read(0)
	expectBatches(t, got, slices.Delete(written, 3, 4))
	if !slices.Equal(damage, [][2]int64{{3, 4}}) {
		t.Errorf("damage at %v, want only offset 3", damage)
	}
	if recovered = recovered.reopen(); !recovered.Loss().Damage {
		t.Error("the damage was forgotten before the cluster was told")
	}

	check(t, recovered.Delete(LogID{}))
	recovered.close()
	kept, err := filepath.Glob(filepath.Join(crashed.Dir, "set-aside", "*", filepath.Base(path)))
	if err != nil || len(kept) != 1 {
		t.Errorf("the damaged volume was not set aside: %v %v", kept, err)
	}
}

func TestAShortenedVolumeIsDamage(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 10, 100)
	crashed := r.crashCopy()
	path, at := find(t, crashed.Dir, ".vlog", written[6])
	check(t, os.Truncate(path, at))

	recovered := openRig(t, crashed)
	if recovered.expect(0, written[:6]); !recovered.Loss().Damage {
		t.Error("the loss was taken for a torn tail")
	}
}

// Unsynced pages reach the disk in any order, so good entries may follow a bad one.
func TestATornTailIsCutWithoutAlarm(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.caching = true
	written := r.fill(0, 3, 100)
	w := r.writer(0)
	for offset := int64(3); offset < 10; offset++ {
		written = append(written, recordAt(offset, 100, 0))
		for w.Append(written[offset], true); w.Progress().Written <= offset; {
			continue
		}
	}
	crashed := r.crashCopy()
	path, at := find(t, crashed.Dir, ".vlog", written[5])
	overwrite(t, path, at, make([]byte, 50))

	recovered := openRig(t, crashed)
	recovered.expect(0, written[:5])
	if loss := recovered.Loss(); loss != (Loss{Cache: true}) {
		t.Errorf("reported %+v, want only a lost cache", loss)
	}
	recovered.expect(0, append(written[:5], recovered.fill(0, 2, 7)...))
}

func TestASegmentIsDroppedIfWhatLedUpToItWasTorn(t *testing.T) {
	t.Parallel()
	r := newRig(t, 16<<10)
	r.sealDelay, r.caching = 1<<62, true
	var written []batch.Batch
	for offset := range int64(5) { // Three fit in a volume.
		written = append(written, recordAt(offset, 5000, 0))
		for r.writer(0).Append(written[offset], true); r.writer(0).Progress().Written <= offset; {
			continue
		}
	}
	crashed := r.crashCopy()
	torn := spoil(t, crashed.Dir, written[2])
	check(t, os.Remove(filepath.Join(filepath.Dir(torn), witnessFile))) // The power went before its sync.
	openRig(t, crashed).expect(0, written[:2])
}

// Appending to a recovered Badger database would add files at every crash.
func TestRecoveredVolumesAreSealedAndDoNotGrow(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	var written []batch.Batch
	for range 25 {
		written = append(written, r.fill(0, 1, 10)...)
		crashed := r.crashCopy()
		r.close()
		r = openRig(t, crashed)
	}
	r.expect(0, written)
	for _, s := range r.log(0).Segments() {
		v := &volume{store: r.Store, id: s.Volume}
		logs, _ := filepath.Glob(filepath.Join(v.dir(), "*.vlog"))
		tables, _ := filepath.Glob(filepath.Join(v.indexDir(), "*.sst"))
		if s.Batches != 1 || len(logs) != 1 || len(tables) != 1 {
			t.Errorf("volume %d has %d batches in %v and %v", s.Volume, s.Batches, logs, tables)
		}
	}
}

func TestACorruptBatchInASealedVolumeIsNeverServed(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 5, 100)
	r.close()
	spoil(t, r.options.Dir, written[2])

	got, damage := openRig(t, r.options).read(0)
	expectBatches(t, got, slices.Delete(written, 2, 3))
	if !slices.Equal(damage, [][2]int64{{2, 3}}) {
		t.Errorf("damage at %v, want only offset 2", damage)
	}
}

// Badger panics over some of these, and silently hides keys over others.
func TestAnIndexWithAFlippedBitIsRebuilt(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 150, 10)
	for _, fromEnd := range []int{1, 3, 20, 100, 3000} {
		r.close()
		path, _ := find(t, r.options.Dir, ".sst", nil)
		index, err := os.ReadFile(path)
		check(t, err)
		index[len(index)-fromEnd] ^= 0x10
		check(t, os.WriteFile(path, index, privateFile))
		r = openRig(t, r.options)
		r.expect(0, written)
	}
}

func TestAnUnlistedVolumeIsSetAsideNotDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.fill(0, 1, 10)
	r.close()
	check(t, os.RemoveAll(filepath.Join(r.options.Dir, "catalog")))

	r = openRig(t, r.options)
	kept, _ := filepath.Glob(filepath.Join(r.options.Dir, "set-aside", "*", "*.vlog"))
	if len(kept) != 1 || !r.Loss().Damage {
		t.Errorf("kept %v and reported %+v", kept, r.Loss())
	}
}

func TestTheEmptyFilesThatAKillLeavesDoNotStopAStart(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 1, 10)
	r.close()
	for _, name := range []string{"catalog/00099.mem", "controller/000099.vlog"} {
		check(t, os.WriteFile(filepath.Join(r.options.Dir, name), nil, privateFile))
	}
	openRig(t, r.options).expect(0, written)
}
