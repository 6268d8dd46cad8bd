package transactions

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

// MaxIDs limits the transactional ids of one coordinator.
const MaxIDs = 100_000

// initProducerID gives the caller an epoch that nobody has written with. A new
// instance names no producer and always takes the id over. From version 3, one
// that recovers from an error names itself, and must still be the owner (KIP-360).
func (c *Coordinator) initProducerID(s step, req *kmsg.InitProducerIDRequest) (kmsg.Response, *kerr.Error) {
	caller := nobody()
	if req.Version >= 3 {
		caller = coordinator.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	}
	if req.TransactionalID == nil || !validID(*req.TransactionalID) || (caller.ID == none) != (caller.Epoch == none) {
		return nil, kerr.InvalidRequest
	}
	timeout := time.Duration(req.TransactionTimeoutMillis) * time.Millisecond
	if timeout <= 0 || timeout > c.config.MaxTimeout {
		return nil, kerr.InvalidTransactionTimeout
	}

	id := *req.TransactionalID
	if refusal := c.makeWayFor(s, id, caller); refusal != nil {
		return nil, refusal
	}
	txn, known := c.transactions[id]
	repeated := known && txn.ownerWas(caller)
	if !repeated {
		var refusal *kerr.Error
		if txn, refusal = c.nextSession(id); refusal != nil {
			return nil, refusal
		}
	}
	if !repeated || txn.state != empty || txn.timeoutMillis != req.TransactionTimeoutMillis {
		txn = txn.atRest(empty)
		txn.previous, txn.timeoutMillis, txn.startedMillis = caller, req.TransactionTimeoutMillis, none
		c.write(s, txn)
	}
	return initResponse(req, txn.producer, 0), nil
}

// makeWayFor succeeds once id has no transaction left, aborting any that is open.
func (c *Coordinator) makeWayFor(s step, id string, caller coordinator.Producer) *kerr.Error {
	txn, known := c.transactions[id]
	if !known {
		return nil
	}
	if caller != nobody() && caller != txn.owner() && !txn.ownerWas(caller) {
		return kerr.ProducerFenced
	}
	if txn.state == ongoing {
		if refusal := c.fence(s, txn, caller); refusal != nil {
			return refusal
		}
	}
	if c.transactions[id].landing() {
		return kerr.ConcurrentTransactions
	}
	return nil
}

// nextSession is id's state with an unused epoch, of a new producer id if need be.
func (c *Coordinator) nextSession(id string) (transaction, *kerr.Error) {
	txn, known := c.transactions[id]
	if !known && len(c.transactions) >= MaxIDs {
		return txn, kerr.PolicyViolation
	} else if !known {
		// A new id is like one that has run out of epochs.
		txn = transaction{id: id, protocol: epochPerSession, producer: coordinator.Producer{ID: none, Epoch: lastEpoch}}
	}
	return txn.withNextEpoch(c.config.NextProducerID)
}

func initResponse(req *kmsg.InitProducerIDRequest, producer coordinator.Producer, code int16) kmsg.Response {
	resp := responseTo[*kmsg.InitProducerIDResponse](req)
	resp.ErrorCode, resp.ProducerID, resp.ProducerEpoch = code, producer.ID, producer.Epoch
	return resp
}
