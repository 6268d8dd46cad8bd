package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const positionHelp = "start, end, an offset, -N for N before the end, a time such as 2026-01-31T09:00:00Z, or an age such as 15m"

// position is a flag that names a place in each partition.
type position struct {
	text string // Empty if the flag was not given.
	kind positionKind
	n    int64
}

type positionKind int

const (
	fromEnd positionKind = iota // n is zero or less.
	atStart
	atOffset
	atTime // n is in Unix milliseconds.
)

func (p *position) String() string { return p.text }
func (p *position) Type() string   { return "position" }

func (p *position) Set(text string) error {
	*p = position{text: text}
	switch text {
	case "start", "beginning", "earliest":
		p.kind = atStart
		return nil
	case "end", "latest":
		return nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		if p.n = n; !strings.HasPrefix(text, "-") {
			p.kind = atOffset
		}
		return nil
	}
	at, err := parseTime(text)
	p.kind, p.n = atTime, max(0, at.UnixMilli())
	return err
}

// parseTime takes a time without a zone to be local.
func parseTime(text string) (time.Time, error) {
	if age, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-age.Abs()), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errors.New("give " + positionHelp)
}

// forConsumer is the position in the form that a consumer resolves by itself.
func (p *position) forConsumer() kgo.Offset {
	switch p.kind {
	case atStart:
		return kgo.NewOffset().AtStart()
	case atOffset:
		return kgo.NewOffset().At(p.n)
	case atTime:
		return kgo.NewOffset().AfterMilli(p.n)
	}
	return kgo.NewOffset().AtEnd().Relative(p.n)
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

// locate finds a position in each partition, in order. With committed, the end
// is where the first open transaction begins.
func (s *session) locate(p position, partitions kadm.TopicsSet, committed bool) (places []place, err error) {
	topics, listEnds := partitions.Topics(), s.admin.ListEndOffsets
	if committed {
		listEnds = s.admin.ListCommittedOffsets
	}
	starts, startErr := s.admin.ListStartOffsets(s.ctx, topics...)
	ends, err := listEnds(s.ctx, topics...)
	found := starts
	if p.kind == atTime && err == nil {
		found, err = s.admin.ListOffsetsAfterMilli(s.ctx, p.n, topics...)
	}
	if err := cmp.Or(startErr, err); err != nil {
		return nil, err
	}
	for _, tp := range sorted(partitions) {
		start, startErr := listedOffset(starts, tp)
		end, endErr := listedOffset(ends, tp)
		at, err := listedOffset(found, tp)
		if err := cmp.Or(startErr, endErr, err); err != nil {
			return nil, err
		}
		switch p.kind {
		case atOffset:
			at = p.n
		case fromEnd:
			at = end + p.n
		}
		places = append(places, place{tp, start, min(max(at, start), end), end})
	}
	return places, nil
}

func listedOffset(offsets kadm.ListedOffsets, tp topicPartition) (int64, error) {
	listed, ok := offsets.Lookup(tp.topic, tp.partition)
	if !ok {
		return -1, fmt.Errorf("partition %s has no leader", tp)
	} else if listed.Err != nil {
		return -1, fmt.Errorf("partition %s: %w", tp, listed.Err)
	}
	return listed.Offset, nil
}
