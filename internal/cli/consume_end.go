package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// finishLine knows when a consumer has read up to where each partition ended
// when it began.
type finishLine struct {
	session *session
	flags   *consumeFlags
	// unfinished holds the next offset to read, and the end.
	unfinished map[topicPartition]place
}

func newFinishLine(s *session, f *consumeFlags, partitions kadm.TopicsSet) (*finishLine, error) {
	places, err := s.locate(f.from, partitions, f.committed())
	if err != nil {
		return nil, err
	}
	line := &finishLine{s, f, make(map[topicPartition]place)}
	committed, err := line.groupOffsets()
	for _, p := range places {
		if offset, ok := committed[p.topicPartition]; ok {
			p.at = max(offset, p.start)
		}
		line.advance(p, p.at)
	}
	return line, err
}

func (l *finishLine) crossed() bool { return len(l.unfinished) == 0 }

func (l *finishLine) advance(p place, next int64) {
	if p.at = max(p.at, next); p.at < p.end {
		l.unfinished[p.topicPartition] = p
	} else {
		delete(l.unfinished, p.topicPartition)
	}
}

// admit returns the records that come before the end.
func (l *finishLine) admit(tp topicPartition, records []*kgo.Record) []*kgo.Record {
	p, ok := l.unfinished[tp]
	if !ok || len(records) == 0 {
		return nil
	}
	l.advance(p, records[len(records)-1].Offset+1)
	return records[:sort.Search(len(records), func(i int) bool { return records[i].Offset >= p.end })]
}

func (l *finishLine) groupOffsets() (map[topicPartition]int64, error) {
	if l.flags.group == "" {
		return nil, nil
	}
	return l.session.committedOffsets(l.flags.group)
}

// catchUp accounts for offsets that will never arrive: those that other members
// of the group have read, and those that are aborted or compacted away.
func (l *finishLine) catchUp() error {
	committed, err := l.groupOffsets()
	if err != nil {
		return err
	}
	for tp, p := range l.unfinished {
		l.advance(p, committed[tp])
	}
	if l.crossed() {
		return nil
	}
	ctx, cancel := context.WithTimeout(l.session.ctx, l.session.timeout)
	defer cancel()
	unfinished := slices.Collect(maps.Keys(l.unfinished))
	topics, err := l.session.admin.ListTopicsWithInternal(ctx, setOf(unfinished).Topics()...)
	if err != nil {
		return err
	}
	const mostAtOnce = 5000 // The others have their turn next time.
	byLeader := make(map[int32][]topicPartition)
	for _, tp := range unfinished[:min(len(unfinished), mostAtOnce)] {
		leader := topics[tp.topic].Partitions[tp.partition].Leader
		byLeader[leader] = append(byLeader[leader], tp)
	}
	for leader, led := range byLeader {
		err = cmp.Or(err, l.skipInvisible(ctx, leader, setOf(led), topics))
	}
	return err
}

// skipInvisible fetches once, and advances each partition to the first offset
// that a consumer might be given.
func (l *finishLine) skipInvisible(ctx context.Context, leader int32, partitions kadm.TopicsSet, topics kadm.TopicDetails) error {
	request, names := kmsg.NewPtrFetchRequest(), make(map[kadm.TopicID]string)
	request.MaxBytes = 16 << 20
	for name, numbers := range partitions {
		topic := kmsg.FetchRequestTopic{Topic: name, TopicID: topics[name].ID}
		for number := range numbers {
			wanted := kmsg.NewFetchRequestTopicPartition()
			wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = number, l.unfinished[topicPartition{name, number}].at, 1<<20
			topic.Partitions = append(topic.Partitions, wanted)
		}
		request.Topics, names[topic.TopicID] = append(request.Topics, topic), name
	}
	isolation := kgo.ReadUncommitted()
	if l.flags.committed() {
		request.IsolationLevel, isolation = 1, kgo.ReadCommitted()
	}
	response, err := request.RequestWith(ctx, l.session.client.Broker(int(leader)))
	if err != nil {
		return fmt.Errorf("partition %s: %w", sorted(partitions)[0], err)
	}
	decompressor := kgo.DefaultDecompressor()
	for _, topic := range response.Topics {
		for _, reply := range topic.Partitions {
			p := l.unfinished[topicPartition{cmp.Or(topic.Topic, names[topic.TopicID]), reply.Partition}]
			options := kgo.ProcessFetchPartitionOpts{Topic: p.topic, Partition: p.partition, Offset: p.at, IsolationLevel: isolation}
			switch fetched, next := kgo.ProcessFetchPartition(options, &reply, decompressor, nil); {
			case fetched.Err != nil:
				err = fmt.Errorf("partition %s: %w", p.topicPartition, fetched.Err)
			case len(fetched.Records) > 0:
				l.advance(p, fetched.Records[0].Offset)
			default:
				l.advance(p, next)
			}
		}
	}
	return err
}
