package transactions

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

// endTxn commits or aborts. From version 5 it also raises the epoch, and the
// reply tells the producer who it is now.
func (c *Coordinator) endTxn(s step, req *kmsg.EndTxnRequest) (kmsg.Response, *kerr.Error) {
	txn, refusal := c.lookup(req.TransactionalID)
	if refusal != nil {
		return nil, refusal
	}
	caller := coordinator.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	spoken, endedByCaller := epochPerSession, caller == txn.owner()
	if req.Version >= 5 {
		spoken, endedByCaller = epochPerTransaction, txn.ownerWas(caller)
	}

	// A repeat does not wait for markers. The outcome is already fixed, and with
	// an unchanged epoch it could wake up behind an add and end the next transaction.
	if txn.decided() && endedByCaller {
		if req.Commit != txn.committed() {
			return nil, kerr.InvalidTxnState
		}
		return endResponse(req, txn.owner(), 0), nil
	}

	if refusal = txn.admit(caller); refusal != nil {
		return nil, refusal
	}
	if txn.state != ongoing {
		if req.Commit || spoken == epochPerSession {
			return nil, kerr.InvalidTxnState
		}
		// The producer cannot know whether its writes have opened a transaction,
		// and needs a new epoch to fence those still on their way.
		txn.startedMillis = s.now.UnixMilli()
	}
	if spoken == epochPerTransaction {
		if txn, refusal = txn.withNextEpoch(c.config.NextProducerID); refusal != nil {
			return nil, refusal
		}
	}
	txn.protocol = spoken
	c.decide(s, txn, req.Commit)
	return endResponse(req, txn.owner(), 0), nil
}

// fence aborts an open transaction at a higher epoch, so that its markers shut
// the producer out of its partitions. Only heir may claim that epoch.
func (c *Coordinator) fence(s step, txn transaction, heir coordinator.Producer) *kerr.Error {
	txn, refusal := txn.withNextEpoch(c.config.NextProducerID)
	if refusal != nil {
		return refusal
	}
	txn.protocol, txn.previous = epochPerTransaction, heir
	c.decide(s, txn, false)
	return nil
}

// decide writes the record that fixes a transaction's outcome.
func (c *Coordinator) decide(s step, txn transaction, commit bool) {
	txn.state = prepareAbort
	if commit {
		txn.state = prepareCommit
	}
	if len(txn.partitions) == 0 {
		txn = txn.completed()
	}
	c.write(s, txn)
}

// MarkersWritten completes a decided transaction and, in the same step, serves
// the calls that waited for it. It must come once for each Markers.
func (c *Coordinator) MarkersWritten(now time.Time, transactionalID string, out *coordinator.Effects) {
	txn := c.transactions[transactionalID]
	if !txn.landing() {
		return
	}
	s := step{now, out}
	c.write(s, txn.completed())
	for _, call := range c.parked.take(transactionalID) {
		c.serve(s, call)
	}
}

func endResponse(req *kmsg.EndTxnRequest, producer coordinator.Producer, code int16) kmsg.Response {
	resp := responseTo[*kmsg.EndTxnResponse](req)
	resp.ErrorCode, resp.ProducerID, resp.ProducerEpoch = code, producer.ID, producer.Epoch
	return resp
}
