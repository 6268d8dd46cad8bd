package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/manage"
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

// group describes a group that must exist.
func (s *session) group(name string) (manage.Group, error) {
	g, err := manage.DescribeGroup(s.ctx, s.admin, name)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return g, notFound("group", name, s.groupNames)
	} else if err != nil {
		return g, fmt.Errorf("group %q: %w", name, err)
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
		d := groupDescription{Group: g.Name, Type: g.Type, State: g.State, Assignor: g.Assignor, Coordinator: g.Coordinator}
		owners := make(map[topicPartition]string)
		for _, m := range g.Members {
			assigned := sorted(m.Assigned)
			for _, tp := range assigned {
				owners[tp] = m.ID
			}
			d.Members = append(d.Members, memberRow{m.ID, m.Instance, m.Client, m.Host, len(assigned)})
		}
		if err := s.addLag(&d, owners); err != nil {
			return err
		}
		return s.show(d)
	})
}

// addLag counts from the log's start where nothing is committed, or the commit
// has been trimmed away.
func (s *session) addLag(g *groupDescription, owners map[topicPartition]string) error {
	committed, err := s.committedOffsets(g.Group)
	if err != nil {
		return err
	}
	partitions := setOf(slices.AppendSeq(slices.Collect(maps.Keys(committed)), maps.Keys(owners)))
	if len(partitions) == 0 {
		return nil
	}
	starts, _ := s.admin.ListStartOffsets(s.ctx, partitions.Topics()...) // Each partition reports for itself.
	ends, _ := s.admin.ListEndOffsets(s.ctx, partitions.Topics()...)
	for _, tp := range sorted(partitions) {
		row := lagRow{Topic: tp.topic, Partition: tp.partition, Member: owners[tp]}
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
				return inUse(g)
			}
		}
		if err := s.confirm("Delete %s with all offsets?", enumerate("group", names)); err != nil {
			return err
		}
		responses, err := s.admin.DeleteGroups(s.ctx, names...)
		for _, r := range responses.Sorted() {
			if r.Err != nil {
				err = errors.Join(err, fmt.Errorf("cannot delete group %q: %w", r.Group, manage.Refused(r.Err, r.ErrMessage)))
			}
		}
		if err != nil {
			return err
		}
		return s.report(deletedNames{names}, "Deleted %s.", enumerate("group", names))
	})
}

func inUse(g manage.Group) error {
	return fmt.Errorf("group %q has %s; stop its consumers first", g.Name, count(len(g.Members), "member"))
}
