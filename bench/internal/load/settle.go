package load

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Group is a consumer group that does not exist yet.
type Group struct {
	Name      string
	Members   int
	Heartbeat time.Duration // In the classic protocol; in the other, the broker decides.
	// BrokerAssigned picks KIP-848 over the classic protocol with the
	// cooperative-sticky assignor.
	BrokerAssigned bool
}

// Settle starts the group's members at once, and returns how long it took until
// each owned its even share of the topic's partitions.
func Settle(ctx context.Context, topic Topic, group Group) (time.Duration, error) {
	owners := newOwnership(group.Members, topic.Partitions)
	var joins joinDetector
	start := time.Now()
	clients, err := newFleet(ctx, topic.Brokers, group.Members, func(member int) []kgo.Opt {
		opts := []kgo.Opt{
			kgo.ConsumerGroup(group.Name),
			kgo.ConsumeTopics(topic.Name),
			kgo.HeartbeatInterval(group.Heartbeat),
			kgo.DisableAutoCommit(),
			kgo.WithHooks(&joins),
			kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
				owners.assign(member, assigned[topic.Name])
			}),
			kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
				owners.revoke(member, revoked[topic.Name])
			}),
		}
		if group.BrokerAssigned {
			opts = append(opts, kgo.ServerSideBalancer())
		}
		return opts
	})
	if err != nil {
		return 0, err
	}
	defer clients.close()
	select {
	case <-owners.settled:
	case <-ctx.Done():
		return 0, fmt.Errorf("wait for group %s to settle: %w", group.Name, context.Cause(ctx))
	}
	if group.BrokerAssigned && joins.Load() {
		return 0, errors.New("the members fell back to the classic protocol")
	}
	return time.Since(start), nil
}

// joinDetector notices the classic protocol, to which franz-go falls back silently.
type joinDetector struct{ atomic.Bool }

func (d *joinDetector) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, _ kgo.BrokerE2E) {
	if key == kmsg.JoinGroup.Int16() {
		d.Store(true)
	}
}

// ownership follows which partitions each member believes that it owns.
type ownership struct {
	partitions int
	settled    chan struct{} // Gets a value when the shares are even and disjoint.

	mu    sync.Mutex
	owned []map[int32]bool
}

// newOwnership expects partitions to be a multiple of members.
func newOwnership(members, partitions int) *ownership {
	o := &ownership{partitions: partitions, settled: make(chan struct{}, 1)}
	for range members {
		o.owned = append(o.owned, map[int32]bool{})
	}
	return o
}

func (o *ownership) assign(member int, partitions []int32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, partition := range partitions {
		o.owned[member][partition] = true
	}
	o.signalIfSettled()
}

func (o *ownership) revoke(member int, partitions []int32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, partition := range partitions {
		delete(o.owned[member], partition)
	}
	o.signalIfSettled()
}

func (o *ownership) signalIfSettled() {
	for _, share := range o.owned {
		if len(share) != o.partitions/len(o.owned) {
			return
		}
	}
	covered := map[int32]bool{}
	for _, share := range o.owned {
		maps.Copy(covered, share)
	}
	if len(covered) == o.partitions && len(o.settled) == 0 {
		o.settled <- struct{}{}
	}
}
