package scenario

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// awaitNewLeader waits until all the topic's seed brokers name another leader.
// It asks only them, as any other broker might be the silent one.
func awaitNewLeader(ctx context.Context, topic load.Topic, old int32) error {
	client, err := load.NewClient(topic.Brokers)
	if err != nil {
		return err
	}
	defer client.Close()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic.Name}}
	return poll(ctx, func() error {
		for _, seed := range client.SeedBrokers() {
			metadata, err := request.RequestWith(ctx, seed)
			if err != nil {
				return err
			}
			if err := kerr.ErrorForCode(metadata.Topics[0].ErrorCode); err != nil {
				return err
			}
			if leader := metadata.Topics[0].Partitions[0].Leader; leader == old || leader < 0 {
				return fmt.Errorf("the leader is %d", leader)
			}
		}
		return nil
	})
}

// controller returns the node that leads the metadata quorum.
func (r *rig) controller(ctx context.Context) (*testbed.Node, error) {
	client, err := load.NewClient(r.addrs)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	find := controllerInMetadata
	if r.broker == testbed.Kafka { // Its Metadata names a broker at random.
		find = controllerInQuorum
	}
	var id int32
	err = poll(ctx, func() (err error) {
		if id, err = find(ctx, client); err == nil && id < 1 {
			return errors.New("there is no controller")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return r.cluster.Node(id), nil
}

func controllerInMetadata(ctx context.Context, client *kgo.Client) (int32, error) {
	metadata, err := kadm.NewClient(client).BrokerMetadata(ctx)
	return metadata.Controller, err
}

func controllerInQuorum(ctx context.Context, client *kgo.Client) (int32, error) {
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{
		Topic:      "__cluster_metadata",
		Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: 0}},
	}}
	quorum, err := request.RequestWith(ctx, client)
	if err != nil {
		return 0, err
	}
	if err := kerr.ErrorForCode(quorum.ErrorCode); err != nil {
		return 0, err
	}
	partition := quorum.Topics[0].Partitions[0]
	return partition.LeaderID, kerr.ErrorForCode(partition.ErrorCode)
}
