package frontend

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *call) listConfigResources(request *kmsg.ListConfigResourcesRequest) kmsg.Response {
	response, image := request.ResponseKind().(*kmsg.ListConfigResourcesResponse), c.node.Image()
	kinds := request.ResourceTypes
	if len(kinds) == 0 && request.Version > 0 { // Version 0 asks only for client metrics, of which there are none.
		kinds = []int8{int8(kmsg.ConfigResourceTypeTopic), int8(kmsg.ConfigResourceTypeBroker), int8(kmsg.ConfigResourceTypeGroupConfig)}
	}
	kinds, _ = distinct(kinds, func(kind int8) int8 { return kind })
	for _, kind := range kinds {
		add := func(name string) {
			response.ConfigResources = append(response.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: kind})
		}
		switch kmsg.ConfigResourceType(kind) {
		case kmsg.ConfigResourceTypeTopic:
			for _, t := range image.SortedTopics() {
				add(t.Name)
			}
		case kmsg.ConfigResourceTypeBroker:
			for _, b := range c.liveBrokers(image) {
				add(strconv.Itoa(int(b.NodeID)))
			}
		case kmsg.ConfigResourceTypeGroupConfig:
			for _, group := range image.ConfiguredGroups() {
				add(group)
			}
		case kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeClientMetrics:
		default:
			response.ErrorCode, response.ConfigResources = kerr.UnsupportedVersion.Code, nil
			return response
		}
	}
	return response
}
