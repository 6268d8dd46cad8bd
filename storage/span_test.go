package storage

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"testing"
)

func TestSpansHoldExactlyWhatReadReturns(t *testing.T) {
	t.Parallel()
	r, random := newRig(t, 256<<10), rand.New(rand.NewPCG(1, 2))
	for _, around := range []int{60, 16_310} { // Where an entry's length needs another byte.
		for size := range 16 {
			r.fill(0, 1, around+size-8)
			r.fill(1, 1, 9000)
		}
	}
	_, end := r.log(0).Bounds()
	for range 300 {
		from, limit, always := random.Int64N(end), random.IntN(200<<10)>>random.IntN(12), random.IntN(2) == 0
		want, got := r.pool.Get(0), r.pool.Get(0)
		wantNext, err := r.log(0).Read(want, from, end, limit, always)
		check(t, err)
		spans, next := r.log(0).Measure(nil, from, end, limit, always)
		measured := 0
		for _, span := range spans {
			for measured += span.Bytes; span.Bytes > 0; {
				check(t, span.Read(got, len(got.B)+random.IntN(40<<10)))
			}
		}
		if next != wantNext || measured != len(want.B) || !bytes.Equal(got.B, want.B) {
			t.Fatalf("from %d within %d: measured %d bytes and read %d, up to %d; want %d up to %d",
				from, limit, measured, len(got.B), next, len(want.B), wantNext)
		}
	}
}

func TestADamagedVolumeIsMeasuredOnlyUntilThatIsKnown(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 3, 100)
	r.seal()
	spoil(t, r.options.Dir, written[1])
	spans, _ := r.log(0).Measure(nil, 0, 3, 1<<20, true)
	out := r.pool.Get(0)
	if damage, ok := errors.AsType[*DamageError](spans[0].Read(out, 1<<20)); !ok || damage.From != 1 || !bytes.Equal(out.B, written[0]) {
		t.Errorf("read %d bytes, and then %v", len(out.B), damage)
	}
	if spans, next := r.log(0).Measure(nil, 0, 3, 1<<20, true); len(spans) > 0 || next != 0 {
		t.Errorf("it was measured again, up to %d", next)
	}
}

func TestASpanKeepsItsVolumeUntilItIsReleased(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 1, 100)
	r.seal()
	spans, _ := r.log(0).Measure(nil, 0, 1, 1<<20, true)
	span, out := spans[0], r.pool.Get(0)
	check(t, errors.Join(r.Delete(LogID{}), r.tidy(), span.Read(out, 1<<20)))
	if !bytes.Equal(out.B, written[0]) {
		t.Errorf("read %v after its log was deleted", out.B)
	}
	span.Release()
	r.close()
	if _, err := os.Stat(span.volume.dir()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("its volume is still there: %v", err)
	}
}

func TestASpanWhoseBatchLeavesTheIndexFails(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	written := r.fill(0, 4, 100)
	r.seal()
	spans, _ := r.log(0).Measure(nil, 1, 2, 1<<20, true)
	check(t, errors.Join(spans[0].volume.closeDB(), os.RemoveAll(spans[0].volume.indexDir())))
	spoil(t, r.options.Dir, written[1])
	if err := spans[0].Read(r.pool.Get(0), 1<<20); !errors.As(err, new(*DamageError)) {
		t.Errorf("reading it: %v", err)
	}
}
