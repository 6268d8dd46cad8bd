package console

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/console/monitor"
	"github.com/troupe-broker/troupe/internal/manage"
	"github.com/troupe-broker/troupe/internal/seek"
)

type groupPage struct {
	manage.Group
	Verdict monitor.Verdict
	Lag     int64
	Chart   chart
	Topics  []string
	Rows    []offsetRow
	Pager   pager
}

type offsetRow struct {
	seek.Place
	// Committed is negative if the group has no offset there.
	Committed, Lag int64
	Client         string
}

func (v *visit) describeGroup() (manage.Group, error) {
	g, err := manage.DescribeGroup(v.ctx, v.admin, v.Query("name"))
	if errors.Is(err, kerr.GroupIDNotFound) {
		return g, missing("There is no group %q.", g.Name)
	}
	return g, err
}

func (v *visit) group() (any, error) {
	g, err := v.describeGroup()
	if err != nil {
		return nil, err
	}
	p := groupPage{Group: g}
	p.Verdict = cmp.Or(v.monitor.Latest().Groups[p.Name].Verdict, monitor.Measuring)
	p.Chart = v.chart("Lag", records, plot{monitor.LagOf(p.Name), "records"})
	committed, err := v.admin.FetchOffsets(v.ctx, p.Name)
	v.tolerate(err)
	partitions := committed.Partitions()
	owners := make(map[seek.Place]string)
	for _, m := range p.Members {
		m.Assigned.Each(func(topic string, partition int32) {
			partitions.Add(topic, partition)
			owners[seek.Place{Topic: topic, Partition: partition}] = m.Client
		})
	}
	for _, t := range partitions.Sorted() {
		p.Topics = append(p.Topics, t.Topic)
	}
	ends, err := seek.Position{}.Locate(v.ctx, v.admin, partitions, false)
	v.tolerate(err)
	for _, end := range ends {
		row := offsetRow{Place: end, Committed: -1, Client: owners[seek.Place{Topic: end.Topic, Partition: end.Partition}]}
		if offset, ok := committed.Lookup(end.Topic, end.Partition); ok && offset.At >= 0 {
			row.Committed, row.Lag = offset.At, max(0, end.End-offset.At)
		}
		p.Rows, p.Lag = append(p.Rows, row), p.Lag+row.Lag
	}
	p.Rows, p.Pager = paged(v, p.Rows)
	return p, nil
}

// resetOffsets moves every partition of one topic, or none of them if one cannot be found.
func (v *visit) resetOffsets() (string, error) {
	position, err := parsePosition(v.Posted("to"))
	if err != nil {
		return "", err
	}
	g, err := v.describeGroup()
	if err != nil {
		return "", err
	} else if len(g.Members) > 0 {
		return "", invalid("The group has members, which would overwrite the new offsets. Stop them first.")
	}
	topics, err := v.admin.ListTopicsWithInternal(v.ctx, v.Posted("topic"))
	if err = cmp.Or(err, topics.Error()); err != nil {
		return "", err
	}
	places, err := position.Locate(v.ctx, v.admin, topics.TopicsSet(), false)
	if err != nil {
		return "", err
	}
	var offsets kadm.Offsets
	for _, place := range places {
		offsets.AddOffset(place.Topic, place.Partition, place.At, -1)
	}
	return v.With("done", "reset"), v.admin.CommitAllOffsets(v.ctx, g.Name, offsets)
}

func (v *visit) deleteGroup() (string, error) {
	_, err := v.admin.DeleteGroup(v.ctx, v.Query("name"))
	return "/groups?done=deleted", err
}
