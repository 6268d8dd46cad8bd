package load

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// A fleet is a set of clients that do the same work, each over its own connections.
type fleet []*kgo.Client

// newFleet makes size clients that end their work when ctx is done.
func newFleet(ctx context.Context, brokers []string, size int, options func(i int) []kgo.Opt) (fleet, error) {
	var clients fleet
	for i := range size {
		client, err := NewClient(brokers, append(options(i), kgo.WithContext(ctx))...)
		if err != nil {
			clients.close()
			return nil, err
		}
		clients = append(clients, client)
	}
	return clients, nil
}

// each runs work for all clients at once. The first error cancels the rest.
func (f fleet) each(ctx context.Context, work func(ctx context.Context, i int, client *kgo.Client) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, client := range f {
		group.Go(func() error { return work(ctx, i, client) })
	}
	return group.Wait()
}

// close closes the clients together, as each may wait to leave its group.
func (f fleet) close() {
	var closing sync.WaitGroup
	for _, client := range f {
		closing.Go(client.Close)
	}
	closing.Wait()
}

// An Outcome is how many operations were completed, and how fast.
type Outcome struct {
	Operations int64
	Elapsed    time.Duration
	Latencies  Latencies
}

// repeat has every client perform operation again and again for the duration.
// An unmeasured first round finds coordinators and opens connections.
func (f fleet) repeat(ctx context.Context, duration time.Duration, operation func(ctx context.Context, i int, client *kgo.Client) error) (Outcome, error) {
	if err := f.each(ctx, operation); err != nil {
		return Outcome{}, err
	}
	perClient := make([]Latencies, len(f))
	start := time.Now()
	err := f.each(ctx, func(ctx context.Context, i int, client *kgo.Client) error {
		for began := time.Now(); began.Sub(start) < duration; began = time.Now() {
			if err := operation(ctx, i, client); err != nil {
				return err
			}
			perClient[i] = append(perClient[i], time.Since(began))
		}
		return nil
	})
	elapsed := time.Since(start)
	all := slices.Concat(perClient...)
	return Outcome{Operations: int64(len(all)), Elapsed: elapsed, Latencies: all}, err
}
