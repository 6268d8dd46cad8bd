package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/troupe-broker/troupe/internal/seek"
)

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
		return inUse(g)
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
