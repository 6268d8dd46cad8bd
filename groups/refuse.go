package groups

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Refuse builds the response that fails a whole request with code, wherever
// its version carries errors. A request that is not for a group coordinator
// gets a blank response.
//
// As in Kafka, COORDINATOR_LOAD_IN_PROGRESS is replaced where clients would
// take it as fatal: in Heartbeat, SyncGroup and TxnOffsetCommit before v2.
func Refuse(req kmsg.Request, code int16) kmsg.Response {
	switch req := req.(type) {
	case *kmsg.OffsetCommitRequest:
		return offsetCommitResponse(req, func(int) int16 { return code })
	case *kmsg.TxnOffsetCommitRequest:
		if req.Version < 2 {
			code = replaceLoading(code, kerr.CoordinatorNotAvailable)
		}
		return txnOffsetCommitResponse(req, func(int) int16 { return code })
	case *kmsg.OffsetFetchRequest:
		return offsetFetchResponse(req, func(asked kmsg.OffsetFetchRequestGroup) fetchedGroup {
			return fetchedGroup{Group: asked.Group, ErrorCode: code}
		})
	case *kmsg.DescribeGroupsRequest:
		return describeGroupsResponse(req, func(_ string, g *kmsg.DescribeGroupsResponseGroup) { g.ErrorCode = code })
	case *kmsg.ConsumerGroupDescribeRequest:
		return consumerGroupDescribeResponse(req, func(_ string, g *kmsg.ConsumerGroupDescribeResponseGroup) { g.ErrorCode = code })
	case *kmsg.DeleteGroupsRequest:
		return deleteGroupsResponse(req, func(string) int16 { return code })
	default:
		return refuseAtTopLevel(req, code)
	}
}

func refuseAtTopLevel(req kmsg.Request, code int16) kmsg.Response {
	response := req.ResponseKind()
	switch resp := response.(type) {
	case *kmsg.JoinGroupResponse:
		resp.ErrorCode, resp.Generation, resp.MemberID = code, -1, req.(*kmsg.JoinGroupRequest).MemberID
	case *kmsg.SyncGroupResponse:
		resp.ErrorCode = replaceLoading(code, kerr.RebalanceInProgress)
	case *kmsg.HeartbeatResponse:
		resp.ErrorCode = replaceLoading(code, nil)
	case *kmsg.LeaveGroupResponse:
		resp.ErrorCode = code
	case *kmsg.OffsetDeleteResponse:
		resp.ErrorCode = code
	case *kmsg.ListGroupsResponse:
		resp.ErrorCode = code
	case *kmsg.ConsumerGroupHeartbeatResponse:
		resp.ErrorCode = code
	}
	return response
}

func replaceLoading(code int16, substitute *kerr.Error) int16 {
	if code == kerr.CoordinatorLoadInProgress.Code {
		return codeOf(substitute)
	}
	return code
}

func refuse(req kmsg.Request, err *kerr.Error) kmsg.Response { return Refuse(req, codeOf(err)) }

func codeOf(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
}
