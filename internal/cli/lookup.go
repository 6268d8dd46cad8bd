package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// liveNodes does not use ListBrokers, which fetches every topic as well.
func (s *session) liveNodes(ctx context.Context) ([]int32, error) {
	metadata, err := s.admin.BrokerMetadata(ctx)
	return metadata.Brokers.NodeIDs(), err
}

func (s *session) topicNames() ([]string, error) {
	topics, err := s.admin.ListTopicsWithInternal(s.ctx)
	return topics.Names(), err
}

func (s *session) groupNames() ([]string, error) {
	groups, err := s.admin.ListGroups(s.ctx)
	return groups.Groups(), err
}

func (s *session) transactionalIDs() ([]string, error) {
	transactions, err := s.admin.ListTransactions(s.ctx, nil, nil)
	return transactions.TransactionalIDs(), err
}

// topics describes the named topics, all of which must exist.
func (s *session) topics(names ...string) (kadm.TopicDetails, error) {
	topics, err := s.admin.ListTopicsWithInternal(s.ctx, names...)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if topic, ok := topics[name]; !ok || errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			return nil, notFound("topic", name, s.topicNames)
		} else if topic.Err != nil {
			return nil, fmt.Errorf("topic %q: %w", name, topic.Err)
		}
	}
	return topics, nil
}

// partitions returns the chosen partitions of the named topics, or all of them
// if none is chosen.
func (s *session) partitions(chosen []int32, names ...string) (kadm.TopicsSet, error) {
	topics, err := s.topics(names...)
	if err != nil || len(chosen) == 0 {
		return topics.TopicsSet(), err
	}
	var set kadm.TopicsSet
	for name, topic := range topics {
		for _, partition := range chosen {
			if err := checkPartition(name, partition, len(topic.Partitions)); err != nil {
				return nil, err
			}
		}
		set.Add(name, chosen...)
	}
	return set, nil
}

func checkPartition(topic string, partition int32, count int) error {
	if partition < 0 || int(partition) >= count {
		return exitErrorf(exitNotFound, "topic %q has no partition %d, only 0 to %d", topic, partition, count-1)
	}
	return nil
}

// notFound suggests the nearest name, if one is near enough to have been meant.
func notFound(kind, name string, list func() ([]string, error)) error {
	names, _ := list() // The suggestion is a courtesy.
	hint, nearest := "", 2+len(name)/4
	for _, candidate := range names {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance < nearest {
			hint, nearest = fmt.Sprintf("; did you mean %q?", candidate), distance
		}
	}
	return exitErrorf(exitNotFound, "%s %q does not exist%s", kind, name, hint)
}

// committedOffsets are a group's, of which one that does not exist has none.
func (s *session) committedOffsets(group string) (map[topicPartition]int64, error) {
	fetched, err := s.admin.FetchOffsets(s.ctx, group)
	if err = errors.Join(err, fetched.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("group %q: %w", group, err)
	}
	offsets := make(map[topicPartition]int64)
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 {
			offsets[topicPartition{o.Topic, o.Partition}] = o.At
		}
	})
	return offsets, nil
}
