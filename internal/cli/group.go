package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/seek"
)

func groupCommand() *cobra.Command {
	return parent("group", "Inspect consumer groups and move their offsets",
		groupListCommand(), groupDescribeCommand(), groupResetCommand(), groupDeleteCommand())
}

type groupRow struct {
	Group       string `json:"group"`
	Type        string `json:"type"`
	State       string `json:"state"`
	Coordinator int32  `json:"coordinator"`
}

func groupListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List groups", Example: "  troupe group list --json", Args: cobra.NoArgs}
	return adminCommand(cmd, func(s *session, _ []string) error {
		groups, err := s.admin.ListGroups(s.ctx)
		if err != nil {
			return err
		}
		var rows []groupRow
		for _, g := range groups.Sorted() {
			rows = append(rows, groupRow{g.Group, g.GroupType, g.State, g.Coordinator})
		}
		return s.show(rows)
	})
}

type groupDescription struct {
	Group       string          `json:"group"`
	Type        string          `json:"type"`
	State       string          `json:"state"`
	Assignor    string          `json:"assignor"`
	Coordinator int32           `json:"coordinator"`
	TotalLag    int64           `json:"total_lag"`
	Members     list[memberRow] `json:"members"`
	Partitions  list[lagRow]    `json:"partitions"`
}

type memberRow struct {
	Member     string  `json:"member"`
	Instance   *string `json:"instance"`
	Client     string  `json:"client"`
	Host       string  `json:"host"`
	Partitions int     `json:"partitions"`
}

type lagRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed *int64 `json:"committed"`
	End       *int64 `json:"end"`
	Lag       *int64 `json:"lag"`
	Member    string `json:"member"`
}

// group is a group of either protocol.
type group struct {
	groupDescription
	owners map[topicPartition]string
}

func (g *group) addMember(member memberRow, assigned kadm.TopicsSet) {
	assigned.Each(func(topic string, partition int32) {
		g.owners[topicPartition{topic, partition}] = member.Member
		member.Partitions++
	})
	g.Members = append(g.Members, member)
}

// group describes a group that must exist, without its offsets.
func (s *session) group(name string) (*group, error) {
	classics, err := s.admin.DescribeGroups(s.ctx, name)
	classic := classics[name]
	if err = cmp.Or(err, classic.Err); errors.Is(err, kerr.GroupIDNotFound) || err == nil && classic.State == "Dead" {
		return s.consumerGroup(name)
	} else if err != nil {
		return nil, fmt.Errorf("group %q: %w", name, err)
	}
	g := &group{groupDescription{Group: name, Type: "classic", State: classic.State, Assignor: classic.Protocol, Coordinator: classic.Coordinator.NodeID}, map[topicPartition]string{}}
	for _, m := range classic.Members {
		var assigned kadm.TopicsSet
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, topic := range assignment.Topics {
				assigned.Add(topic.Topic, topic.Partitions...)
			}
		}
		g.addMember(memberRow{Member: m.MemberID, Instance: m.InstanceID, Client: m.ClientID, Host: m.ClientHost}, assigned)
	}
	return g, nil
}

func (s *session) consumerGroup(name string) (*group, error) {
	groups, err := s.admin.DescribeConsumerGroups(s.ctx, name)
	found := groups[name]
	if err = cmp.Or(err, found.Err); err != nil {
		// An older broker lacks that API, and so has no such group either.
		if names, listErr := s.groupNames(); listErr == nil && !slices.Contains(names, name) {
			return nil, notFound("group", name, s.groupNames)
		}
		return nil, fmt.Errorf("group %q: %w", name, err)
	}
	g := &group{groupDescription{Group: name, Type: "consumer", State: found.State, Assignor: found.AssignorName, Coordinator: found.Coordinator.NodeID}, map[topicPartition]string{}}
	for _, m := range found.Members {
		g.addMember(memberRow{Member: m.MemberID, Instance: m.InstanceID, Client: m.ClientID, Host: m.ClientHost}, m.Assignment)
	}
	return g, nil
}

func groupDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe GROUP",
		Short:   "Show a group's members, offsets and lag",
		Example: "  troupe group describe billing --json | jq .total_lag",
		Args:    cobra.ExactArgs(1),
	}
	return adminCommand(cmd, func(s *session, args []string) error {
		g, err := s.group(args[0])
		if err != nil {
			return err
		}
		if err := s.addLag(g); err != nil {
			return err
		}
		return s.show(g.groupDescription)
	})
}

// addLag counts from the log's start where nothing is committed, or the commit
// has been trimmed away.
func (s *session) addLag(g *group) error {
	committed, err := s.committedOffsets(g.Group)
	if err != nil {
		return err
	}
	partitions := setOf(slices.AppendSeq(slices.Collect(maps.Keys(committed)), maps.Keys(g.owners)))
	if len(partitions) == 0 {
		return nil
	}
	starts, _ := s.admin.ListStartOffsets(s.ctx, partitions.Topics()...) // Each partition reports for itself.
	ends, _ := s.admin.ListEndOffsets(s.ctx, partitions.Topics()...)
	for _, tp := range sorted(partitions) {
		row := lagRow{Topic: tp.topic, Partition: tp.partition, Member: g.owners[tp]}
		if offset, ok := committed[tp]; ok {
			row.Committed = &offset
		}
		start, startErr := seek.Listed(starts, tp.topic, tp.partition)
		if end, err := seek.Listed(ends, tp.topic, tp.partition); err != nil || startErr != nil {
			s.note("The lag is incomplete: %v", cmp.Or(err, startErr))
		} else {
			row.End, row.Lag = &end, new(max(0, end-max(start, committed[tp])))
			g.TotalLag += *row.Lag
		}
		g.Partitions = append(g.Partitions, row)
	}
	return nil
}

type resetFlags struct {
	to         position
	topics     []string
	partitions []int32
	dryRun     bool
}

type resetRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Old       *int64 `json:"old"`
	New       int64  `json:"new"`
	Lag       int64  `json:"lag"`
}

func groupResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reset GROUP",
		Aliases: []string{"reset-offsets"},
		Short:   "Move the offsets of a group that has no members",
		Example: `  troupe group reset billing --to start --dry-run
  troupe group reset billing --to 2026-01-31T09:00:00Z --topic orders --yes`,
		Args: cobra.ExactArgs(1),
	}
	var f resetFlags
	cmd.Flags().Var(&f.to, "to", "move them to: "+seek.Help)
	cmd.Flags().StringSliceVarP(&f.topics, "topic", "t", nil, "reset these `topics` (default: the partitions that the group has offsets for)")
	cmd.Flags().Int32SliceVarP(&f.partitions, "partition", "p", nil, "reset only these `partitions` of the topics")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the new offsets, and change nothing")
	cmd.MarkFlagsOneRequired("to")
	return destructiveCommand(cmd, func(s *session, args []string) error { return f.run(s, args[0]) })
}

func (f *resetFlags) run(s *session, name string) error {
	if len(f.partitions) > 0 && len(f.topics) == 0 {
		return usageErrorf("--partition needs --topic")
	}
	g, err := s.group(name)
	switch {
	case err != nil && (exitCode(err) != exitNotFound || len(f.topics) == 0): // Given topics, it makes the group.
		return err
	case err == nil && len(g.Members) > 0 && !f.dryRun:
		return g.inUse()
	}
	rows, err := f.preview(s, name)
	switch {
	case err != nil:
		return err
	case f.dryRun:
		return s.show(rows)
	case !s.json:
		if err := s.show(rows); err != nil {
			return err
		}
	}
	if err := s.confirm("Move %s of group %s?", count(len(rows), "offset"), name); err != nil {
		return err
	}
	var offsets kadm.Offsets
	for _, row := range rows {
		offsets.AddOffset(row.Topic, row.Partition, row.New, -1)
	}
	if err := s.admin.CommitAllOffsets(s.ctx, name, offsets); err != nil {
		return fmt.Errorf("cannot reset group %q: %w", name, err)
	}
	return s.report(rows, "Moved %s of group %s.", count(len(rows), "offset"), name)
}

func (f *resetFlags) preview(s *session, group string) (rows []resetRow, err error) {
	committed, err := s.committedOffsets(group)
	if err != nil {
		return nil, err
	}
	partitions := setOf(slices.Collect(maps.Keys(committed)))
	if len(f.topics) > 0 {
		if partitions, err = s.partitions(f.partitions, f.topics...); err != nil {
			return nil, err
		}
	} else if len(partitions) == 0 {
		return nil, usageErrorf("group %q has no offsets; name a topic with --topic", group)
	}
	places, err := s.locate(f.to, partitions, false)
	for _, p := range places {
		row := resetRow{Topic: p.topic, Partition: p.partition, New: p.at, Lag: p.end - p.at}
		if old, ok := committed[p.topicPartition]; ok {
			row.Old = &old
		}
		rows = append(rows, row)
	}
	return rows, err
}

func groupDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete GROUP...",
		Aliases: []string{"rm"},
		Short:   "Delete groups that have no members, and their offsets",
		Example: "  troupe group delete billing",
		Args:    cobra.MinimumNArgs(1),
	}
	return destructiveCommand(cmd, func(s *session, names []string) error {
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		for _, name := range names {
			if g, err := s.group(name); err != nil {
				return err
			} else if len(g.Members) > 0 {
				return g.inUse()
			}
		}
		if err := s.confirm("Delete %s with all offsets?", enumerate("group", names)); err != nil {
			return err
		}
		responses, err := s.admin.DeleteGroups(s.ctx, names...)
		for _, r := range responses.Sorted() {
			if r.Err != nil {
				err = errors.Join(err, fmt.Errorf("cannot delete group %q: %w", r.Group, refused(r.Err, r.ErrMessage)))
			}
		}
		if err != nil {
			return err
		}
		return s.report(deletedNames{names}, "Deleted %s.", enumerate("group", names))
	})
}

func (g *group) inUse() error {
	return fmt.Errorf("group %q has %s; stop its consumers first", g.Group, count(len(g.Members), "member"))
}
