package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/private"
)

func clusterCommand() *cobra.Command {
	return parent("cluster", "Inspect a cluster, and move replicas between its nodes",
		clusterStatusCommand(), clusterHealthCommand(), clusterRebalanceCommand(), clusterDecommissionCommand(), clusterSecretCommand())
}

// clusterView is a cluster's nodes, up or not, and its partitions in order.
type clusterView struct {
	*kmsg.DescribeClusterResponse
	partitions []kadm.PartitionDetail
}

func (s *session) cluster() (*clusterView, error) {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	private.Ask(&request.UnknownTags)
	response, err := request.RequestWith(s.ctx, s.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot describe the cluster: %w", err)
	}
	view := &clusterView{DescribeClusterResponse: response}
	topics, err := s.topics()
	for _, topic := range topics.Sorted() {
		view.partitions = append(view.partitions, topic.Partitions.Sorted()...)
	}
	for _, p := range view.partitions { // Before version 4.0, Kafka lists only the nodes that are up.
		for _, id := range p.Replicas {
			if view.node(id) == nil {
				view.Brokers = append(view.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: id, IsFenced: true})
			}
		}
	}
	slices.SortFunc(view.Brokers, func(a, b kmsg.DescribeClusterResponseBroker) int { return cmp.Compare(a.NodeID, b.NodeID) })
	return view, err
}

func (v *clusterView) node(id int32) *kmsg.DescribeClusterResponseBroker {
	for i := range v.Brokers {
		if v.Brokers[i].NodeID == id {
			return &v.Brokers[i]
		}
	}
	return nil
}

func (v *clusterView) down() (ids []int32) {
	for _, b := range v.Brokers {
		if b.IsFenced {
			ids = append(ids, b.NodeID)
		}
	}
	return ids
}

type clusterStatus struct {
	Cluster    string    `json:"cluster"`
	Controller *int32    `json:"controller"`
	Partitions int       `json:"partitions"`
	Nodes      []nodeRow `json:"nodes"`
}

type nodeRow struct {
	Node     int32   `json:"node"`
	Address  string  `json:"address"`
	Rack     *string `json:"rack"`
	State    string  `json:"state"`
	Gossip   *string `json:"gossip"`
	Voter    *bool   `json:"voter"`
	Leaders  int     `json:"leaders"`
	Replicas int     `json:"replicas"`
}

func clusterStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List the nodes",
		Long: `List the nodes. STATE is what the controller has decided, up or down. GOSSIP is what
the node that answered hears from the others, alive or lost.`,
		Example: "  troupe cluster status -b 10.0.0.1:9092",
		Args:    cobra.NoArgs,
	}
	return adminCommand(cmd, func(s *session, _ []string) error {
		view, err := s.cluster()
		if err != nil {
			return err
		}
		gossip, gossips := private.Read[private.Gossip](&view.UnknownTags)
		if !gossips {
			s.note("Gossip states are unavailable: this cluster is not Troupe.")
		}
		status, quorum := clusterStatus{Cluster: view.ClusterID, Controller: known(view.ControllerID), Partitions: len(view.partitions)}, s.quorum()
		if quorum != nil {
			status.Controller = known(quorum.LeaderID) // Kafka's other answer is any broker at all.
		}
		for _, b := range view.Brokers {
			row := view.nodeRow(b)
			if gossips {
				row.Gossip = new(map[bool]string{true: "alive", false: "lost"}[slices.Contains(gossip.Alive, b.NodeID)])
			}
			if quorum != nil {
				row.Voter = new(slices.Contains(voters(quorum), b.NodeID))
			}
			status.Nodes = append(status.Nodes, row)
		}
		return s.show(status)
	})
}

func (v *clusterView) nodeRow(b kmsg.DescribeClusterResponseBroker) nodeRow {
	row := nodeRow{Node: b.NodeID, Rack: b.Rack, State: map[bool]string{true: "down", false: "up"}[b.IsFenced]}
	if b.Host != "" {
		row.Address = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	for _, p := range v.partitions {
		if p.Leader == b.NodeID {
			row.Leaders++
		}
		if slices.Contains(p.Replicas, b.NodeID) {
			row.Replicas++
		}
	}
	return row
}

// quorum is nil if the cluster will not say, as under ZooKeeper.
func (s *session) quorum() *kmsg.DescribeQuorumResponseTopicPartition {
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	response, err := request.RequestWith(s.ctx, s.client)
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 || response.Topics[0].Partitions[0].ErrorCode != 0 {
		return nil
	}
	return &response.Topics[0].Partitions[0]
}

func voters(quorum *kmsg.DescribeQuorumResponseTopicPartition) (ids []int32) {
	for _, v := range quorum.CurrentVoters {
		ids = append(ids, v.ReplicaID)
	}
	return ids
}

func clusterSecretCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "secret [FILE]",
		Short:   "Generate a secret for the nodes of a new cluster",
		Long:    "Generate a secret for --cluster-secret-file. It is printed, or written to a new file that only you can read.",
		Example: "  troupe cluster secret cluster.secret",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			secret := rand.Text() + rand.Text()
			if len(args) == 0 {
				_, err := fmt.Fprintln(cmd.OutOrStdout(), secret)
				return err
			}
			file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(file, secret)
			return errors.Join(err, file.Sync(), file.Close())
		},
	}
}
