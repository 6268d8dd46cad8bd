package transactions

import (
	"cmp"
	"iter"
	"slices"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

// partitionSet is sorted and never changed in place, so it can be shared.
type partitionSet []coordinator.TopicPartition

func comparePartitions(a, b coordinator.TopicPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

func (s partitionSet) contains(partition coordinator.TopicPartition) bool {
	_, found := slices.BinarySearchFunc(s, partition, comparePartitions)
	return found
}

// with is the union of s and more, which may be in any order.
func (s partitionSet) with(more []coordinator.TopicPartition) partitionSet {
	union := slices.Concat(s, more)
	slices.SortFunc(union, comparePartitions)
	return slices.Compact(union)
}

// byTopic yields each topic with its partition numbers.
func (s partitionSet) byTopic() iter.Seq2[string, []int32] {
	return func(yield func(string, []int32) bool) {
		for rest := s; len(rest) > 0; {
			topic := rest[0].Topic
			var numbers []int32
			for ; len(rest) > 0 && rest[0].Topic == topic; rest = rest[1:] {
				numbers = append(numbers, rest[0].Partition)
			}
			if !yield(topic, numbers) {
				return
			}
		}
	}
}

func appendPartitions(to []coordinator.TopicPartition, topic string, numbers []int32) []coordinator.TopicPartition {
	for _, number := range numbers {
		to = append(to, coordinator.TopicPartition{Topic: topic, Partition: number})
	}
	return to
}
