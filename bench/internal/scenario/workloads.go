package scenario

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/load"
)

const loadPartitions = 16

// A workload is a kind of traffic, which is measured with each durability on each size of cluster.
type workload struct {
	name, about string
	partitions  int
	shape       load.Shape
	run         func(context.Context, *trial, workload, durability) error
	// mixed says that its throughput depends on consumers or coordinators too.
	mixed bool
	// portable says that the baselines can express it.
	portable bool
}

// flood is producers that send as fast as they can, each with two batches for
// every partition in flight. Kafka works on one request of a connection at a
// time, so a lone producer would keep it from syncing several files at once.
func flood(producers, partitions, recordBytes, batchBytes int) load.Shape {
	return load.Shape{
		Producers:   producers,
		RecordBytes: recordBytes,
		BatchBytes:  batchBytes,
		InFlight:    2 * partitions * batchBytes / recordBytes,
	}
}

// oneAtATime is producers that each wait for a record's acknowledgement before the next.
func oneAtATime(producers, recordBytes int) load.Shape {
	return load.Shape{Producers: producers, RecordBytes: recordBytes, InFlight: 1}
}

// plain is the shape of a load whose shape is not the point.
func plain() load.Shape { return flood(4, loadPartitions, kib, 16*kib) }

// bulk is the shape that stores the most bytes in a given time.
func bulk() load.Shape { return flood(2, loadPartitions, 16*kib, mib) }

func keyed() workload {
	w := workload{
		name: "keyed", about: "4 producers of keyed 1 KiB records, in 16 KiB batches over 100 partitions",
		partitions: 100, shape: flood(4, 100, kib, 16*kib), run: produceThenConsume, portable: true,
	}
	w.shape.Keyed = true
	return w
}

func workloads(seed uint64) []workload {
	text := plain()
	text.Compressed = true
	return []workload{
		keyed(),
		{
			name: "producers", about: "64 producers, each with one 100 B record in flight, over 16 partitions",
			partitions: loadPartitions, shape: oneAtATime(64, 100), run: produceThenVerify, portable: true,
		},
		{
			name: "large", about: "2 producers of 16 KiB records, in 1 MiB batches over 16 partitions",
			partitions: loadPartitions, shape: bulk(), run: produceThenConsume, portable: true,
		},
		{
			name: "compressed", about: "4 producers of 1 KiB of JSON logs, in 16 KiB batches with LZ4 over 16 partitions",
			partitions: loadPartitions, shape: text, run: produceThenConsume,
		},
		{
			name: "fan-out", about: "10 consumer groups follow 4 producers of 1 KiB records",
			partitions: loadPartitions, shape: plain(), run: fanOut, mixed: true,
		},
		{
			name: "catch-up", about: "a consumer reads a backlog from disk while a producer writes",
			partitions: loadPartitions, shape: bulk(), run: catchUp, mixed: true,
		},
		{
			name: "transactions", about: "16 producers, each committing a 100 B record to each of 4 partitions",
			partitions: 4, shape: oneAtATime(16, 100), run: transactions, mixed: true,
		},
		untuned(seed),
	}
}

// untuned draws a shape that nobody has tuned a broker to.
func untuned(seed uint64) workload {
	random := rand.New(rand.NewPCG(seed, 0))
	// between draws evenly among the octaves from low up to low<<octaves.
	between := func(low, octaves int) int {
		floor := low << random.IntN(octaves)
		return floor + random.IntN(floor)
	}
	producers, partitions, recordBytes := between(1, 4), between(2, 6), between(32, 7)
	batchBytes := max(between(2*kib, 6), 2*recordBytes)
	shape := flood(producers, partitions, recordBytes, batchBytes)
	// A slow broker must be able to drain what is in flight soon after the load ends.
	shape.InFlight = min(shape.InFlight, 1024*batchBytes/recordBytes/producers, 100_000/producers)
	return workload{
		name: "untuned",
		about: fmt.Sprintf("drawn from --seed %d: %d producers of %d B records, in %d B batches over %d partitions",
			seed, producers, recordBytes, batchBytes, partitions),
		partitions: partitions, shape: shape, run: produceThenConsume,
	}
}

// workloadScenarios has those of the faster durability first, as they warm a JVM sooner.
func workloadScenarios(setup setup, seed uint64) []Scenario {
	var scenarios []Scenario
	for _, mode := range durabilities() {
		for _, w := range workloads(seed) {
			scenarios = append(scenarios, w.scenario(setup, mode))
		}
		scenarios = append(scenarios, tailingScenario(setup, mode))
	}
	return scenarios
}

func (w workload) scenario(setup setup, mode durability) Scenario {
	run := func(ctx context.Context, t *trial) error { return w.run(ctx, t, w, mode) }
	return Scenario{
		Name:     fmt.Sprintf("%s/%s/%s", w.name, mode, setup.size()),
		About:    w.about,
		Standard: w.name != "untuned",
		setup:    setup,
		mode:     mode,
		workload: &w,
		run:      run,
		warmUp:   run,
	}
}

func tailingScenario(setup setup, mode durability) Scenario {
	peak := keyed().scenario(setup, mode)
	return Scenario{
		Name:     fmt.Sprintf("tailing/%s/%s", mode, setup.size()),
		About:    "keyed at half of Kafka's peak rate, from when each record is due until a tailing consumer has it",
		Standard: true,
		setup:    setup,
		mode:     mode,
		pacedBy:  peak.Name,
		run:      func(ctx context.Context, t *trial) error { return tail(ctx, t, keyed(), mode) },
		warmUp: func(ctx context.Context, t *trial) error {
			t.Rate, t.Duration = gentleRate, min(t.Duration, time.Second)
			return tail(ctx, t, keyed(), mode)
		},
	}
}
