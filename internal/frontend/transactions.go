package frontend

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/transactions"
)

// These are the transaction APIs that need more than passing on.

func (c *call) addPartitionsToTxn(request *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	if request.Version < 4 {
		return c.askTransaction(request.TransactionalID, request)
	}
	return askEach(request,
		func(r *kmsg.AddPartitionsToTxnRequest) *[]kmsg.AddPartitionsToTxnRequestTransaction {
			return &r.Transactions
		},
		func(r *kmsg.AddPartitionsToTxnResponse) *[]kmsg.AddPartitionsToTxnResponseTransaction {
			return &r.Transactions
		},
		func(t kmsg.AddPartitionsToTxnRequestTransaction, r kmsg.Request) kmsg.Response {
			return c.askTransaction(t.TransactionalID, r)
		})
}

func (c *call) describeTransactions(request *kmsg.DescribeTransactionsRequest) kmsg.Response {
	return askEach(request,
		func(r *kmsg.DescribeTransactionsRequest) *[]string { return &r.TransactionalIDs },
		func(r *kmsg.DescribeTransactionsResponse) *[]kmsg.DescribeTransactionsResponseTransactionState {
			return &r.TransactionStates
		},
		c.askTransaction)
}

func (c *call) listTransactions(request *kmsg.ListTransactionsRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.ListTransactionsResponse)
	err := c.askLocal(controller.TransactionsTopic, request, func(answer kmsg.Response) {
		part := answer.(*kmsg.ListTransactionsResponse)
		response.ErrorCode, response.UnknownStateFilters = part.ErrorCode, part.UnknownStateFilters // The same from each.
		response.TransactionStates = append(response.TransactionStates, part.TransactionStates...)
	})
	if err != nil { // A partial list would pass for a whole one.
		return transactions.Refuse(request, kerr.CoordinatorLoadInProgress.Code)
	}
	return response
}

// writeTxnMarkers is how an operator aborts a transaction by hand.
func (c *call) writeTxnMarkers(request *kmsg.WriteTxnMarkersRequest) kmsg.Response {
	defer c.within(0)()
	return c.node.WriteMarkers(c.ctx, request)
}
