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
	"github.com/troupe-broker/troupe/internal/manage"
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
			return fmt.Errorf("cannot create topic %q: %w", name, manage.Refused(err, created.ErrMessage))
		}
		s.awaitPartitions(int(created.NumPartitions), name)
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

// awaitPartitions gives every broker a moment to learn how many partitions the
// topics now have, so that the next command of a script finds them.
func (s *session) awaitPartitions(want int, topics ...string) {
	ctx, cancel := context.WithTimeout(s.ctx, reachTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	differs := func(t kmsg.MetadataResponseTopic) bool { return len(t.Partitions) != want }
	nodes, _ := s.liveNodes(ctx) // The change is made, whatever fails here.
	for _, node := range nodes {
		_ = await(ctx, func() (bool, error) {
			response, err := request.RequestWith(ctx, s.client.Broker(int(node)))
			return err == nil && !slices.ContainsFunc(response.Topics, differs), err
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
		if err := manage.Alteration(s.admin.AlterTopicConfigs(s.ctx, changes, name)); err != nil {
			return fmt.Errorf("cannot alter topic %q: %w", name, err)
		}
		return s.report(alteredTopic{name, settings, *unset}, "Changed %s of topic %s.", count(len(changes), "setting"), name)
	})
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
		if err = errors.Join(err, manage.Refused(responses[name].Err, responses[name].ErrMessage)); err != nil {
			return fmt.Errorf("cannot add partitions to topic %q: %w", name, err)
		}
		s.awaitPartitions(total, name)
		return s.report(topicRow{name, total, existing.NumReplicas()}, "Topic %s now has %d partitions.", name, total)
	})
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
				err = errors.Join(err, fmt.Errorf("cannot delete topic %q: %w", r.Topic, manage.Refused(r.Err, r.ErrMessage)))
			}
		}
		if err != nil {
			return err
		}
		s.awaitPartitions(0, names...)
		return s.report(deletedNames{names}, "Deleted %s.", enumerate("topic", names))
	})
}
