package assign

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
)

// Partition names a partition by topic id, so that a recreated topic is another topic.
type Partition struct {
	Topic [16]byte
	Index int32
}

func comparePartitions(a, b Partition) int {
	return cmp.Or(bytes.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Index, b.Index))
}

// Set is a sorted list of distinct partitions. No method changes its receiver.
type Set []Partition

// NewSet turns partitions into a Set, in place.
func NewSet(partitions []Partition) Set {
	slices.SortFunc(partitions, comparePartitions)
	return slices.Compact(partitions)
}

// Append adds some partitions of one topic to a list that is meant for NewSet.
func Append(list []Partition, topic [16]byte, indexes []int32) []Partition {
	for _, index := range indexes {
		list = append(list, Partition{topic, index})
	}
	return list
}

// Contains reports whether p is in s.
func (s Set) Contains(p Partition) bool {
	_, found := slices.BinarySearchFunc(s, p, comparePartitions)
	return found
}

// Overlaps reports whether s and other share a partition.
func (s Set) Overlaps(other Set) bool {
	return slices.ContainsFunc(s, other.Contains)
}

// Without is the partitions of s that are not in other.
func (s Set) Without(other Set) Set {
	return slices.DeleteFunc(slices.Clone(s), other.Contains)
}

// ByTopic yields each topic id with its partition indexes, in order.
func (s Set) ByTopic() iter.Seq2[[16]byte, []int32] {
	return func(yield func([16]byte, []int32) bool) {
		indexes := make([]int32, len(s))
		start := 0
		for i, p := range s {
			indexes[i] = p.Index
			if end := i + 1; end == len(s) || s[end].Topic != p.Topic {
				if !yield(p.Topic, indexes[start:end:end]) {
					return
				}
				start = end
			}
		}
	}
}
