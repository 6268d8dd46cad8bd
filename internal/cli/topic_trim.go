package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/troupe-broker/troupe/internal/seek"
)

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
