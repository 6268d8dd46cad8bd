package actors

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/transactions"
)

const checkTransactionVersion = 5

// checkTransaction asks a transaction's coordinator whether a partition is part
// of it. If the coordinator cannot say just now, the error is CoordinatorLoadInProgress.
func (n *Node) checkTransaction(ctx context.Context, check partitions.Check, topic string, partition int32) error {
	_, p, err := n.CoordinatorOf(controller.TransactionsTopic, check.TransactionalID)
	if err != nil {
		return kerr.InvalidProducerIDMapping
	}
	request := &kmsg.AddPartitionsToTxnRequest{Version: checkTransactionVersion, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
		TransactionalID: check.TransactionalID, ProducerID: check.Producer.ID, ProducerEpoch: check.Producer.Epoch, VerifyOnly: !check.Join,
		Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: topic, Partitions: []int32{partition}}},
	}}}
	err = kerr.CoordinatorLoadInProgress
	if response, failure := n.ask(ctx, p.Leader, checkTransactionCall, request); failure == nil {
		for _, txn := range response.(*kmsg.AddPartitionsToTxnResponse).Transactions {
			err = kerr.ErrorForCode(txn.Topics[0].Partitions[0].ErrorCode)
		}
	}
	switch fault.Code(err) {
	case kerr.ProducerFenced.Code:
		return kerr.InvalidProducerEpoch
	case kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code, kerr.UnknownTopicOrPartition.Code:
		return kerr.CoordinatorLoadInProgress
	}
	return err
}

func (n *Node) answerCheck(ctx context.Context, request *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	if len(request.Transactions) != 1 {
		return transactions.Refuse(request, kerr.InvalidRequest.Code)
	}
	id, _, err := n.CoordinatorOf(controller.TransactionsTopic, request.Transactions[0].TransactionalID)
	if err == nil {
		var response kmsg.Response
		if response, err = n.Coordinate(ctx, id, Client{}, request); err == nil {
			return response
		}
	}
	return transactions.Refuse(request, fault.Code(err))
}
