// Package seek finds a place in each of some partitions, from the way that people
// name one. The command line and the console share it.
package seek

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Help lists the ways to name a Position.
const Help = "start, end, an offset, -N for N before the end, a time such as 2026-01-31T09:00:00Z, or an age such as 15m"

// Position names a place in any partition. The zero value is the end.
type Position struct {
	Kind Kind
	N    int64
}

// Kind says what a Position's N means.
type Kind int

// The kinds of Position.
const (
	FromEnd Kind = iota // N is zero or less.
	AtStart
	AtOffset
	AtTime // N is in Unix milliseconds.
)

// Parse takes a time that names no zone to be in the given one.
func Parse(text string, zone *time.Location) (Position, error) {
	switch text {
	case "start", "beginning", "earliest":
		return Position{Kind: AtStart}, nil
	case "end", "latest":
		return Position{}, nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && strings.HasPrefix(text, "-") {
		return Position{FromEnd, n}, nil
	} else if err == nil {
		return Position{AtOffset, n}, nil
	}
	at, err := parseTime(text, zone)
	return Position{AtTime, max(0, at.UnixMilli())}, err
}

func parseTime(text string, zone *time.Location) (time.Time, error) {
	if age, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-age.Abs()), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errors.New("give " + Help)
}

// ForConsumer is the position in the form that a consumer resolves by itself.
func (p Position) ForConsumer() kgo.Offset {
	switch p.Kind {
	case AtStart:
		return kgo.NewOffset().AtStart()
	case AtOffset:
		return kgo.NewOffset().At(p.N)
	case AtTime:
		return kgo.NewOffset().AfterMilli(p.N)
	}
	return kgo.NewOffset().AtEnd().Relative(p.N)
}

// Place is where a Position falls in one partition: from Start to End, inclusive.
type Place struct {
	Topic          string
	Partition      int32
	Start, At, End int64
}

// Locate finds the position in each partition, in order. With committed, the end
// is where the first open transaction begins. Beside an error it returns the
// places that it did find.
func (p Position) Locate(ctx context.Context, admin *kadm.Client, partitions kadm.TopicsSet, committed bool) (places []Place, failure error) {
	topics, listEnds := partitions.Topics(), admin.ListEndOffsets
	if len(topics) == 0 {
		return nil, nil // To the calls below, no topics means all.
	} else if committed {
		listEnds = admin.ListCommittedOffsets
	}
	starts, startErr := admin.ListStartOffsets(ctx, topics...)
	ends, err := listEnds(ctx, topics...)
	found, failure := starts, cmp.Or(startErr, err)
	if p.Kind == AtTime {
		found, err = admin.ListOffsetsAfterMilli(ctx, p.N, topics...)
		failure = cmp.Or(failure, err)
	}
	for _, topic := range partitions.Sorted() {
		for _, partition := range topic.Partitions {
			start, startErr := Listed(starts, topic.Topic, partition)
			end, endErr := Listed(ends, topic.Topic, partition)
			at, err := Listed(found, topic.Topic, partition)
			if err := cmp.Or(startErr, endErr, err); err != nil {
				failure = cmp.Or(failure, err)
				continue
			}
			switch p.Kind {
			case AtOffset:
				at = p.N
			case FromEnd:
				at = end + p.N
			}
			places = append(places, Place{topic.Topic, partition, start, min(max(at, start), end), end})
		}
	}
	return places, failure
}

// Listed is one partition's offset, or why there is none.
func Listed(offsets kadm.ListedOffsets, topic string, partition int32) (int64, error) {
	listed, ok := offsets.Lookup(topic, partition)
	if !ok {
		return -1, fmt.Errorf("partition %s/%d has no leader", topic, partition)
	} else if listed.Err != nil {
		return -1, fmt.Errorf("partition %s/%d: %w", topic, partition, listed.Err)
	}
	return listed.Offset, nil
}
