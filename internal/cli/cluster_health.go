package cli

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/troupe-broker/troupe/internal/private"
)

// unregistered picks the voters that are not nodes. In Kafka they need not be.
func (v *clusterView) unregistered(voters []int32) []int32 {
	_, isTroupe := private.Read[private.Gossip](&v.UnknownTags)
	return slices.DeleteFunc(voters, func(id int32) bool { return !isTroupe || v.node(id) != nil })
}

type clusterHealth struct {
	Healthy          bool             `json:"healthy"`
	Controller       *int32           `json:"controller"`
	NodesDown        list[int32]      `json:"nodes_down"`
	SingleCopyTopics list[string]     `json:"single_copy_topics"`
	Problems         list[problemRow] `json:"problems"`
}

type problemRow struct {
	Topic      string  `json:"topic"`
	Problem    string  `json:"problem"`
	Partitions []int32 `json:"partitions"`
}

func clusterHealthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Check that every node is up and every replica in sync",
		Long: `Check that every node is up and every replica in sync, and exit with 6 if not.

Topics with a single copy are named too, since one disk's failure would lose them.
They do not make the cluster unhealthy.`,
		Example: "  until troupe cluster health; do sleep 5; done",
		Args:    cobra.NoArgs,
	}
	return adminCommand(cmd, func(s *session, _ []string) error {
		view, err := s.cluster()
		if err != nil {
			return err
		}
		health := clusterHealth{Controller: known(view.ControllerID), NodesDown: view.down()}
		if quorum := s.quorum(); quorum != nil {
			health.Controller = known(quorum.LeaderID)
			health.NodesDown = append(health.NodesDown, view.unregistered(voters(quorum))...)
		}
		moving, _ := s.reassignments() // Without them, a replica being added counts as out of sync.
		for _, p := range view.partitions {
			if len(p.Replicas) == 1 {
				health.SingleCopyTopics = append(health.SingleCopyTopics, p.Topic)
			}
			if p.Leader < 0 {
				health.add(p, "leaderless")
			} else if len(without(without(p.Replicas, p.ISR), moving[topicPartition{p.Topic, p.Partition}])) > 0 {
				health.add(p, "under-replicated")
			}
		}
		health.SingleCopyTopics = slices.Compact(health.SingleCopyTopics)
		health.Healthy = health.Controller != nil && len(health.NodesDown)+len(health.Problems) == 0
		if err := s.show(health); err != nil || health.Healthy {
			return err
		}
		return exitErrorf(exitUnhealthy, "the cluster is not healthy")
	})
}

// add takes partitions in order, so a topic's rows are the last.
func (h *clusterHealth) add(p kadm.PartitionDetail, problem string) {
	for i := len(h.Problems) - 1; i >= 0 && h.Problems[i].Topic == p.Topic; i-- {
		if row := &h.Problems[i]; row.Problem == problem {
			row.Partitions = append(row.Partitions, p.Partition)
			return
		}
	}
	h.Problems = append(h.Problems, problemRow{p.Topic, problem, []int32{p.Partition}})
}
