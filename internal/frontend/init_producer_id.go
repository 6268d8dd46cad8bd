package frontend

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/transactions"
)

func (c *call) initProducerID(request *kmsg.InitProducerIDRequest) kmsg.Response {
	defer c.within(0)()
	if (request.ProducerID == -1) != (request.ProducerEpoch == -1) || request.TransactionalID != nil && *request.TransactionalID == "" {
		return transactions.Refuse(request, kerr.InvalidRequest.Code)
	}
	if request.TransactionalID != nil {
		_ = c.node.StockProducerIDs(c.ctx) // The coordinator says so if it needs one and has none.
		return c.askTransaction(*request.TransactionalID, request)
	}
	if err := c.checkIdempotence(); err != nil {
		return transactions.Refuse(request, fault.Code(err))
	}
	id, err := c.node.NextProducerID(c.ctx)
	if err != nil {
		return transactions.Refuse(request, kerr.CoordinatorLoadInProgress.Code)
	}
	response := request.ResponseKind().(*kmsg.InitProducerIDResponse)
	response.ProducerID, response.ProducerEpoch = id, 0
	return response
}
