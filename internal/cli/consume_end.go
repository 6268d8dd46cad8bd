package cli

import (
	"context"
	"fmt"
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
		if p.at = max(p.at, committed[tp]); p.at < p.end {
			if p.at, err = l.nextVisible(p); err != nil {
				return fmt.Errorf("partition %s: %w", tp, err)
			}
		}
		l.advance(p, p.at)
	}
	return nil
}

// nextVisible fetches once, and returns the first offset that a consumer might be given.
func (l *finishLine) nextVisible(p place) (int64, error) {
	s := l.session
	ctx, cancel := context.WithTimeout(s.ctx, s.timeout)
	defer cancel()
	topics, err := s.admin.ListTopicsWithInternal(ctx, p.topic)
	if err != nil {
		return 0, err
	}
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.partition, p.at, 1<<20
	request, topic := kmsg.NewPtrFetchRequest(), topics[p.topic]
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	options := kgo.ProcessFetchPartitionOpts{Topic: p.topic, Partition: p.partition, Offset: p.at}
	if l.flags.committed() {
		request.IsolationLevel, options.IsolationLevel = 1, kgo.ReadCommitted()
	}
	response, err := request.RequestWith(ctx, s.client.Broker(int(topic.Partitions[p.partition].Leader)))
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return p.at, err
	}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if len(fetched.Records) > 0 {
		next = fetched.Records[0].Offset
	}
	return next, fetched.Err
}
