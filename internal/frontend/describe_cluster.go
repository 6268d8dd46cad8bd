package frontend

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/internal/private"
)

// The kinds of endpoint that DescribeCluster can ask for.
const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

func (c *call) describeCluster(request *kmsg.DescribeClusterRequest) kmsg.Response {
	response, image := request.ResponseKind().(*kmsg.DescribeClusterResponse), c.node.Image()
	if request.EndpointType != brokerEndpoints {
		kind := kerr.UnsupportedEndpointType
		if request.EndpointType == controllerEndpoints {
			kind = kerr.MismatchedEndpointType
		}
		err := fault.New(kind, "Troupe has only broker endpoints, and each of them takes the controller's requests too")
		response.ErrorCode, response.ErrorMessage = fault.Code(err), fault.Message(err)
		return response
	}
	response.ClusterID, response.ControllerID = image.ClusterID, c.controllerID(image)
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = c.allowedOnCluster()
	}
	if private.Asked(&request.UnknownTags) {
		private.Answer(&response.UnknownTags, private.Gossip{Alive: c.node.GossipAlive()})
	}
	for _, b := range image.SortedBrokers() {
		if found, ok := c.broker(b); ok && (!b.Fenced || request.IncludeFencedBrokers) {
			response.Brokers = append(response.Brokers,
				kmsg.DescribeClusterResponseBroker{NodeID: b.ID, Host: found.Host, Port: found.Port, Rack: found.Rack, IsFenced: b.Fenced})
		}
	}
	return response
}
