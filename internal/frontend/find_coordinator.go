package frontend

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// The kinds of coordinator.
const (
	groupCoordinator       = 0
	transactionCoordinator = 1
)

func (c *call) findCoordinator(request *kmsg.FindCoordinatorRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.FindCoordinatorResponse)
	topic, err := c.coordinatorTopic(request.CoordinatorType)
	find := func(key string) kmsg.FindCoordinatorResponseCoordinator {
		err := err
		if topic != "" {
			err = cmp.Or(c.checkCoordinated(topic, key), err)
		}
		if err == nil {
			_, p, _ := c.node.CoordinatorOf(topic, key)
			if b, ok := c.broker(c.node.Image().Brokers[p.Leader]); ok {
				return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: b.NodeID, Host: b.Host, Port: b.Port}
			}
			err = kerr.CoordinatorNotAvailable
		}
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: fault.Code(err), ErrorMessage: fault.Message(err)}
	}
	if request.Version < 4 {
		found := find(request.CoordinatorKey)
		response.NodeID, response.Host, response.Port = found.NodeID, found.Host, found.Port
		response.ErrorCode, response.ErrorMessage = found.ErrorCode, found.ErrorMessage
	}
	for _, key := range request.CoordinatorKeys {
		response.Coordinators = append(response.Coordinators, find(key))
	}
	return response
}

// coordinatorTopic names the topic that a kind of coordinator lives in, and
// creates it if this is its first use.
func (c *call) coordinatorTopic(kind int8) (string, error) {
	topic := controller.OffsetsTopic
	if kind == transactionCoordinator {
		topic = controller.TransactionsTopic
	} else if kind != groupCoordinator {
		return "", fault.New(kerr.InvalidRequest, "Troupe has coordinators only for groups and transactions")
	}
	if failure := c.autoCreate([]topicRef{{name: topic}})[topic]; c.node.Image().Topic(topic) == nil {
		return topic, fault.New(kerr.CoordinatorNotAvailable, "%s cannot be created yet: %v", topic, failure)
	}
	return topic, nil
}
