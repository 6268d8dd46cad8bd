//go:build linux

package faults

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seedFlag     = flag.Uint64("seed", 0, "the `seed` that picks the faults (default: a new one)")
	durationFlag = flag.Duration("duration", 8*time.Second, "how long to inject faults into each cluster")
	nodesFlag    = flag.String("nodes", "3", "the `sizes` of the clusters to test, one after the other, such as 3,5")
	faultsFlag   = flag.String("faults", "rootless", "the `kinds` of fault, separated by commas, or all, or rootless")
)

// progressLimit is how soon after the last fault everything must work again.
const progressLimit = 10 * time.Second

func TestMixedFaults(t *testing.T) {
	t.Parallel()
	for size := range strings.SplitSeq(*nodesFlag, ",") {
		t.Run(size+"-nodes", func(t *testing.T) {
			var nodes int
			if _, err := fmt.Sscan(size, &nodes); err != nil || nodes < replicationFactor {
				t.Fatalf("-nodes: %q is not a number from %d up", size, replicationFactor)
			}
			runMixed(t, nodes, chosenFaults(t), cmp.Or(*seedFlag, rand.Uint64N(1e9)))
		})
	}
}

func chosenFaults(t *testing.T) (chosen []fault) {
	all := allFaults()
	for name := range strings.SplitSeq(*faultsFlag, ",") {
		before := len(chosen)
		for _, f := range all {
			if name == f.name || name == "all" || name == "rootless" && !f.needsDisk {
				chosen = append(chosen, f)
			}
		}
		if len(chosen) == before {
			t.Fatalf("-faults: there is no fault %q", name)
		}
	}
	if !canMount() && slices.ContainsFunc(chosen, needsDisk) {
		t.Log("leaving out power cuts and full disks:", needsRoot)
		if chosen = slices.DeleteFunc(chosen, needsDisk); len(chosen) == 0 {
			t.SkipNow()
		}
	}
	return chosen
}

func needsDisk(f fault) bool { return f.needsDisk }

// run is one cluster's ordeal.
type run struct {
	*workload
	journal  strings.Builder
	injected map[string]int
	// recoveries holds how long each round's faults took to get over, by the
	// stopwatch and by the clock on the wall.
	recoveries, wallRecoveries []time.Duration
}

func runMixed(t *testing.T, nodes int, faults []fault, seed uint64) {
	r := &run{workload: startWorkload(startCluster(t, nodes, slices.ContainsFunc(faults, needsDisk))), injected: map[string]int{}}
	defer r.conclude()
	r.note("-seed %d -nodes %d -duration %v -faults %s", seed, nodes, *durationFlag, *faultsFlag)
	await(t, "the workload to begin", func(ctx context.Context) error {
		_, err := r.probe(ctx)
		return err
	})

	// Faults are dealt from a shuffled deck, so that a short run too meets most kinds.
	random, deck := rand.New(rand.NewPCG(seed, 0)), []fault(nil)
	for end := time.Now().Add(*durationFlag); time.Now().Before(end); {
		if len(deck) == 0 {
			deck = slices.Clone(faults)
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		size := min(1+random.IntN(4), len(deck))
		if next := slices.IndexFunc(deck[1:size], func(f fault) bool { return f.first }); next >= 0 {
			size = 1 + next
		}
		r.round(deck[:size], random.Uint64())
		deck = deck[size:]
	}
	r.finish()
}

// round lets faults pile up, ends them all, and times the recovery.
func (r *run) round(faults []fault, seed uint64) {
	if faults[0].first {
		r.awaitInSync()
	}
	for i, f := range faults {
		n := &nemesis{cluster: r.cluster, random: rand.New(rand.NewPCG(seed, uint64(i)))}
		victim, lasting := n.anyNode(), n.between(200*time.Millisecond, 2500*time.Millisecond)
		if n.random.IntN(12) == 0 {
			lasting *= 5 // Beyond the timeouts of sessions, routes and transactions.
		}
		began := time.Now()
		if what := f.inject(n, victim); what != "" {
			r.injected[f.name]++
			r.note("%s, node %d, begun %.1f s ago: %s", f.name, victim.ID, time.Since(began).Seconds(), what)
			time.Sleep(min(lasting, *durationFlag/4))
		}
	}
	r.heal()
	healed := time.Now()
	ctx, stop := stopwatch(context.Background(), patience)
	slowest, err := r.probe(ctx)
	took := stop()
	r.recoveries, r.wallRecoveries = append(r.recoveries, took), append(r.wallRecoveries, time.Since(healed))
	r.note("healed %.1f s ago; progress took %.1f s, last of all %s", time.Since(healed).Seconds(), took.Seconds(), slowest)
	r.heal() // A node may have been dying.
	if err != nil {
		r.t.Fatalf("no progress after the faults ended: %v", err)
	} else if took > progressLimit {
		r.t.Errorf("progress took %v after the faults ended", took)
	}
}

func (r *run) note(format string, args ...any) {
	line := time.Now().Format("15:04:05.000 ") + fmt.Sprintf(format, args...)
	r.journal.WriteString(line + "\n")
	r.t.Log(line)
}

// conclude checks the history, even of a run that was cut short.
func (r *run) conclude() {
	r.stopWriters()
	r.stopReaders()
	const shownPerKind = 5
	found := map[Kind]int{}
	for _, anomaly := range Check(r.history) {
		if found[anomaly.Kind]++; found[anomaly.Kind] <= shownPerKind {
			r.t.Error(anomaly)
		}
	}
	total := 0
	for _, count := range r.injected {
		total += count
	}
	r.note("%d faults in %d rounds: %v", total, len(r.recoveries), r.injected)
	r.note("progress after healing: %s; on the wall clock: %s", spread(r.recoveries), spread(r.wallRecoveries))
	r.note("%v; anomalies: %v", r.history, found)
	if r.checkProcesses(); r.t.Failed() {
		dir := artifactDir(r.t)
		file, err := os.Create(filepath.Join(dir, "history.jsonl"))
		must(r.t, err)
		must(r.t, errors.Join(r.history.Dump(file), file.Close(), os.WriteFile(filepath.Join(dir, "faults.log"), []byte(r.journal.String()), 0o600)))
	}
}

func spread(times []time.Duration) string {
	if len(times) == 0 {
		return "not measured"
	}
	slices.Sort(times)
	return fmt.Sprintf("median %.1f s, longest %.1f s", times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
}
