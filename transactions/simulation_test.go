package transactions

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

var seeds = flag.Int("seeds", 150, "how many seeds the simulation runs")

const (
	faultyFor     = 20 * time.Second
	recoverWithin = 20 * time.Second
)

// world is a cluster in simulated time. It fails for a while, and then heals.
type world struct {
	*testing.T
	random *rand.Rand
	now    time.Time
	events coordinator.Timers[*func()]

	host       *host
	partitions map[partition]*modelPartition
	jobs       []*job
	attempts   []*attempt
	grantees   map[producer]*instance
}

func TestSimulation(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { simulate(t, seed) })
	}
}

func TestSimulationIsDeterministic(t *testing.T) {
	equal(t, "log", simulate(t, 1).host.log, simulate(t, 1).host.log)
}

func simulate(t *testing.T, seed int) *world {
	w := &world{
		T: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), now: origin(),
		partitions: map[partition]*modelPartition{}, grantees: map[producer]*instance{},
	}
	for _, name := range []partition{orders(0), orders(1), orders(2), offsetsOf(simulatedGroup)} {
		w.partitions[name] = newModelPartition(w, name)
	}
	var log []coordinator.Record
	for i, protocol := range []protocol{epochPerSession, epochPerTransaction, protocol(1 + seed%2)} {
		j := &job{world: w, id: fmt.Sprint("job-", i), protocol: protocol}
		w.jobs = append(w.jobs, j)
		if w.chance(80) {
			log = append(log, idleRecord(j.id, at(int64(i), lastEpoch-int16(w.random.IntN(12)))))
		}
	}
	w.host = newHost(w, log)
	for _, j := range w.jobs {
		j.start()
		j.disturb()
	}
	w.run()
	w.checkQuiet()
	for _, a := range w.attempts {
		w.checkOutcome(a)
	}
	return w
}

// run ends when nothing is left to happen.
func (w *world) run() {
	for w.now = w.events.Next(); !w.now.IsZero(); w.now = w.events.Next() {
		if w.now.After(origin().Add(faultyFor + recoverWithin)) {
			w.Fatal("still busy long after the faults stopped")
		}
		event, _ := w.events.PopDue(w.now)
		(*event)()
	}
}

func (w *world) faulty() bool { return w.now.Before(origin().Add(faultyFor)) }

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *world) fault(percent int) bool { return w.faulty() && w.chance(percent) }

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

func (w *world) after(delay time.Duration, event func()) { w.events.Set(&event, w.now.Add(delay)) }

// transmit delivers a message that may be lost, late or repeated.
func (w *world) transmit(deliver func()) {
	if w.fault(5) {
		w.after(w.upTo(3*time.Second), deliver)
	}
	if !w.fault(5) {
		w.after(w.upTo(10*time.Millisecond), deliver)
	}
}

// persist repeats try until it returns false.
func (w *world) persist(try func() bool) {
	if try() {
		w.after(100*time.Millisecond, func() { w.persist(try) })
	}
}

func (w *world) checkQuiet() {
	for _, j := range w.jobs {
		equal(w.T, j.id+" committed after the faults", j.finished, true)
	}
	equal(w.T, "ids that never expired", len(w.host.machine.transactions), 0)
	equal(w.T, "deadline", w.host.machine.Deadline(), time.Time{})
	equal(w.T, "unanswered calls", len(w.host.calls), 0)
}

// checkOutcome checks that a transaction ended, whole, as its producer was told.
func (w *world) checkOutcome(a *attempt) {
	committed, aborted := slices.Contains(a.outcomes, true), slices.Contains(a.outcomes, false)
	switch {
	case len(a.outcomes) != len(a.stored):
		w.Fatalf("hanging transaction: %+v", a)
	case committed && (aborted || len(a.stored) != len(a.partitions)):
		w.Fatalf("torn transaction: %+v", a)
	case committed && !a.commitAsked:
		w.Fatalf("committed unasked: %+v", a)
	case a.commitAcknowledged && !committed:
		w.Fatalf("acknowledged commit was lost: %+v", a)
	}
}
