package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/manage"
)

// moveFlags are what rebalance and decommission have in common.
type moveFlags struct {
	dryRun bool
	rate   uint64 // Zero leaves the cluster's throttle as it is.
}

func (f *moveFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the moves, and make none")
	cmd.Flags().Func("throttle", "copy at most `SIZE` a second from or to each node, such as 50MiB", func(text string) (err error) {
		if f.rate, err = humanize.ParseBytes(text); err != nil || f.rate == 0 {
			return errors.New("give a size such as 50MiB")
		}
		return nil
	})
}

type movesResult struct {
	Moves        list[move] `json:"moves"`
	Unregistered bool       `json:"unregistered,omitempty"`
}

func (v *clusterView) planner() *planner {
	racks := make(map[int32]string)
	for _, b := range v.Brokers {
		if !b.IsFenced {
			racks[b.NodeID] = *cmp.Or(b.Rack, new(""))
		}
	}
	return newPlanner(racks, v.partitions)
}

// reassignments has the replicas being added to each partition that is moving.
func (s *session) reassignments() (map[topicPartition][]int32, error) {
	response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(s.ctx, s.client)
	if err != nil {
		return nil, err
	}
	adding := make(map[topicPartition][]int32)
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			adding[topicPartition{topic.Topic, p.Partition}] = p.AddingReplicas
		}
	}
	return adding, kerr.ErrorForCode(response.ErrorCode)
}

// settledCluster waits out the moves under way, as when a node has just joined,
// since a moving partition lists both its old and its new replicas.
func (f *moveFlags) settledCluster(s *session) (view *clusterView, err error) {
	told := false
	err = await(s.ctx, func() (bool, error) {
		moving, err := s.reassignments()
		if err != nil {
			return false, err
		} else if view, err = s.cluster(); err != nil || len(moving) == 0 {
			return true, err
		} else if down := view.down(); len(down) > 0 {
			for tp, adding := range moving {
				if len(without(adding, down)) < len(adding) {
					return false, exitErrorf(exitUnhealthy, "partition %s is being moved to a node that is down", tp)
				}
			}
		}
		if !told {
			s.note("Waiting for %s already under way.", count(len(moving), "move"))
			told = true
		}
		return false, nil
	})
	return view, err
}

// carryOut makes the moves. If it cannot finish them, it cancels the rest.
func (f *moveFlags) carryOut(s *session, view *clusterView, moves []move) (err error) {
	if len(moves) == 0 {
		return nil
	}
	var request, cancellation kadm.AlterPartitionAssignmentsReq
	var moved kadm.TopicsSet
	for _, m := range moves {
		request.Assign(m.Topic, m.Partition, m.To)
		cancellation.CancelAssign(m.Topic, m.Partition)
		moved.Add(m.Topic, m.Partition)
	}
	for _, p := range view.partitions {
		if p.Leader < 0 && moved.Lookup(p.Topic, p.Partition) {
			return exitErrorf(exitUnhealthy, "partition %s has no leader to copy from", topicPartition{p.Topic, p.Partition})
		}
	}
	cleanup := context.WithoutCancel(s.ctx)
	if f.rate > 0 {
		undo, throttleErr := s.throttle(f.rate, moved.Topics())
		defer func() { err = errors.Join(err, undo(cleanup)) }()
		if throttleErr != nil {
			return fmt.Errorf("cannot set the throttle: %w", throttleErr)
		}
	}
	responses, err := s.admin.AlterPartitionAssignments(s.ctx, request)
	for _, r := range responses.Sorted() {
		if r.Err != nil && err == nil {
			err = fmt.Errorf("cannot move partition %s: %w", topicPartition{r.Topic, r.Partition}, manage.Refused(r.Err, r.ErrMessage))
		}
	}
	if err == nil {
		err = s.watchMoves(moves, moved)
	}
	if err != nil {
		if _, cancelErr := s.admin.AlterPartitionAssignments(cleanup, cancellation); cancelErr == nil {
			return fmt.Errorf("%w; unfinished moves were cancelled", err)
		}
	}
	return err
}

// watchMoves shows progress until the partitions have their new replicas.
func (s *session) watchMoves(moves []move, moved kadm.TopicsSet) error {
	bar := s.progress("Moving "+count(len(moves), "partition"), 1)
	defer func() { _ = bar.Finish() }() // It is only a picture.
	return await(s.ctx, func() (bool, error) {
		view, err := s.cluster()
		if err != nil {
			return false, err
		}
		replicas := make(map[topicPartition][]int32)
		for _, p := range view.partitions {
			replicas[topicPartition{p.Topic, p.Partition}] = p.Replicas
		}
		moving, err := s.reassignments()
		unfinished, down := 0, view.down()
		for _, m := range moves {
			tp, adding := topicPartition{m.Topic, m.Partition}, without(m.To, m.From)
			now, exists := replicas[tp]
			if _, listed := moving[tp]; exists && (listed || !slices.Equal(now, m.To)) {
				if unfinished++; len(without(adding, down)) < len(adding) {
					return false, exitErrorf(exitUnhealthy, "a node that partition %s is moving to has gone down", tp)
				}
			}
		}
		if isTerminal(s.cmd.ErrOrStderr()) {
			copied, total := s.bytesCopied(moves, moved)
			bar.ChangeMax64(total + 1) // The last step is the controller's.
			_ = bar.Set64(copied)
		}
		return unfinished == 0, err
	})
}

func (s *session) bytesCopied(moves []move, moved kadm.TopicsSet) (copied, total int64) {
	dirs, _ := s.admin.DescribeAllLogDirs(s.ctx, moved) // A node that does not answer counts as empty.
	for _, m := range moves {
		size := func(node int32) int64 {
			found, _ := dirs[node].LookupPartition(m.Topic, m.Partition)
			return found.Size
		}
		var whole int64
		for _, node := range slices.Concat(m.From, m.To) {
			whole = max(whole, size(node))
		}
		for _, node := range without(m.To, m.From) {
			copied, total = copied+size(node), total+whole
		}
	}
	return copied, total
}
