package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// perfTestScenarios use Kafka's own tools in place of this benchmark's generator.
func perfTestScenarios() []Scenario {
	var scenarios []Scenario
	for _, mode := range durabilities() {
		scenarios = append(scenarios, Scenario{
			Name:  fmt.Sprintf("perf-test/%s", mode),
			About: "kafka-producer-perf-test with 1 KiB records in 16 KiB batches over 16 partitions, then kafka-consumer-perf-test",
			setup: tunedNode,
			lasts: 20 * time.Second,
			run:   func(ctx context.Context, t *trial) error { return perfTest(ctx, t, mode) },
			warmUp: func(ctx context.Context, t *trial) error {
				return produceThenConsume(ctx, t, workload{partitions: loadPartitions, shape: plain()}, mode)
			},
		})
	}
	return scenarios
}

func perfTest(ctx context.Context, t *trial, mode durability) (err error) {
	records := t.MaxBytes / kib
	if mode == synced { // The tool runs for a count, not a time, and Kafka syncs slowly.
		records /= 8
	}
	tools, err := testbed.KafkaClassPath(ctx)
	if err != nil {
		return err
	}
	if err := t.matchCoordinators(ctx, mode); err != nil {
		return err
	}
	topic, err := t.newTopic(ctx, loadPartitions, mode)
	if err != nil {
		return err
	}
	run := func(tool string, args ...string) (string, error) {
		args = append(args, "--bootstrap-server", strings.Join(t.addrs, ","), "--topic", topic.Name, "--num-records", fmt.Sprint(records))
		jvm := []string{"-Xms512m", "-Xmx512m", "-XX:+UseParallelGC", "-Duser.language=en", "-Duser.country=US"}
		output, err := testbed.Output(tools.CommandWith(ctx, jvm, "org.apache.kafka.tools."+tool, args...))
		return string(output), err
	}

	// Given only a size, the tool spends most of its time on drawing random letters.
	dir, err := os.MkdirTemp(t.Dir, "payload-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	payload := filepath.Join(dir, "payload")
	if err := os.WriteFile(payload, []byte(strings.Repeat("x", kib)), 0o600); err != nil {
		return err
	}
	recordCPU := t.meterCPU("", "records")
	output, err := run("ProducerPerformance", "--payload-file", payload, "--throughput", "-1", "--command-property", "acks=all", "batch.size=16384")
	if err != nil {
		return err
	}
	recordCPU(records)
	rate, p99, err := parseProducerSummary(output, records)
	if err != nil {
		return err
	}
	t.record("produce", "records/s", report.Higher, rate)
	t.record("acknowledgement p99", "ms", report.Lower, p99)
	if err := t.expectStored(ctx, topic, records); err != nil {
		return err
	}

	recordCPU = t.meterCPU("consume: ", "records")
	if output, err = run("ConsumerPerformance", "--group", topic.Name, "--timeout", "30000"); err != nil {
		return err
	}
	recordCPU(records)
	if rate, err = parseConsumerSummary(output, records); err != nil {
		return err
	}
	t.record("consume", "records/s", report.Higher, rate)
	return nil
}

// expectStored fails unless the topic holds exactly so many records.
func (r *rig) expectStored(ctx context.Context, topic load.Topic, records int64) error {
	return r.administer(func(admin *kadm.Client) error {
		ends, err := admin.ListEndOffsets(ctx, topic.Name)
		var stored int64
		ends.Each(func(end kadm.ListedOffset) { stored += end.Offset })
		if err = errors.Join(err, ends.Error()); err == nil && stored != records {
			err = fmt.Errorf("%d records were sent, but %d are stored", records, stored)
		}
		return err
	})
}

func parseProducerSummary(output string, records int64) (rate, p99 float64, err error) {
	summary := regexp.MustCompile(fmt.Sprintf(`(?m)^%d records sent, (\S+) records/sec.* (\d+) ms 99th`, records)).FindStringSubmatch(output)
	if summary == nil {
		return 0, 0, fmt.Errorf("the producer did not report sending %d records: %q", records, output)
	}
	if rate, err = strconv.ParseFloat(summary[1], 64); err != nil {
		return 0, 0, err
	}
	p99, err = strconv.ParseFloat(summary[2], 64)
	return rate, p99, err
}

// parseConsumerSummary returns the rate without the time that it took to join the group.
func parseConsumerSummary(output string, records int64) (float64, error) {
	const columns, recordsColumn, fetchRateColumn = 10, 4, 9
	lines := strings.Split(strings.TrimSpace(output), "\n")
	summary := strings.Split(lines[len(lines)-1], ", ")
	if len(summary) != columns || summary[recordsColumn] != fmt.Sprint(records) {
		return 0, fmt.Errorf("the consumer did not report getting %d records: %q", records, output)
	}
	return strconv.ParseFloat(summary[fetchRateColumn], 64)
}
