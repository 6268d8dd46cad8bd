package partitions_test

import (
	"flag"
	"fmt"
	"hash"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 200, "how many seeds the simulation runs; 200,000 take about an hour")
	firstSeed = flag.Uint64("first-seed", 0, "the first of them")
	trace     = flag.Bool("trace", false, "log every step of the simulation")
)

// TestSimulation drives real replicas and the real controller through faults,
// checks safety after every step, and then checks that all comes to rest.
func TestSimulation(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { newWorld(t, seed).run() })
	}
}

func TestSimulationReplaysExactly(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		if first, second := newWorld(t, seed).run(), newWorld(t, seed).run(); first != second {
			t.Errorf("seed %d ran differently the second time", seed)
		}
	}
}

// world is a cluster with one partition, its clients, and a virtual clock.
type world struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	now    time.Time
	events []event // Latest first.
	digest hash.Hash64

	// stormy is set while faults are injected, at rates that differ by seed.
	stormy                     bool
	lossRate, repeatRate, late float64

	cluster
	producers []*producer
	history   history
}

type event struct {
	at time.Time
	do func()
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(0, 0), digest: fnv.New64(), stormy: true}
	w.lossRate, w.repeatRate, w.late = pick(w, 0, 0.02, 0.2), pick(w, 0, 0.02, 0.2), pick(w, 0, 0.02, 0.2)
	w.history = newHistory()
	w.found()
	return w
}

// run returns a digest of all that happened.
func (w *world) run() uint64 {
	defer func() {
		if cause := recover(); cause != nil {
			w.t.Errorf("seed %d panicked", w.seed)
			panic(cause)
		}
	}()
	for _, kind := range []producerKind{plain, idempotent, idempotent, transactional, epochPerTxn} {
		if w.chance(0.7) {
			w.addProducer(kind)
		}
	}
	w.injectFaults()
	calmAt := w.now.Add(20 * time.Second)
	w.runUntil("the storm's end", func() bool { return w.now.After(calmAt) })

	w.calm()
	latecomer := w.addProducer(idempotent)
	w.runUntil("a new producer's first write", func() bool { return latecomer.acknowledged > 0 })
	for _, p := range w.producers {
		p.stopping = true
	}
	w.runUntil("rest", w.atRest)
	w.checkRest()
	return w.digest.Sum64()
}

func (w *world) runUntil(what string, reached func() bool) {
	for deadline := w.now.Add(2 * time.Minute); !reached(); {
		next := w.events[len(w.events)-1]
		w.events, w.now = w.events[:len(w.events)-1], next.at
		if next.do(); w.now.After(deadline) {
			w.failf("no progress towards %s", what)
		}
		w.checkTrustedReplicas()
	}
}

func (w *world) after(delay time.Duration, do func()) {
	at := w.now.Add(delay)
	i := sort.Search(len(w.events), func(i int) bool { return !w.events[i].at.After(at) })
	w.events = slices.Insert(w.events, i, event{at, do})
}

// every repeats something at random intervals of up to the given one.
func (w *world) every(interval time.Duration, do func()) {
	w.after(w.upTo(interval), func() {
		do()
		w.every(interval, do)
	})
}

// transmit is the network, which loses, repeats, delays and so reorders.
func (w *world) transmit(deliver func()) {
	if w.fault(w.lossRate) {
		return
	}
	if w.after(w.latency(), deliver); w.fault(w.repeatRate) {
		w.after(w.latency(), deliver)
	}
}

func (w *world) latency() time.Duration {
	if w.fault(w.late) {
		return w.upTo(pick(w, 100*time.Millisecond, time.Second, 5*time.Second))
	}
	return w.upTo(10 * time.Millisecond)
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }
func (w *world) fault(p float64) bool  { return w.stormy && w.chance(p) }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.random.Int64N(int64(d))) }

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) logf(format string, args ...any) {
	if *trace {
		w.t.Logf("%7.3f %s", w.now.Sub(time.Unix(0, 0)).Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) failf(format string, args ...any) {
	w.t.Helper()
	state := fmt.Sprintf("partition %+v", *w.partition())
	for _, n := range w.nodes {
		if n.actor != nil {
			state += fmt.Sprintf("\nnode %d: quiet=%t %+v", n.id, n.actor.replica.Quiet(), n.actor.replica.View())
		}
	}
	w.t.Fatalf("%s\n%s\nreplay with: go test ./partitions -run 'TestSimulation$' -seeds 1 -first-seed %d -trace",
		fmt.Sprintf(format, args...), state, w.seed)
}
