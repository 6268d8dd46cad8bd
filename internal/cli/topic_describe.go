package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/manage"
)

type topicDescription struct {
	Topic      string           `json:"topic"`
	ID         string           `json:"id"`
	Settings   list[settingRow] `json:"settings"`
	Partitions []partitionRow   `json:"partitions"`
}

type settingRow struct {
	Setting string  `json:"setting"`
	Value   *string `json:"value"`
	Source  string  `json:"source"`
}

type partitionRow struct {
	Partition     int32        `json:"partition"`
	Leader        *int32       `json:"leader"`
	Replicas      []int32      `json:"replicas"`
	ISR           list[int32]  `json:"isr"`
	OutOfSync     list[int32]  `json:"out_of_sync"`
	LogStart      *int64       `json:"log_start"`
	HighWatermark *int64       `json:"high_watermark"`
	LogEnds       []replicaEnd `json:"log_ends"`
}

// replicaEnd has no offset if the replica did not answer.
type replicaEnd struct {
	Node   int32  `json:"node"`
	Offset *int64 `json:"offset"`
}

func (e replicaEnd) String() string {
	if e.Offset == nil {
		return fmt.Sprintf("%d:?", e.Node)
	}
	return fmt.Sprintf("%d:%d", e.Node, *e.Offset)
}

func topicDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe TOPIC",
		Short:   "Show a topic's settings, and the state of each replica",
		Example: "  troupe topic describe orders --all-settings",
		Args:    cobra.ExactArgs(1),
	}
	all := cmd.Flags().Bool("all-settings", false, "include the settings that the topic inherits")
	return adminCommand(cmd, func(s *session, args []string) error {
		topics, err := s.topics(args[0])
		if err != nil {
			return err
		}
		topic := topics[args[0]]
		settings, err := s.topicSettings(topic.Topic, *all)
		if exitCode(err) == exitDenied {
			s.note("You may not read this topic's settings.")
		} else if err != nil {
			return err
		}
		return s.show(topicDescription{topic.Topic, base64.RawURLEncoding.EncodeToString(topic.ID[:]), settings, s.partitionRows(topic)})
	})
}

func (s *session) topicSettings(topic string, all bool) (rows []settingRow, err error) {
	described, err := s.admin.DescribeTopicConfigs(s.ctx, topic)
	for _, resource := range described {
		err = cmp.Or(err, manage.Refused(resource.Err, resource.ErrMessage))
		for _, c := range resource.Configs {
			switch {
			case c.Source == kmsg.ConfigSourceDynamicTopicConfig:
				rows = append(rows, settingRow{c.Key, c.Value, "topic"})
			case all && c.Source == kmsg.ConfigSourceDefaultConfig:
				rows = append(rows, settingRow{c.Key, c.Value, "default"})
			case all:
				rows = append(rows, settingRow{c.Key, c.Value, "broker"})
			}
		}
	}
	slices.SortFunc(rows, func(a, b settingRow) int { return cmp.Compare(a.Setting, b.Setting) })
	return rows, err
}

// partitionRows shows what it can of a topic that is in trouble, and soon.
func (s *session) partitionRows(topic kadm.TopicDetail) (rows []partitionRow) {
	const (
		earliest, latest     = -2, -1
		consumer, anyReplica = -1, -2
	)
	held, led := make(map[int32][]int32), make(map[int32][]int32)
	for _, p := range topic.Partitions {
		led[p.Leader] = append(led[p.Leader], p.Partition)
		for _, node := range p.Replicas {
			held[node] = append(held[node], p.Partition)
		}
	}
	var (
		starts, watermarks, ends map[replica]*int64
		asking                   sync.WaitGroup
	)
	asking.Go(func() { starts = s.replicaOffsets(topic.Topic, led, consumer, earliest) })
	asking.Go(func() { // In this order, so that no log seems to end before the watermark.
		watermarks = s.replicaOffsets(topic.Topic, led, consumer, latest)
		ends = s.replicaOffsets(topic.Topic, held, anyReplica, latest)
	})
	asking.Wait()
	for _, p := range topic.Partitions.Sorted() {
		leader := replica{p.Leader, p.Partition}
		row := partitionRow{p.Partition, known(p.Leader), p.Replicas, p.ISR, without(p.Replicas, p.ISR), starts[leader], watermarks[leader], nil}
		for _, node := range p.Replicas {
			row.LogEnds = append(row.LogEnds, replicaEnd{node, ends[replica{node, p.Partition}]})
		}
		rows = append(rows, row)
	}
	return rows
}

func without(nodes, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(nodes), func(node int32) bool { return slices.Contains(others, node) })
}

type replica struct{ node, partition int32 }

// replicaOffsets asks each node for an offset of the given partitions, and leaves
// out what is not answered.
func (s *session) replicaOffsets(topic string, byNode map[int32][]int32, asker int32, timestamp int64) map[replica]*int64 {
	ctx, cancel := context.WithTimeout(s.ctx, reachTimeout)
	defer cancel()
	var (
		mu      sync.Mutex
		asking  sync.WaitGroup
		offsets = make(map[replica]*int64)
	)
	for node, partitions := range byNode {
		request := kmsg.NewPtrListOffsetsRequest()
		request.ReplicaID, request.Topics = asker, []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
		for _, partition := range partitions {
			request.Topics[0].Partitions = append(request.Topics[0].Partitions,
				kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp})
		}
		asking.Go(func() {
			response, err := request.RequestWith(ctx, s.client.Broker(int(node)))
			if err != nil || len(response.Topics) == 0 {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			for _, p := range response.Topics[0].Partitions {
				if p.ErrorCode == 0 {
					offsets[replica{node, p.Partition}] = known(p.Offset)
				}
			}
		})
	}
	asking.Wait()
	return offsets
}
