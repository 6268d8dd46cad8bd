package scenario

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/report"
)

const (
	retainedBytes = 2e9
	// The scenario writes this many rounds of retainedBytes.
	retentionRounds = 15
)

func retentionScenarios() []Scenario {
	return []Scenario{{
		Name: "retention", About: "30 GB through a topic that keeps 2 GB, beside 4 GB into one that keeps all",
		setup: retainingNode, needsProcess: true, troupeOnly: true, lasts: 3 * time.Minute, run: throughRetention,
	}}
}

func throughRetention(ctx context.Context, t *trial) error {
	unlimited, err := t.newStream(ctx, loadPartitions, synced, plain())
	if err != nil {
		return err
	}
	defer unlimited.Close()
	baseline, err := unlimited.Run(ctx, load.Limit{Bytes: 2 * retainedBytes})
	if err != nil {
		return err
	}
	t.recordTime("without retention: acknowledgement p99", baseline.Latencies.Percentile(99))

	settings := map[string]string{"retention.bytes": fmt.Sprint(int64(retainedBytes / loadPartitions))}
	topic, err := t.provide(ctx, topicRequest(loadPartitions, 1, settings), loadPartitions)
	if err != nil {
		return err
	}
	stream, err := load.NewStream(ctx, topic, plain())
	if err != nil {
		return err
	}
	defer stream.Close()
	before := t.sealedBytes()
	var latencies load.Latencies
	var elapsed time.Duration
	for round := 1; round <= retentionRounds; round++ {
		produced, err := stream.Run(ctx, load.Limit{Bytes: retainedBytes})
		if err != nil {
			return err
		}
		latencies, elapsed = append(latencies, produced.Latencies...), elapsed+produced.Elapsed
		if round%(retentionRounds/3) == 0 {
			after := fmt.Sprintf("after %.0f GB: ", float64(round)*retainedBytes/1e9)
			t.record(after+"sealed volumes", "MB", report.Lower, float64(t.sealedBytes()-before)/1e6)
			t.recordMemory(after+"anonymous memory", t.processes().AnonymousMemory)
		}
	}
	t.record("produce", "MB/s", report.Higher, retentionRounds*retainedBytes/1e6/elapsed.Seconds())
	t.recordTime("with retention: acknowledgement p99", latencies.Percentile(99))
	return nil
}

// sealedBytes leaves out open volumes, whose files are long and sparse.
func (t *trial) sealedBytes() (total int64) {
	const sparseBytes = 512 * mib
	_ = filepath.WalkDir(filepath.Join(t.cluster.Nodes[0].DataDir, "volumes"), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // Volumes are deleted while we look.
		}
		if info, err := entry.Info(); err == nil && info.Size() < sparseBytes && filepath.Ext(info.Name()) != ".mem" {
			total += info.Size()
		}
		return nil
	})
	return total
}
