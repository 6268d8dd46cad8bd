package frontend

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/actors"
)

// metadataTopic is what Kafka's tools call the controller's log.
const metadataTopic = "__cluster_metadata"

func (c *call) describeQuorum(request *kmsg.DescribeQuorumRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.DescribeQuorumResponse)
	quorum := c.node.LeaderQuorum(c.ctx)
	for _, topic := range request.Topics {
		answered := kmsg.DescribeQuorumResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			result := kmsg.DescribeQuorumResponseTopicPartition{Partition: p.Partition}
			if topic.Topic != metadataTopic || p.Partition != 0 {
				result.ErrorCode = kerr.UnknownTopicOrPartition.Code
			} else {
				result.LeaderID, result.LeaderEpoch, result.HighWatermark = quorum.Leader, int32(quorum.Term), int64(quorum.Committed)
				result.CurrentVoters, result.Observers = describeMembers(quorum.Voters), describeMembers(quorum.Learners)
			}
			answered.Partitions = append(answered.Partitions, result)
		}
		response.Topics = append(response.Topics, answered)
	}
	for _, voter := range quorum.Voters {
		if b, ok := c.broker(c.node.Image().Brokers[voter.Node]); ok {
			response.Nodes = append(response.Nodes, kmsg.DescribeQuorumResponseNode{
				NodeID: b.NodeID, Listeners: []kmsg.DescribeQuorumResponseNodeListener{{Name: c.listener, Host: b.Host, Port: uint16(b.Port)}},
			})
		}
	}
	return response
}

func describeMembers(members []actors.QuorumMember) (states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) {
	for _, m := range members {
		state := kmsg.NewDescribeQuorumResponseTopicPartitionReplicaState()
		state.ReplicaID, state.LogEndOffset = m.Node, m.LogEnd
		states = append(states, state)
	}
	return states
}
