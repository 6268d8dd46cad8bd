package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/collector"
	"github.com/troupe-broker/troupe/internal/seek"
)

func topicCommand() *cobra.Command {
	return parent("topic", "Create, inspect and change topics",
		topicListCommand(), topicCreateCommand(), topicDescribeCommand(), topicSegmentsCommand(), topicAlterCommand(),
		topicAddPartitionsCommand(), topicTrimCommand(), topicDeleteCommand())
}

type topicRow struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
}

func topicListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List topics",
		Example: "  troupe topic list --internal",
		Args:    cobra.NoArgs,
	}
	internal := cmd.Flags().Bool("internal", false, "include the cluster's own topics")
	return adminCommand(cmd, func(s *session, _ []string) error {
		topics, err := s.topics()
		if err != nil {
			return err
		}
		var rows []topicRow
		for _, t := range topics.Sorted() {
			if *internal || !t.IsInternal && t.Topic != collector.PositionsTopic {
				rows = append(rows, topicRow{t.Topic, len(t.Partitions), t.Partitions.NumReplicas()})
			}
		}
		return s.show(rows)
	})
}

func topicCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a topic",
		Example: `  troupe topic create orders -p 6 -r 3
  troupe topic create prices -c cleanup.policy=compact -c segment.ms=3600000`,
		Args: cobra.ExactArgs(1),
	}
	partitions := cmd.Flags().Int32P("partitions", "p", -1, "how many partitions; -1 lets the cluster choose")
	replicas := cmd.Flags().Int16P("replicas", "r", -1, "how many copies of each; -1 lets the cluster choose")
	pairs := cmd.Flags().StringArrayP("topic-config", "c", nil, "set `KEY=VALUE`; may be repeated")
	mayExist := cmd.Flags().Bool("if-not-exists", false, "succeed if the topic exists, and leave it as it is")
	return adminCommand(cmd, func(s *session, args []string) error {
		name := args[0]
		settings, err := parseSettings(*pairs)
		if err != nil {
			return err
		}
		created, err := s.admin.CreateTopic(s.ctx, *partitions, *replicas, settings, name)
		if errors.Is(err, kerr.TopicAlreadyExists) && *mayExist {
			topics, err := s.topics(name)
			if err != nil {
				return err
			}
			existing := topics[name].Partitions
			return s.report(topicRow{name, len(existing), existing.NumReplicas()}, "Topic %s already exists.", name)
		} else if err != nil {
			return fmt.Errorf("cannot create topic %q: %w", name, refused(err, created.ErrMessage))
		}
		s.awaitPartitions(name, int(created.NumPartitions))
		return s.report(topicRow{name, int(created.NumPartitions), int(created.ReplicationFactor)},
			"Created topic %s with %s and %s.", name, count(created.NumPartitions, "partition"), count(created.ReplicationFactor, "replica"))
	})
}

func parseSettings(pairs []string) (map[string]*string, error) {
	values := make(map[string]string)
	if err := addPairs(values, pairs); err != nil {
		return nil, exitError{err, exitUsage}
	}
	settings := make(map[string]*string)
	for key, value := range values {
		settings[key] = &value
	}
	return settings, nil
}

// awaitPartitions gives every broker a moment to learn how many partitions a
// topic now has, so that the next command of a script finds them.
func (s *session) awaitPartitions(topic string, want int) {
	ctx, cancel := context.WithTimeout(s.ctx, reachTimeout)
	defer cancel()
	brokers, _ := s.admin.ListBrokers(ctx) // The change is made, whatever fails here.
	for _, broker := range brokers {
		_ = await(ctx, func() (bool, error) {
			request := kmsg.NewPtrMetadataRequest()
			request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
			response, err := request.RequestWith(ctx, s.client.Broker(int(broker.NodeID)))
			return err == nil && len(response.Topics) == 1 && len(response.Topics[0].Partitions) == want, err
		})
	}
}

type alteredTopic struct {
	Topic string             `json:"topic"`
	Set   map[string]*string `json:"set"`
	Unset list[string]       `json:"unset"`
}

func topicAlterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "alter TOPIC",
		Short:   "Change a topic's settings",
		Example: "  troupe topic alter orders -c retention.ms=86400000 --unset retention.bytes",
		Args:    cobra.ExactArgs(1),
	}
	pairs := cmd.Flags().StringArrayP("topic-config", "c", nil, "set `KEY=VALUE`; may be repeated")
	unset := cmd.Flags().StringArray("unset", nil, "return `KEY` to its default; may be repeated")
	cmd.MarkFlagsOneRequired("topic-config", "unset")
	return adminCommand(cmd, func(s *session, args []string) error {
		name := args[0]
		settings, err := parseSettings(*pairs)
		if err != nil {
			return err
		}
		if _, err := s.topics(name); err != nil {
			return err
		}
		var changes []kadm.AlterConfig
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: settings[key]})
		}
		for _, key := range *unset {
			changes = append(changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key})
		}
		if err := alteration(s.admin.AlterTopicConfigs(s.ctx, changes, name)); err != nil {
			return fmt.Errorf("cannot alter topic %q: %w", name, err)
		}
		return s.report(alteredTopic{name, settings, *unset}, "Changed %s of topic %s.", count(len(changes), "setting"), name)
	})
}

// alteration is the first failure of a change to settings.
func alteration(responses kadm.AlterConfigsResponses, err error) error {
	for _, response := range responses {
		if response.Err != nil {
			return refused(response.Err, response.ErrMessage)
		}
	}
	return err
}

func topicAddPartitionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add-partitions TOPIC",
		Short:   "Add partitions to a topic",
		Long:    "Add partitions to a topic. Records already written stay where they are, so a key may change its partition.",
		Example: "  troupe topic add-partitions orders -n 2",
		Args:    cobra.ExactArgs(1),
	}
	more := cmd.Flags().Uint16P("count", "n", 1, "how many to add")
	return adminCommand(cmd, func(s *session, args []string) error {
		name := args[0]
		topics, err := s.topics(name)
		if err != nil {
			return err
		}
		existing := topics[name].Partitions
		total := len(existing) + int(*more)
		responses, err := s.admin.UpdatePartitions(s.ctx, total, name)
		if err = errors.Join(err, refused(responses[name].Err, responses[name].ErrMessage)); err != nil {
			return fmt.Errorf("cannot add partitions to topic %q: %w", name, err)
		}
		s.awaitPartitions(name, total)
		return s.report(topicRow{name, total, existing.NumReplicas()}, "Topic %s now has %d partitions.", name, total)
	})
}

type trimRow struct {
	Partition int32 `json:"partition"`
	OldStart  int64 `json:"old_start"`
	NewStart  int64 `json:"new_start"`
}

func topicTrimCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trim TOPIC",
		Short: "Delete a topic's oldest records",
		Example: `  troupe topic trim orders --before 72h
  troupe topic trim orders --before 1000 -p 0 --yes`,
		Args: cobra.ExactArgs(1),
	}
	var before position
	cmd.Flags().Var(&before, "before", "delete the records before: "+seek.Help)
	chosen := cmd.Flags().Int32SliceP("partition", "p", nil, "trim only these `partitions`")
	cmd.MarkFlagsOneRequired("before")
	return destructiveCommand(cmd, func(s *session, args []string) error {
		partitions, err := s.partitions(*chosen, args[0])
		if err != nil {
			return err
		}
		return s.trim(partitions, before)
	})
}

func (s *session) trim(partitions kadm.TopicsSet, before position) error {
	places, err := s.locate(before, partitions, false)
	if err != nil {
		return err
	}
	var (
		rows   []trimRow
		starts kadm.Offsets
		doomed int64
	)
	for _, p := range places {
		if before.Kind == seek.AtOffset && before.N > p.end { // A slip of the finger must not empty a partition.
			return fmt.Errorf("partition %s ends at %d, before offset %d; --before end deletes all its records", p.topicPartition, p.end, before.N)
		}
		rows, doomed = append(rows, trimRow{p.partition, p.start, p.at}), doomed+p.at-p.start
		starts.AddOffset(p.topic, p.partition, p.at, -1)
	}
	if doomed > 0 {
		if err := s.confirm("Delete %s from topic %s?", count(doomed, "record"), places[0].topic); err != nil {
			return err
		}
		responses, err := s.admin.DeleteRecords(s.ctx, starts)
		if err = errors.Join(err, responses.Error()); err != nil {
			return fmt.Errorf("cannot trim topic %q: %w", places[0].topic, err)
		}
	}
	return s.show(rows)
}

type deletedNames struct {
	Deleted []string `json:"deleted"`
}

func topicDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete TOPIC...",
		Aliases: []string{"rm"},
		Short:   "Delete topics and all their records",
		Example: "  troupe topic delete orders refunds",
		Args:    cobra.MinimumNArgs(1),
	}
	return destructiveCommand(cmd, func(s *session, args []string) error {
		topics, err := s.topics(args...)
		if err != nil {
			return err
		}
		names := topics.Names()
		if err := s.confirm("Delete %s with all records?", enumerate("topic", names)); err != nil {
			return err
		}
		responses, err := s.admin.DeleteTopics(s.ctx, names...)
		for _, r := range responses.Sorted() {
			if r.Err != nil {
				err = errors.Join(err, fmt.Errorf("cannot delete topic %q: %w", r.Topic, refused(r.Err, r.ErrMessage)))
			} else {
				s.awaitPartitions(r.Topic, 0)
			}
		}
		if err != nil {
			return err
		}
		return s.report(deletedNames{names}, "Deleted %s.", enumerate("topic", names))
	})
}
