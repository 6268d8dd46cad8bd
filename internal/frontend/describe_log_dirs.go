package frontend

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/internal/private"
)

func (c *call) describeLogDirs(request *kmsg.DescribeLogDirsRequest) kmsg.Response {
	byTopic := make(map[string][]*actors.Replica)
	if request.Topics == nil {
		for _, r := range c.node.Replicas() {
			byTopic[r.Topic] = append(byTopic[r.Topic], r)
		}
	}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			if r, err := c.replica(c.node.Image(), topicRef{name: topic.Topic}, partition); err == nil {
				byTopic[r.Topic] = append(byTopic[r.Topic], r)
			}
		}
	}

	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir = c.node.Store.Path()
	if total, free, err := c.node.Store.DiskSpace(); err == nil {
		dir.TotalBytes, dir.UsableBytes = total, free
	}
	for _, name := range slices.Sorted(maps.Keys(byTopic)) {
		topic, replicas := kmsg.DescribeLogDirsResponseDirTopic{Topic: name}, byTopic[name]
		slices.SortFunc(replicas, func(a, b *actors.Replica) int { return cmp.Compare(a.ID.Partition, b.ID.Partition) })
		for _, r := range slices.Compact(replicas) {
			partition := kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: r.ID.Partition, Size: r.Log.Size()}
			if private.Asked(&request.UnknownTags) {
				private.Answer(&partition.UnknownTags, describeSegments(r))
			}
			topic.Partitions = append(topic.Partitions, partition)
		}
		dir.Topics = append(dir.Topics, topic)
	}
	response := request.ResponseKind().(*kmsg.DescribeLogDirsResponse)
	response.Dirs = append(response.Dirs, dir)
	return response
}

func describeSegments(r *actors.Replica) (segments []private.Segment) {
	for _, s := range r.Log.Segments() {
		segments = append(segments, private.Segment{Base: s.Base, End: s.End, Bytes: s.Bytes, Volume: s.Volume, MaxTimestamp: s.MaxTimestamp})
	}
	return segments
}
