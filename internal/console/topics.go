package console

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/internal/manage"
)

type topicsPage struct {
	Rows  []topicRow
	Pager pager
}

// topicRow sums up a topic. Records counts offsets, and Bytes one copy.
type topicRow struct {
	Name                                           string
	Internal                                       bool
	Partitions, Replicas, UnderReplicated, Offline int
	Records, Bytes                                 int64
}

func (v *visit) topics() (any, error) {
	logs := make(chan map[int32]*actors.Report, 1)
	go func(v visit) { logs <- v.reports(actors.Question{Logs: true}) }(*v)
	details, err := v.admin.ListTopicsWithInternal(v.ctx)
	if err != nil {
		return nil, err
	}
	wanted := v.wanted()
	listed := slices.DeleteFunc(details.Sorted(), func(t kadm.TopicDetail) bool { return !wanted(t.Topic) })
	internal := func(t kadm.TopicDetail) int { return map[bool]int{true: 1}[t.IsInternal] }
	slices.SortStableFunc(listed, func(a, b kadm.TopicDetail) int { return internal(a) - internal(b) })

	var p topicsPage
	listed, p.Pager = paged(v, listed)
	reports := <-logs
	for _, t := range listed {
		p.Rows = append(p.Rows, summarize(t, reports))
	}
	return p, nil
}

func summarize(t kadm.TopicDetail, reports map[int32]*actors.Report) topicRow {
	row := topicRow{Name: t.Topic, Internal: t.IsInternal, Partitions: len(t.Partitions), Replicas: t.Partitions.NumReplicas()}
	for _, p := range t.Partitions {
		if p.Leader < 0 {
			row.Offline++
		} else if len(p.ISR) < len(p.Replicas) {
			row.UnderReplicated++
		}
	}
	for _, report := range reports {
		for _, log := range report.Logs[t.Topic] {
			if log.Leading {
				row.Records, row.Bytes = row.Records+log.HighWatermark-log.Start, row.Bytes+log.Bytes
			}
		}
	}
	return row
}

func (v *visit) createTopic() (string, error) {
	name := strings.TrimSpace(v.Posted("name"))
	partitions, partitionsErr := v.number("partitions", math.MaxInt32)
	replicas, replicasErr := v.number("replicas", math.MaxInt16)
	pairs, err := readPairs(v.Posted("settings"))
	if err := cmp.Or(partitionsErr, replicasErr, err); err != nil {
		return "", err
	}
	settings := make(map[string]*string)
	for _, p := range pairs {
		settings[p.Key] = &p.Value
	}
	created, err := v.admin.CreateTopic(v.ctx, int32(partitions), int16(replicas), settings, name)
	return topicPath(name) + "?done=created", manage.Refused(err, created.ErrMessage)
}

type pair struct{ Key, Value string }

// readPairs reads a box that has a KEY=VALUE on each line.
func readPairs(text string) (pairs []pair, err error) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		key, value, ok := strings.Cut(line, "=")
		if !ok {
			return nil, invalid("%q is not KEY=VALUE.", line)
		}
		pairs = append(pairs, pair{strings.TrimSpace(key), strings.TrimSpace(value)})
	}
	return pairs, nil
}
