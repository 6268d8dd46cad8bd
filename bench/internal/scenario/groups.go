package scenario

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/bench/internal/load"
)

func groupScenarios() []Scenario {
	return []Scenario{
		{Name: "commits", About: "64 groups, each with one synced offset commit in flight", setup: tunedNode, warmUp: commits, run: commits},
		{Name: "settle", About: "until 100 new members share 1,000 partitions evenly, by each protocol", setup: tunedNode, lasts: 20 * time.Second, run: settle},
	}
}

func commits(ctx context.Context, t *trial) error {
	if err := t.matchCoordinators(ctx, synced); err != nil {
		return err
	}
	topic, err := t.newTopic(ctx, 1, synced)
	if err != nil {
		return err
	}
	recordCPU := t.meterCPU("", "commits")
	outcome, err := load.CommitOffsets(ctx, topic, 64, t.Duration)
	if err != nil {
		return err
	}
	t.recordRate("commit", "commits", outcome.Operations, outcome.Elapsed)
	recordCPU(outcome.Operations)
	t.recordLatencies("commit", outcome.Latencies)
	return nil
}

// settle warms up by itself, because its topic is too slow to make twice.
func settle(ctx context.Context, t *trial) error {
	if err := t.matchCoordinators(ctx, synced); err != nil {
		return err
	}
	topic, err := t.newTopic(ctx, 1000, synced)
	if err != nil {
		return err
	}
	for _, protocol := range []struct {
		name           string
		brokerAssigned bool
	}{{"cooperative-sticky", false}, {"KIP-848", true}} {
		var took time.Duration
		for round := range 2 { // Only the last counts.
			took, err = load.Settle(ctx, topic, load.Group{
				Name:           fmt.Sprintf("%s-%s-%d", topic.Name, protocol.name, round),
				Members:        100,
				Heartbeat:      groupHeartbeat,
				BrokerAssigned: protocol.brokerAssigned,
			})
			if err != nil {
				return err
			}
		}
		t.recordTime(protocol.name, took)
	}
	return nil
}

// firstGroup includes the making of the offsets topic, as a new user would see it.
func firstGroup(ctx context.Context, t *trial) error {
	stream, err := t.newStream(ctx, 1, synced, oneAtATime(1, 100))
	if err != nil {
		return err
	}
	defer stream.Close()
	topic := stream.Topic()
	took, err := load.Consume(ctx, topic, stream.Written(), kgo.ConsumerGroup(topic.Name))
	if err != nil {
		return err
	}
	t.recordTime("to the first record", took)
	return nil
}
