package transactions

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

// Refuse builds the response that fails the whole of a request with one error
// code, or with its older equivalent if the request's version predates it. The
// request must be of a kind that Handle takes.
//
// AddPartitionsToTxn carries the code on each partition. Its top-level code is
// for what concerns no transaction: a request with none, or a sender that is no
// broker.
func Refuse(request kmsg.Request, code int16) kmsg.Response {
	code = codeFor(request, code)
	switch req := request.(type) {
	case *kmsg.InitProducerIDRequest:
		return initResponse(req, nobody(), code)
	case *kmsg.AddPartitionsToTxnRequest:
		resp := addResponse(req, func(coordinator.TopicPartition) int16 { return code })
		if req.Version >= firstBrokerVersion && (len(req.Transactions) == 0 || code == kerr.ClusterAuthorizationFailed.Code) {
			resp.ErrorCode = code
		}
		return resp
	case *kmsg.AddOffsetsToTxnRequest:
		resp := responseTo[*kmsg.AddOffsetsToTxnResponse](req)
		resp.ErrorCode = code
		return resp
	case *kmsg.EndTxnRequest:
		return endResponse(req, nobody(), code)
	case *kmsg.DescribeTransactionsRequest:
		return describeResponse(req, func(string) description { return description{ErrorCode: code} })
	case *kmsg.ListTransactionsRequest:
		resp := responseTo[*kmsg.ListTransactionsResponse](req)
		resp.ErrorCode = code
		return resp
	default:
		panic(misrouted(request))
	}
}

// codeFor is code as the sender of request understands it.
func codeFor(request kmsg.Request, code int16) int16 {
	var fencedSince, abortableSince int16
	switch request.(type) {
	case *kmsg.InitProducerIDRequest:
		fencedSince, abortableSince = 4, 5
	case *kmsg.AddPartitionsToTxnRequest:
		fencedSince, abortableSince = 2, 5
	case *kmsg.AddOffsetsToTxnRequest, *kmsg.EndTxnRequest:
		fencedSince, abortableSince = 2, 4
	}
	switch version := request.GetVersion(); {
	case code == kerr.ProducerFenced.Code && version < fencedSince:
		return kerr.InvalidProducerEpoch.Code
	case code == kerr.TransactionAbortable.Code && version < abortableSince:
		return kerr.InvalidTxnState.Code
	default:
		return code
	}
}

// responseTo is the blank response to request, at its version.
func responseTo[R kmsg.Response](request kmsg.Request) R {
	resp, _ := request.ResponseKind().(R)
	return resp
}
