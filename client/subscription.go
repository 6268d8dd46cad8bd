package client

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/sleep"
)

// SubscriptionConfig tunes a [Subscription]. Only Group is required.
type SubscriptionConfig struct {
	// Group shares the partitions among its members, and remembers their offsets.
	Group string
	// System is where the actors run. Nil gives the subscription one of its own,
	// which discards what actors log through their context.
	System *actor.ActorSystem

	// Tries is how often a record is delivered before it is given up. It defaults to 3.
	Tries int
	// Backoff is the wait before an actor is restarted. It defaults to 100 ms, and
	// doubles with each failure in a row, up to 5 seconds.
	Backoff time.Duration
	// DeadLetterTopic, which must exist, takes the records that are given up or
	// cannot be decoded. With none, which is the default, their partition stops.
	DeadLetterTopic string
	// OnStop is told when a partition stops, besides the Logger and
	// [Subscription.Err]. It must not call Close. By default there is none.
	OnStop func(TopicPartition, error)
	// BufferBytes is how much may wait for one actor before its partition, and no
	// other, is paused. One more fetch may arrive meanwhile. It defaults to 4 MiB.
	BufferBytes int64
	// DrainTimeout is how long a revocation or Close waits for an actor to finish.
	// After that its record goes to the next owner too. It defaults to 20 seconds.
	DrainTimeout time.Duration

	// The rest are as in [ConsumerConfig], with the same defaults.
	MoreTopics      []string
	Start           Position
	ReadUncommitted bool
	Assignor        Assignor
	CommitInterval  time.Duration
	Interceptors    []ConsumerInterceptor
	Logger          *slog.Logger
	Options         []kgo.Opt
}

// Subscription feeds records to actors. It is safe for concurrent use.
type Subscription struct {
	config SubscriptionConfig
	source *source
	props  *actor.Props
	decode func(*kgo.Record) (any, error)

	stopPolling context.CancelFunc
	polling     sync.WaitGroup

	mu      sync.Mutex
	feeders map[TopicPartition]*feeder
	stopped map[TopicPartition]error
	closing bool // No partition will be tried again, so the errors stay.

	closeOnce sync.Once
	closeErr  error
}

// Subscribe joins a group, and spawns an actor from props for each partition
// that it is assigned. The actor receives that partition's records in order, one
// at a time, each as a *[Record][K, V]. Any mailbox or guardian in props is replaced.
//
// A record is handled when Receive returns, and only then may its offset be
// committed. If Receive panics, the actor is restarted and given the record
// again; see Tries and DeadLetterTopic. Delivery is at least once.
//
// When a partition is revoked, its actor finishes its mailbox and stops, and the
// offset is committed, before another member gets the partition.
//
// Once Subscribe has returned, ctx has no effect. The caller closes the subscription.
func Subscribe[K, V any](ctx context.Context, cluster Cluster, topic Topic[K, V], props *actor.Props, config SubscriptionConfig) (*Subscription, error) {
	if err := config.complete(); err != nil {
		return nil, err
	} else if props == nil {
		return nil, errors.New("a subscription needs Props for its actors")
	}
	format := topic.format()
	s := &Subscription{
		config: config, props: props, decode: func(raw *kgo.Record) (any, error) { return format.decode(raw) },
		feeders: make(map[TopicPartition]*feeder), stopped: make(map[TopicPartition]error),
	}
	var err error
	if s.source, err = newSource(cluster, topic.Name, s.consumerConfig()); err != nil {
		return nil, err
	}
	var otherTopics []string
	if config.DeadLetterTopic != "" {
		otherTopics = []string{config.DeadLetterTopic}
	}
	if slices.Contains(s.source.topics, config.DeadLetterTopic) {
		s.source.kafka.Close()
		return nil, errors.New("the DeadLetterTopic is one that the subscription reads, so its records would go round for ever")
	}
	if err := s.source.start(ctx, otherTopics...); err != nil {
		return nil, err
	}
	ctx, s.stopPolling = context.WithCancel(context.Background())
	s.polling.Go(func() { s.poll(ctx) })
	return s, nil
}

// complete checks the fields and fills in their defaults.
func (c *SubscriptionConfig) complete() error {
	switch {
	case c.Group == "":
		return errors.New("a subscription needs a Group")
	case c.Tries < 0 || c.Backoff < 0 || c.BufferBytes < 0 || c.DrainTimeout < 0:
		return errors.New("negative Tries, Backoff, BufferBytes or DrainTimeout")
	}
	c.Tries, c.Backoff = cmp.Or(c.Tries, 3), cmp.Or(c.Backoff, 100*time.Millisecond)
	c.BufferBytes, c.DrainTimeout = cmp.Or(c.BufferBytes, 4<<20), cmp.Or(c.DrainTimeout, 20*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.System == nil {
		c.System = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	}
	return nil
}

func (s *Subscription) consumerConfig() ConsumerConfig {
	c := s.config
	return ConsumerConfig{
		Group: c.Group, MoreTopics: c.MoreTopics, Start: c.Start, ReadUncommitted: c.ReadUncommitted, Assignor: c.Assignor,
		CommitInterval: c.CommitInterval, Interceptors: c.Interceptors, Logger: c.Logger, Options: c.Options,
		Listener: RebalanceListener{Assigned: s.assigned, Revoked: s.drain, Lost: s.drain},
	}
}

// poll never waits for an actor, so a slow one holds up neither the others nor the group.
func (s *Subscription) poll(ctx context.Context) {
	kafka := s.source.kafka
	for ctx.Err() == nil {
		fetches := kafka.PollFetches(ctx)
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if f := s.feeders[TopicPartition{p.Topic, p.Partition}]; f != nil {
				f.backlog.push(p.Records)
			}
		})
		kafka.AllowRebalance()
		if err := fetchError(fetches); err != nil && ctx.Err() == nil {
			s.config.Logger.Error("a subscription cannot read, and will try again", "group", s.config.Group, "error", err)
			_ = sleep.For(ctx, s.config.Backoff) // The loop sees to the context.
		}
	}
}

func (s *Subscription) assigned(_ context.Context, partitions []TopicPartition) (Offsets, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range partitions {
		if s.feeders[p] == nil { // A rebalance may interrupt an assignment, which is then repeated.
			s.feeders[p] = startFeeder(s, p)
		}
	}
	return nil, nil
}

// drain lets the partitions' actors finish side by side.
func (s *Subscription) drain(_ context.Context, partitions []TopicPartition) {
	var draining sync.WaitGroup
	s.mu.Lock()
	for _, p := range partitions {
		if f := s.feeders[p]; f != nil {
			draining.Go(func() {
				f.drain()
				s.forget(f)
			})
		}
	}
	s.mu.Unlock()
	draining.Wait()
}

func (s *Subscription) forget(f *feeder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.feeders[f.partition] != f { // Close and a revocation may both have drained it.
		return
	}
	if delete(s.feeders, f.partition); !s.closing {
		delete(s.stopped, f.partition)
	}
}

func (s *Subscription) reportStop(p TopicPartition, err error) {
	s.mu.Lock()
	s.stopped[p] = err
	s.mu.Unlock()
	s.config.Logger.Error("a subscription's partition has stopped", "group", s.config.Group, "error", err)
	if s.config.OnStop != nil {
		s.config.OnStop(p, err)
	}
}

// Err says why partitions have stopped, or is nil if none has. Where a record is
// the cause, it holds a [*RecordError]. A stopped partition is tried again, from
// that record, when it is next assigned.
func (s *Subscription) Err() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range slices.SortedFunc(maps.Keys(s.stopped), comparePartitions) {
		err = errors.Join(err, s.stopped[p])
	}
	return err
}

// Lag returns how many offsets remain to be handled in each partition that this subscription has.
func (s *Subscription) Lag(ctx context.Context) (map[TopicPartition]int64, error) {
	return s.source.lag(ctx)
}

// Close drains the actors, commits, and leaves the group. Its result includes
// that of [Subscription.Err], and calling it again returns the same. The
// subscription's own actors must not wait for it.
func (s *Subscription) Close() error {
	s.closeOnce.Do(func() {
		s.stopPolling()
		s.polling.Wait()
		s.mu.Lock()
		s.closing = true
		partitions := slices.Collect(maps.Keys(s.feeders))
		s.mu.Unlock()
		s.drain(context.Background(), partitions)
		err := s.source.close()
		s.closeErr = errors.Join(s.Err(), err)
	})
	return s.closeErr
}
