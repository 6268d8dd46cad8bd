package console

import (
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/storage"
)

type topicPage struct {
	Summary topicRow
	Rows    []partitionRow
	Pager   pager
}

type partitionRow struct {
	kadm.PartitionDetail
	// Log is the leader's, and nil if it did not answer.
	Log  *actors.LogStatus
	Bars []replicaBar
	// Mark is where the high watermark falls along each bar, from 0 to 100.
	Mark float64
}

// replicaBar draws one replica's log end against the high watermark.
type replicaBar struct {
	Node           int32
	Leader, InSync bool
	Log            *actors.LogStatus
	// Ahead is negative if the log ends before the high watermark.
	Ahead  int64
	Length float64
}

// describeTopic also settles that the visitor may know of the topic.
func (v *visit) describeTopic() (kadm.TopicDetail, error) {
	details, err := v.admin.ListTopicsWithInternal(v.ctx, v.Topic())
	t, found := details[v.Topic()]
	if err != nil {
		return t, err
	} else if !found || errors.Is(t.Err, kerr.UnknownTopicOrPartition) || errors.Is(t.Err, kerr.InvalidTopicException) {
		return t, missing("There is no topic %q.", v.Topic())
	}
	return t, t.Err
}

func (v *visit) topic() (any, error) {
	t, err := v.describeTopic()
	if err != nil {
		return nil, err
	}
	reports := v.reports(actors.Question{Logs: true, Topic: t.Topic})
	shown, pager := paged(v, t.Partitions.Sorted())
	return topicPage{summarize(t, reports), partitionRows(shown, reports), pager}, nil
}

func partitionRows(partitions []kadm.PartitionDetail, reports map[int32]*actors.Report) (rows []partitionRow) {
	type replica struct{ node, partition int32 }
	logs := make(map[replica]*actors.LogStatus)
	for node, report := range reports {
		for _, statuses := range report.Logs {
			for i := range statuses {
				logs[replica{node, statuses[i].Partition}] = &statuses[i]
			}
		}
	}
	for _, p := range partitions {
		row := partitionRow{PartitionDetail: p, Log: logs[replica{p.Leader, p.Partition}]}
		for _, node := range slices.Sorted(slices.Values(p.Replicas)) {
			row.Bars = append(row.Bars, replicaBar{Node: node, Leader: node == p.Leader, InSync: slices.Contains(p.ISR, node), Log: logs[replica{node, p.Partition}]})
		}
		row.scale()
		rows = append(rows, row)
	}
	return rows
}

// scale zooms in on the end of the log, where replicas differ. Drawn whole, a
// thousand records of lag in a billion would not show.
func (row *partitionRow) scale() {
	const mark, least = 75, 100
	row.Mark = mark
	var highWatermark int64
	for _, bar := range row.Bars {
		if bar.Log != nil {
			highWatermark = max(highWatermark, bar.Log.HighWatermark)
		}
	}
	var behind, ahead int64 = least, least
	for i := range row.Bars {
		if bar := &row.Bars[i]; bar.Log != nil {
			bar.Ahead = bar.Log.End - highWatermark
			behind, ahead = max(behind, -bar.Ahead), max(ahead, bar.Ahead)
		}
	}
	for i := range row.Bars {
		if bar := &row.Bars[i]; bar.Ahead < 0 {
			bar.Length = mark + 0.9*mark*float64(bar.Ahead)/float64(behind)
		} else if bar.Log != nil {
			bar.Length = mark + (100-mark)*float64(bar.Ahead)/float64(ahead)
		}
	}
}

type partitionPage struct {
	Rows []partitionRow // Just the one.
	// Segments are those of the replica on Node, newest first.
	Node     int32
	Segments []storage.Segment
}

func (v *visit) partition() (any, error) {
	t, err := v.describeTopic()
	if err != nil {
		return nil, err
	}
	p, err := findPartition(t, v.r.PathValue("partition"))
	if err != nil {
		return nil, err
	}
	reports := v.reports(actors.Question{Logs: true, Topic: t.Topic, SegmentsOf: &controller.PartitionID{Topic: controller.TopicID(t.ID), Partition: p.Partition}})
	page := partitionPage{Rows: partitionRows([]kadm.PartitionDetail{p}, reports), Node: p.Leader}
	if node, err := strconv.ParseInt(v.Query("node"), 10, 32); err == nil {
		page.Node = int32(node)
	}
	if report := reports[page.Node]; report != nil {
		page.Segments = report.Segments
		slices.Reverse(page.Segments)
	} else {
		v.Warning = "That replica's node did not answer."
	}
	return page, nil
}

func findPartition(t kadm.TopicDetail, text string) (kadm.PartitionDetail, error) {
	index, err := strconv.ParseInt(text, 10, 32)
	p, found := t.Partitions[int32(index)]
	if err != nil || !found {
		return p, missing("Topic %q has partitions 0 to %d, and none called %q.", t.Topic, len(t.Partitions)-1, text)
	}
	return p, nil
}
