package load

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// CommitOffsets has each of several groups commit one rising offset, one
// request at a time, for the duration. It then reads the last ones back.
func CommitOffsets(ctx context.Context, topic Topic, groups int, duration time.Duration) (Outcome, error) {
	clients, err := newFleet(ctx, topic.Brokers, groups, func(int) []kgo.Opt { return nil })
	if err != nil {
		return Outcome{}, err
	}
	defer clients.close()

	committers := make([]committer, groups)
	for i := range committers {
		committers[i] = committer{group: fmt.Sprintf("%s-%d", topic.Name, i), topic: topic.Name}
	}
	outcome, err := clients.repeat(ctx, duration, func(ctx context.Context, i int, client *kgo.Client) error {
		return committers[i].commitNext(ctx, kadm.NewClient(client))
	})
	if err != nil {
		return Outcome{}, fmt.Errorf("commit offsets: %w", err)
	}
	return outcome, clients.each(ctx, func(ctx context.Context, i int, client *kgo.Client) error {
		return committers[i].verify(ctx, kadm.NewClient(client))
	})
}

// A committer commits for one group, from outside it, on partition 0.
type committer struct {
	group, topic string
	offset       int64
}

func (c *committer) commitNext(ctx context.Context, admin *kadm.Client) error {
	c.offset++
	var offsets kadm.Offsets
	offsets.AddOffset(c.topic, 0, c.offset, -1)
	return admin.CommitAllOffsets(ctx, c.group, offsets)
}

func (c *committer) verify(ctx context.Context, admin *kadm.Client) error {
	offsets, err := admin.FetchOffsets(ctx, c.group)
	if err != nil {
		return fmt.Errorf("fetch offsets of %s: %w", c.group, err)
	}
	if stored, _ := offsets.Lookup(c.topic, 0); stored.At != c.offset {
		return fmt.Errorf("group %s is at offset %d, but committed %d", c.group, stored.At, c.offset)
	}
	return nil
}
