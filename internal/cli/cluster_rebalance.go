package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/manage"
)

func clusterRebalanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Spread replicas and leaders evenly over the nodes",
		Long: `Spread replicas and leaders evenly over the nodes, as after adding one.

A replica is removed only once its replacement is in sync, so clients carry on.
An interrupt cancels the moves that have not finished.`,
		Example: "  troupe cluster rebalance --dry-run\n  troupe cluster rebalance --throttle 50MiB",
		Args:    cobra.NoArgs,
	}
	var f moveFlags
	f.register(cmd)
	return adminCommand(cmd, func(s *session, _ []string) error {
		view, err := f.settledCluster(s)
		if err != nil {
			return err
		} else if down := view.down(); len(down) > 0 {
			return exitErrorf(exitUnhealthy, "node %d is down: start it, or decommission it, first", down[0])
		}
		plan := view.planner()
		plan.balance()
		moves := plan.changes()
		if f.dryRun {
			return s.show(moves)
		} else if err := cmp.Or(f.carryOut(s, view, moves), s.ctx.Err()); err != nil {
			return err
		} else if err := s.electPreferred(plan.moves); err != nil {
			return err
		}
		return s.report(movesResult{Moves: moves}, "Moved %s. The cluster is balanced over %s.", count(len(moves), "partition"), count(len(view.Brokers), "node"))
	})
}

// electPreferred hands each partition to its first replica.
func (s *session) electPreferred(partitions []move) error {
	var set kadm.TopicsSet
	for _, m := range partitions {
		set.Add(m.Topic, m.Partition)
	}
	if len(set) == 0 {
		return nil
	}
	results, err := s.admin.ElectLeaders(s.ctx, kadm.ElectPreferredReplica, set)
	for _, tp := range sorted(set) {
		if r := results[tp.topic][tp.partition]; r.Err != nil && !errors.Is(r.Err, kerr.ElectionNotNeeded) {
			s.note("Partition %s keeps its leader: %v", tp, manage.Refused(r.Err, r.ErrMessage))
		}
	}
	return err
}
