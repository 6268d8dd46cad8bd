package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/manage"
)

func clusterDecommissionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decommission NODE",
		Short: "Move every replica off a node, so that it can be removed",
		Long: `Move every replica off a node. If the node is stopped, also remove it from the cluster.

So to retire a running node: decommission it, stop it, and decommission it again.`,
		Example: "  troupe cluster decommission 4 --throttle 50MiB",
		Args:    cobra.ExactArgs(1),
	}
	var f moveFlags
	f.register(cmd)
	mayDrop := cmd.Flags().Bool("allow-fewer-copies", false, "drop the replicas for which no other node is left")
	return adminCommand(cmd, func(s *session, args []string) error {
		id, err := strconv.ParseInt(args[0], 10, 32)
		if err != nil {
			return usageErrorf("%q is not a node's id", args[0])
		}
		return f.decommission(s, int32(id), *mayDrop)
	})
}

func (f *moveFlags) decommission(s *session, id int32, mayDrop bool) error {
	view, err := f.settledCluster(s)
	if err != nil {
		return err
	}
	stuck := view.setAsideLeaderless(id)
	node, plan := view.node(id), view.planner()
	if node == nil {
		return exitErrorf(exitNotFound, "the cluster has no node %d", id)
	} else if err := plan.evacuate(id, mayDrop); err != nil {
		return err
	}
	moves := plan.changes()
	if f.dryRun {
		return cmp.Or(s.show(moves), stuck)
	} else if err := f.carryOut(s, view, moves); err != nil {
		return err
	}
	moved := count(len(moves), "partition")
	if stuck != nil {
		return cmp.Or(s.report(movesResult{Moves: moves}, "Moved %s off node %d.", moved, id), stuck)
	}
	if !node.IsFenced {
		return s.report(movesResult{Moves: moves}, "Moved %s off node %d. Stop it, and run this again to remove it from the cluster.", moved, id)
	}
	if err := s.unregister(id); err != nil {
		return err
	}
	return s.report(movesResult{moves, true}, "Moved %s off node %d, and removed it from the cluster.", moved, id)
}

// setAsideLeaderless drops from the view those of a node's partitions that cannot
// be copied, and returns an error that names their topics.
func (v *clusterView) setAsideLeaderless(id int32) error {
	var topics []string
	v.partitions = slices.DeleteFunc(v.partitions, func(p kadm.PartitionDetail) bool {
		stuck := p.Leader < 0 && slices.Contains(p.Replicas, id)
		if stuck {
			topics = append(topics, p.Topic)
		}
		return stuck
	})
	if len(topics) == 0 {
		return nil
	}
	return exitErrorf(exitUnhealthy, "node %d still holds partitions with no leader to copy from, of %s; "+
		"start a node that has them, or give them up with `troupe topic delete`, and run this again", id, strings.Join(slices.Compact(topics), ", "))
}

// unregister removes a node, and waits until it has lost any vote that it had.
func (s *session) unregister(id int32) error {
	const patience = 30 * time.Second
	hasQuorum := s.quorum() != nil
	response, err := (&kmsg.UnregisterBrokerRequest{BrokerID: id}).RequestWith(s.ctx, s.client)
	if err == nil {
		err = manage.RefusedOnWire(response.ErrorCode, response.ErrorMessage)
	}
	if err != nil {
		return fmt.Errorf("cannot remove node %d: %w", id, err)
	} else if !hasQuorum {
		return nil
	}
	deadline := time.Now().Add(patience)
	return await(s.ctx, func() (bool, error) {
		quorum := s.quorum()
		gone := quorum != nil && !slices.Contains(voters(quorum), id)
		if !gone && time.Now().After(deadline) {
			return false, exitErrorf(exitUnhealthy, "node %d is unregistered, but is still a voter after %s; see `troupe cluster health`", id, patience)
		}
		return gone, nil
	})
}
