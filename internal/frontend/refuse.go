package frontend

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
)

// refuse fails the whole of a request about the cluster, in each place where
// Kafka's reply carries the error.
func refuse(request kmsg.Request, err error) kmsg.Response {
	code, message := fault.Code(err), fault.Message(err)
	response := request.ResponseKind()
	switch r := response.(type) {
	case *kmsg.DescribeLogDirsResponse:
		r.ErrorCode = code
	case *kmsg.ListConfigResourcesResponse:
		r.ErrorCode = code
	case *kmsg.DescribeQuorumResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.UnregisterBrokerResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.DescribeACLsResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.DescribeClientQuotasResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.CreateACLsResponse:
		for range request.(*kmsg.CreateACLsRequest).Creations {
			r.Results = append(r.Results, kmsg.CreateACLsResponseResult{ErrorCode: code, ErrorMessage: message})
		}
	case *kmsg.DeleteACLsResponse:
		for range request.(*kmsg.DeleteACLsRequest).Filters {
			r.Results = append(r.Results, kmsg.DeleteACLsResponseResult{ErrorCode: code, ErrorMessage: message})
		}
	case *kmsg.AlterClientQuotasResponse:
		for _, entry := range request.(*kmsg.AlterClientQuotasRequest).Entries {
			r.Entries = append(r.Entries, quotaResult(entry, err))
		}
	case *kmsg.DescribeUserSCRAMCredentialsResponse:
		r.ErrorCode, r.ErrorMessage = code, message
		for range request.(*kmsg.DescribeUserSCRAMCredentialsRequest).Users {
			r.Results = append(r.Results, kmsg.DescribeUserSCRAMCredentialsResponseResult{ErrorCode: code, ErrorMessage: message})
		}
	case *kmsg.AlterUserSCRAMCredentialsResponse:
		for _, change := range userChanges(request.(*kmsg.AlterUserSCRAMCredentialsRequest)) {
			r.Results = append(r.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: change.Name, ErrorCode: code, ErrorMessage: message})
		}
	default:
		refusePartitions(request, response, code, message)
	}
	return response
}

func refusePartitions(request kmsg.Request, response kmsg.Response, code int16, message *string) {
	switch r := response.(type) {
	case *kmsg.ElectLeadersResponse:
		r.ErrorCode = code
		for _, t := range request.(*kmsg.ElectLeadersRequest).Topics {
			topic := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: p, ErrorCode: code, ErrorMessage: message})
			}
			r.Topics = append(r.Topics, topic)
		}
	case *kmsg.AlterPartitionAssignmentsResponse:
		r.ErrorCode, r.ErrorMessage = code, message
		for _, t := range request.(*kmsg.AlterPartitionAssignmentsRequest).Topics {
			topic := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions,
					kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: code, ErrorMessage: message})
			}
			r.Topics = append(r.Topics, topic)
		}
	case *kmsg.ListPartitionReassignmentsResponse:
		r.ErrorCode, r.ErrorMessage = code, message
		for _, t := range request.(*kmsg.ListPartitionReassignmentsRequest).Topics {
			topic := kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{Partition: p})
			}
			r.Topics = append(r.Topics, topic)
		}
	case *kmsg.WriteTxnMarkersResponse:
		for _, m := range request.(*kmsg.WriteTxnMarkersRequest).Markers {
			marker := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
			for _, t := range m.Topics {
				topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
				for _, p := range t.Partitions {
					topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: p, ErrorCode: code})
				}
				marker.Topics = append(marker.Topics, topic)
			}
			r.Markers = append(r.Markers, marker)
		}
	default:
		panic("there is no refusal for " + kmsg.NameForKey(request.Key()))
	}
}
