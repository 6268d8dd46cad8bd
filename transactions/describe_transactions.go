package transactions

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type description = kmsg.DescribeTransactionsResponseTransactionState

func (c *Coordinator) describe(req *kmsg.DescribeTransactionsRequest) kmsg.Response {
	return describeResponse(req, func(id string) description {
		if !validID(id) {
			return description{ErrorCode: kerr.InvalidRequest.Code}
		}
		txn, ok := c.transactions[id]
		if !ok {
			return description{ErrorCode: kerr.TransactionalIDNotFound.Code}
		}
		return txn.description()
	})
}

func (t transaction) description() description {
	d := description{
		State:          t.state.String(),
		TimeoutMillis:  t.timeoutMillis,
		StartTimestamp: t.startedMillis,
		ProducerID:     t.producer.ID,
		ProducerEpoch:  t.producer.Epoch,
	}
	for topic, numbers := range t.partitions.byTopic() {
		d.Topics = append(d.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: topic, Partitions: numbers})
	}
	return d
}

func describeResponse(req *kmsg.DescribeTransactionsRequest, describe func(id string) description) kmsg.Response {
	resp := responseTo[*kmsg.DescribeTransactionsResponse](req)
	for _, id := range req.TransactionalIDs {
		d := describe(id)
		d.TransactionalID = id
		resp.TransactionStates = append(resp.TransactionStates, d)
	}
	return resp
}
