package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/sleep"
)

// discoverInterval is how often a consumer looks for new partitions.
const discoverInterval = 10 * time.Second

// source is what a Consumer and a Subscription share: which partitions they
// have, how far they are in each, and the committing of that.
type source struct {
	config ConsumerConfig
	topics []string
	kafka  *kgo.Client
	chain  consumerChain

	// original counts each topic's partitions at the start. All in a later one is new.
	original  map[string]int32
	discovery sync.WaitGroup

	mu        sync.Mutex
	positions progress // Of the partitions assigned.
	revokeErr error    // Of the commit at the latest revocation.
}

// newSource connects, and reads nothing before start.
func newSource(cluster Cluster, topic string, config ConsumerConfig) (*source, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	s := &source{
		config: config, topics: append([]string{topic}, config.MoreTopics...),
		chain: consumerChain{config.Interceptors, config.Logger}, positions: make(progress),
	}
	options, err := s.kafkaOptions()
	if err != nil {
		return nil, err
	}
	s.kafka, err = kgo.NewClient(clientOptions(cluster, options, config.Options)...)
	return s, err
}

// start disconnects if it fails.
func (s *source) start(ctx context.Context, otherTopics ...string) (err error) {
	s.original, err = requireTopics(ctx, s.kafka, slices.Concat(s.topics, otherTopics)...)
	if err == nil && s.config.Group == "" {
		err = s.takeUnread(ctx)
	}
	switch {
	case err != nil:
		s.kafka.Close()
	case s.config.Group == "":
		s.discovery.Go(s.discover)
	default:
		s.kafka.AddConsumeTopics(s.topics...)
	}
	return err
}

func (s *source) discover() {
	for ctx := s.kafka.Context(); sleep.For(ctx, discoverInterval) == nil; {
		if err := s.takeUnread(ctx); err != nil && ctx.Err() == nil {
			s.config.Logger.Warn("cannot look for new partitions", "error", err)
		}
	}
}

// takeUnread assigns a consumer with no group the partitions that it lacks.
func (s *source) takeUnread(ctx context.Context) error {
	unread, have := make(map[TopicPartition]kgo.Offset), s.snapshot()
	for _, topic := range s.topics {
		found, err := describeTopic(ctx, s.kafka, topic)
		if err != nil {
			return err
		}
		for partition := range found.Partitions {
			if _, ok := have[TopicPartition{topic, partition}]; !ok {
				unread[TopicPartition{topic, partition}] = kgo.NewOffset().AtStart()
			}
		}
	}
	if err := s.take(ctx, unread); err != nil {
		return err
	}
	s.kafka.AddConsumePartitions(nested(unread))
	return nil
}

func (s *source) assigned(ctx context.Context, committed map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	offsets := make(map[TopicPartition]kgo.Offset)
	for topic, partitions := range committed {
		for partition, offset := range partitions {
			offsets[TopicPartition{topic, partition}] = offset
		}
	}
	err := s.take(ctx, offsets)
	return nested(offsets), err
}

// take settles where new partitions begin: where the listener says, else at the
// offset given, else where they are placed.
func (s *source) take(ctx context.Context, offsets map[TopicPartition]kgo.Offset) (err error) {
	if len(offsets) == 0 {
		return nil
	}
	partitions := slices.SortedFunc(maps.Keys(offsets), comparePartitions)
	var stored Offsets
	if listen := s.config.Listener.Assigned; listen != nil {
		if stored, err = listen(ctx, slices.Clone(partitions)); err != nil {
			return err
		}
	}
	var unplaced []TopicPartition
	for _, p := range partitions {
		if offset, ok := stored[p]; ok && offset >= 0 {
			offsets[p] = kgo.NewOffset().At(offset)
		} else if offsets[p].EpochOffset().Offset < 0 {
			unplaced = append(unplaced, p)
		}
	}
	starts, err := s.place(ctx, unplaced)
	if err != nil {
		return err
	}
	for p, offset := range starts {
		offsets[p] = kgo.NewOffset().At(offset)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for p, offset := range offsets {
		s.positions[p] = offset.EpochOffset()
	}
	return nil
}

// place finds where partitions with no offset begin.
func (s *source) place(ctx context.Context, partitions []TopicPartition) (Offsets, error) {
	var original, added []TopicPartition
	for _, p := range partitions {
		if p.Partition < s.original[p.Topic] {
			original = append(original, p)
		} else {
			added = append(added, p)
		}
	}
	starts, err := s.resolve(ctx, s.config.Start, original)
	earliests, addedErr := s.resolve(ctx, Earliest(), added)
	if err := cmp.Or(err, addedErr); err != nil {
		return nil, err
	}
	maps.Copy(starts, earliests)
	if c := s.config; c.Group == "" || c.ManualCommit || c.Start.kind == earliest {
		return starts, nil
	}
	// Otherwise the next owner would find a later start, and skip what lies between.
	return starts, s.commit(ctx, nested(withoutEpochs(starts)))
}

func (s *source) revoked(ctx context.Context, _ *kgo.Client, partitions map[string][]int32) {
	s.release(ctx, partitions, s.config.Listener.Revoked)
	if s.config.ManualCommit {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	err := s.commit(ctx, s.kafka.MarkedOffsets())
	s.logCommit(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revokeErr = err
}

func (s *source) lost(ctx context.Context, _ *kgo.Client, partitions map[string][]int32) {
	s.release(ctx, partitions, s.config.Listener.Lost)
}

func (s *source) release(ctx context.Context, set map[string][]int32, listen func(context.Context, []TopicPartition)) {
	var partitions []TopicPartition
	for topic, numbers := range set {
		for _, number := range numbers {
			partitions = append(partitions, TopicPartition{topic, number})
		}
	}
	if slices.SortFunc(partitions, comparePartitions); listen != nil && len(partitions) > 0 {
		listen(ctx, slices.Clone(partitions))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range partitions {
		delete(s.positions, p)
	}
}

func (s *source) snapshot() progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.positions)
}

// advance moves the positions past the records.
func (s *source) advance(records ...*kgo.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, raw := range records {
		s.positions[partitionOf(raw)] = kgo.EpochOffset{Epoch: raw.LeaderEpoch, Offset: raw.Offset + 1}
	}
}

// move sets where a partition is read from, unless it has just been revoked.
func (s *source) move(p TopicPartition, offset int64) {
	to := withoutEpochs(Offsets{p: offset})
	s.mu.Lock()
	if _, assigned := s.positions[p]; assigned {
		s.positions[p] = to[p]
	}
	s.mu.Unlock()
	if s.config.Group != "" {
		s.kafka.SetOffsets(nested(to))
		return
	}
	// SetOffsets would skip a partition whose first fetch is yet to be made.
	s.kafka.RemoveConsumePartitions(p.asSet())
	s.kafka.AddConsumePartitions(nested(map[TopicPartition]kgo.Offset{p: kgo.NewOffset().At(offset)}))
}

func (s *source) lag(ctx context.Context) (map[TopicPartition]int64, error) {
	positions := s.snapshot()
	lags, err := s.resolve(ctx, Latest(), slices.Collect(maps.Keys(positions)))
	for p, end := range lags {
		lags[p] = max(0, end-positions[p].Offset)
	}
	return lags, err
}

// close leaves the group, which revokes the partitions, and disconnects.
func (s *source) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	s.kafka.AllowRebalance()
	leaveErr := s.kafka.LeaveGroupContext(ctx)
	s.kafka.Close()
	s.discovery.Wait()
	s.chain.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.revokeErr == nil && leaveErr != nil {
		s.config.Logger.Warn("cannot leave the group, which must wait for the session to time out", "error", leaveErr)
	}
	return s.revokeErr
}

// fetchError joins the errors of a poll.
func fetchError(fetches kgo.Fetches) (err error) {
	fetches.EachError(func(topic string, partition int32, cause error) {
		if topic != "" {
			cause = fmt.Errorf("read %s: %w", TopicPartition{topic, partition}.label(), cause)
		}
		if err == nil {
			err = cause // Alone, a context's error can be compared with ==.
		} else {
			err = errors.Join(err, cause)
		}
	})
	return err
}
