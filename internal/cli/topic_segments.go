package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/private"
)

type segmentRow struct {
	Partition int32      `json:"partition"`
	Node      int32      `json:"node"`
	Base      int64      `json:"base"`
	End       int64      `json:"end"`
	Size      byteCount  `json:"size"`
	Newest    *time.Time `json:"newest"`
	Volume    uint64     `json:"volume"`
}

func topicSegmentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "segments TOPIC",
		Short:   "List the segments in which each replica stores a topic",
		Example: "  troupe topic segments orders -p 0",
		Args:    cobra.ExactArgs(1),
	}
	chosen := cmd.Flags().Int32SliceP("partition", "p", nil, "list only these `partitions`")
	return adminCommand(cmd, func(s *session, args []string) error {
		partitions, err := s.partitions(*chosen, args[0])
		if err != nil {
			return err
		}
		nodes, err := s.liveNodes(s.ctx)
		if err != nil {
			return err
		}
		var rows []segmentRow
		for _, node := range nodes {
			more, err := s.segmentsOn(node, partitions.Sorted()[0])
			if err != nil {
				return err
			}
			rows = append(rows, more...)
		}
		slices.SortStableFunc(rows, func(a, b segmentRow) int { return cmp.Compare(a.Partition, b.Partition) })
		return s.show(rows)
	})
}

func (s *session) segmentsOn(node int32, topic kadm.TopicPartitions) (rows []segmentRow, err error) {
	request := kmsg.NewPtrDescribeLogDirsRequest()
	request.Topics = []kmsg.DescribeLogDirsRequestTopic{{Topic: topic.Topic, Partitions: topic.Partitions}}
	private.Ask(&request.UnknownTags)
	response, err := request.RequestWith(s.ctx, s.client.Broker(int(node)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("node %d: %w", node, err)
	}
	for _, dir := range response.Dirs {
		for _, t := range dir.Topics {
			for _, p := range t.Partitions {
				segments, ok := private.Read[[]private.Segment](&p.UnknownTags)
				if !ok {
					return nil, errors.New("this cluster does not list segments: only Troupe does, as Kafka has no API for it")
				}
				for _, g := range segments {
					rows = append(rows, segmentRow{p.Partition, node, g.Base, g.End, byteCount(g.Bytes), knownTime(g.MaxTimestamp), g.Volume})
				}
			}
		}
	}
	return rows, nil
}
