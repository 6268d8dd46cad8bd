package client

import "github.com/twmb/franz-go/pkg/kgo"

// A Partitioner picks a partition, from 0 to partitions-1, for an encoded record
// that names none. Any other result fails that record.
type Partitioner func(record *kgo.Record, partitions int) int

// partitioning implements kgo.Partitioner. A nil custom means Java's rule.
type partitioning struct{ custom Partitioner }

func (p partitioning) ForTopic(topic string) kgo.TopicPartitioner {
	const stickyBytes = 64 << 10
	java := kgo.UniformBytesPartitioner(stickyBytes, true, true, nil).ForTopic(topic)
	return topicPartitioning{java.(kgo.TopicBackupPartitioner), p.custom}
}

type topicPartitioning struct {
	kgo.TopicBackupPartitioner
	custom Partitioner
}

// RequiresConsistency has partitions counted whether or not they are up.
func (p topicPartitioning) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != anyPartition || p.custom != nil || r.Key != nil
}

func (p topicPartitioning) PartitionByBackup(r *kgo.Record, partitions int, backlog kgo.TopicBackupIter) int {
	switch {
	case r.Partition != anyPartition:
		return int(r.Partition)
	case p.custom != nil:
		return p.custom(r, partitions)
	default:
		return p.TopicBackupPartitioner.PartitionByBackup(r, partitions, backlog)
	}
}
