package frontend

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

func (c *call) unregisterBroker(request *kmsg.UnregisterBrokerRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.UnregisterBrokerResponse)
	err := c.administer([]controller.Command{{Unregister: &controller.Unregister{Node: request.BrokerID}}}, false)[0].Err
	response.ErrorCode, response.ErrorMessage = fault.Code(err), fault.Message(err)
	return response
}
