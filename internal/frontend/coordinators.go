package frontend

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups"
	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/transactions"
)

// toGroup is the handler for a request that concerns one group.
func toGroup[R kmsg.Request](group func(R) string) func(*call, R) kmsg.Response {
	return func(c *call, request R) kmsg.Response { return c.askGroup(group(request), request) }
}

// toTransaction is the handler for a request that concerns one transactional id.
func toTransaction[R kmsg.Request](id func(R) string) func(*call, R) kmsg.Response {
	return func(c *call, request R) kmsg.Response { return c.askTransaction(id(request), request) }
}

func (c *call) askGroup(group string, request kmsg.Request) kmsg.Response {
	response, err := c.coordinate(controller.OffsetsTopic, group, request)
	if err != nil {
		return groups.Refuse(request, fault.Code(err))
	}
	return response
}

func (c *call) askTransaction(id string, request kmsg.Request) kmsg.Response {
	response, err := c.coordinate(controller.TransactionsTopic, id, request)
	if err != nil {
		return transactions.Refuse(request, fault.Code(err))
	}
	return response
}

func (c *call) coordinate(topic, key string, request kmsg.Request) (kmsg.Response, error) {
	if err := c.checkCoordinated(topic, key); err != nil {
		return nil, err
	}
	id, _, err := c.node.CoordinatorOf(topic, key)
	if err != nil {
		return nil, err
	}
	return c.node.Coordinate(c.ctx, id, c.client, request)
}

// askEach serves a request that names several groups or transactional ids, whose
// coordinators differ. It asks about one item at a time, with a copy of the
// request, and joins the results.
func askEach[Request any, R interface {
	*Request
	kmsg.Request
}, Response kmsg.Response, Item, Result any](
	request R, items func(R) *[]Item, results func(Response) *[]Result, ask func(Item, kmsg.Request) kmsg.Response,
) kmsg.Response {
	response := request.ResponseKind().(Response)
	for _, item := range *items(request) {
		single := R(new(*request))
		*items(single) = []Item{item}
		*results(response) = append(*results(response), *results(ask(item, single).(Response))...)
	}
	return response
}

// askLocal passes the answer of every coordinator on this node to collect.
func (c *call) askLocal(topic string, request kmsg.Request, collect func(kmsg.Response)) error {
	t := c.node.Image().Topic(topic)
	for i := int32(0); t.Partition(i) != nil; i++ {
		if t.Partition(i).Leader != c.node.ID {
			continue
		}
		response, err := c.node.Coordinate(c.ctx, controller.PartitionID{Topic: t.ID, Partition: i}, c.client, request)
		if err != nil {
			return err
		}
		collect(response)
	}
	return nil
}
