package cli

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/troupe-broker/troupe/internal/seek"
)

// position is a flag that names a place in each partition.
type position struct {
	text string // Empty if the flag was not given.
	seek.Position
}

func (p *position) String() string { return p.text }
func (p *position) Type() string   { return "position" }

func (p *position) Set(text string) (err error) {
	p.text = text
	p.Position, err = seek.Parse(text, time.Local)
	return err
}

// topicPartition names a partition.
type topicPartition struct {
	topic     string
	partition int32
}

func (tp topicPartition) String() string { return fmt.Sprintf("%s/%d", tp.topic, tp.partition) }

func sorted(set kadm.TopicsSet) (partitions []topicPartition) {
	for _, topic := range set.Sorted() {
		for _, partition := range topic.Partitions {
			partitions = append(partitions, topicPartition{topic.Topic, partition})
		}
	}
	return partitions
}

func setOf(partitions []topicPartition) (set kadm.TopicsSet) {
	for _, tp := range partitions {
		set.Add(tp.topic, tp.partition)
	}
	return set
}

// place is where a position falls in one partition: from start to end, inclusive.
type place struct {
	topicPartition
	start, at, end int64
}

// locate finds a position in every partition, or fails.
func (s *session) locate(p position, partitions kadm.TopicsSet, committed bool) (places []place, err error) {
	found, err := p.Locate(s.ctx, s.admin, partitions, committed)
	if err != nil {
		return nil, err
	}
	for _, f := range found {
		places = append(places, place{topicPartition{f.Topic, f.Partition}, f.Start, f.At, f.End})
	}
	return places, nil
}
