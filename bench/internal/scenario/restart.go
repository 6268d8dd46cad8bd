package scenario

import (
	"context"
	"errors"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/internal/testbed"
)

func storedScenarios() []Scenario {
	fill := func(ctx context.Context, t *trial) error { return t.stockBytes(ctx, t.Stored) }
	return restartScenarios("stored/1-node", "20 GB stored and none of it cached", storingNode, fill)
}

// restartScenarios stop a cluster that fill has stocked. Only a lone node is
// stopped cleanly: Kafka's nodes cannot all hand their partitions over at once.
func restartScenarios(name, holding string, setup setup, fill func(context.Context, *trial) error) []Scenario {
	scenario := func(family, after string, stop func(*testbed.Node, context.Context) error) Scenario {
		return Scenario{
			Name: family + "/" + name, About: "from exec to the first write after " + after + ", with " + holding,
			Standard: family == "restart", setup: setup, lasts: 20 * time.Second, needsProcess: true,
			run: func(ctx context.Context, t *trial) error {
				if err := fill(ctx, t); err != nil {
					return err
				}
				if _, err := t.restart(ctx, stop); err != nil {
					return err
				}
				return t.verifyStock(ctx)
			},
		}
	}
	crash := scenario("crash", "kill -9 of every node", func(node *testbed.Node, _ context.Context) error { return node.Kill() })
	if setup.nodes() > 1 {
		return []Scenario{crash}
	}
	return []Scenario{scenario("restart", "a clean stop", (*testbed.Node).Stop), crash}
}

// restart times the way back to a first write, and to every partition being
// served. It returns the former.
func (t *trial) restart(ctx context.Context, stop func(*testbed.Node, context.Context) error) (took time.Duration, err error) {
	start := time.Now()
	for _, node := range t.cluster.Nodes {
		if err := stop(node, ctx); err != nil {
			return 0, err
		}
	}
	t.record("stop", "s", report.Neutral, time.Since(start).Seconds())
	t.metered(meter.Flush(t.Dir))
	if t.setup == storingNode { // Otherwise it is chance whose files the cache has room for.
		t.evict()
	}

	start = time.Now()
	if err := errors.Join(t.cluster.Start(), t.awaitListener(ctx)); err != nil {
		return 0, err
	}
	err = t.stock.withStream(ctx, oneAtATime(1, 100), func(*load.Stream) error { // It has written a record.
		took = time.Since(start)
		t.recordTime(firstWrite, took)
		err := t.awaitServed(ctx, t.stock.topic)
		t.recordTime("exec until all partitions are served", time.Since(start))
		return err
	})
	return took, err
}
