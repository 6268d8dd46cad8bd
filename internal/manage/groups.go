package manage

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Group is a consumer group of either protocol.
type Group struct {
	// Type is classic or consumer.
	Name, Type, State, Assignor string
	Coordinator                 int32
	Members                     []Member
}

// Member is one consumer in a Group.
type Member struct {
	ID, Client, Host string
	Instance         *string // Nil unless its membership is static.
	Assigned         kadm.TopicsSet
}

// DescribeGroup asks as for a classic group, and then as for one of the newer
// protocol. If there is neither, the error is kerr.GroupIDNotFound.
func DescribeGroup(ctx context.Context, admin *kadm.Client, name string) (Group, error) {
	described, err := admin.DescribeGroups(ctx, name)
	found := described[name]
	if err = cmp.Or(err, found.Err); errors.Is(err, kerr.GroupIDNotFound) || err == nil && found.State == "Dead" {
		return describeConsumerGroup(ctx, admin, name)
	}
	g := Group{Name: name, Type: "classic", State: found.State, Assignor: found.Protocol, Coordinator: found.Coordinator.NodeID}
	for _, m := range found.Members {
		member := Member{ID: m.MemberID, Client: m.ClientID, Host: m.ClientHost, Instance: m.InstanceID}
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, topic := range assignment.Topics {
				member.Assigned.Add(topic.Topic, topic.Partitions...)
			}
		}
		g.Members = append(g.Members, member)
	}
	return g, err
}

func describeConsumerGroup(ctx context.Context, admin *kadm.Client, name string) (Group, error) {
	described, err := admin.DescribeConsumerGroups(ctx, name)
	found := described[name]
	if err = cmp.Or(err, found.Err); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		// An older broker lacks that API, and so has no such group either.
		listed, listErr := admin.ListGroups(ctx)
		if _, exists := listed[name]; listErr == nil && !exists {
			err = kerr.GroupIDNotFound
		}
	}
	g := Group{Name: name, Type: "consumer", State: found.State, Assignor: found.AssignorName, Coordinator: found.Coordinator.NodeID}
	for _, m := range found.Members {
		g.Members = append(g.Members, Member{ID: m.MemberID, Client: m.ClientID, Host: m.ClientHost, Instance: m.InstanceID, Assigned: m.Assignment})
	}
	return g, err
}
