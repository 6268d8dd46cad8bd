package frontend

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const newestAPIVersions = 5

func (c *call) apiVersions(request *kmsg.ApiVersionsRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.ApiVersionsResponse)
	if refusal := c.checkAPIVersions(request); refusal != nil {
		response.ErrorCode = refusal.Code
		return response
	}
	for _, r := range c.routes {
		oldest := r.oldest
		if r.key == kmsg.Produce {
			oldest = 0 // Older librdkafka compresses only if version 0 is listed. Kafka lists it too.
		}
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(r.key), MinVersion: oldest, MaxVersion: r.newest})
	}
	response.FinalizedFeaturesEpoch = 0
	for _, feature := range []struct {
		name  string
		level int16
	}{{"group.version", 1}, {"transaction.version", 2}} {
		if request.Version >= 4 { // Older clients cannot parse a range that starts at zero.
			response.SupportedFeatures = append(response.SupportedFeatures,
				kmsg.ApiVersionsResponseSupportedFeature{Name: feature.name, MaxVersion: feature.level})
		}
		response.FinalizedFeatures = append(response.FinalizedFeatures,
			kmsg.ApiVersionsResponseFinalizedFeature{Name: feature.name, MinVersionLevel: feature.level, MaxVersionLevel: feature.level})
	}
	return response
}

func (c *call) checkAPIVersions(request *kmsg.ApiVersionsRequest) *kerr.Error {
	namesCluster, namesNode := request.ClusterID != nil, request.Version >= 5 && request.NodeID != -1
	switch {
	case request.Version >= 3 && (!isSoftwareName(request.ClientSoftwareName) || !isSoftwareName(request.ClientSoftwareVersion)),
		namesCluster != namesNode:
		return kerr.InvalidRequest
	case namesCluster && (*request.ClusterID != c.node.Image().ClusterID || request.NodeID != c.node.ID):
		return kerr.RebootstrapRequired // The client has reached another broker than it meant to.
	}
	return nil
}

// isSoftwareName allows letters and digits, with dots and dashes between them.
func isSoftwareName(name string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return name != "" && strings.Trim(name, ".-") == name && strings.Trim(name, alphanumeric+".-") == ""
}

// refuseAPIVersion answers a request from the future in the oldest layout, so
// that the client can try again with a version that both know.
func (*call) refuseAPIVersion() kmsg.Response {
	return &kmsg.ApiVersionsResponse{
		ErrorCode: kerr.UnsupportedVersion.Code,
		ApiKeys:   []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.ApiVersions), MaxVersion: newestAPIVersions}},
	}
}
