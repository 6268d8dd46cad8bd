package transactions

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

const (
	empty          = kmsg.TransactionStateEmpty
	ongoing        = kmsg.TransactionStateOngoing
	prepareCommit  = kmsg.TransactionStatePrepareCommit
	prepareAbort   = kmsg.TransactionStatePrepareAbort
	completeCommit = kmsg.TransactionStateCompleteCommit
	completeAbort  = kmsg.TransactionStateCompleteAbort
)

// protocol is a value of Kafka's transaction.version feature.
type protocol int8

const (
	epochPerSession     protocol = 1
	epochPerTransaction protocol = 2
)

const (
	// none stands for an absent producer id, epoch or time, as it does in Kafka.
	none = -1
	// lastEpoch is the highest that a producer is given. The one above it is
	// kept for the markers that fence it.
	lastEpoch = math.MaxInt16 - 1
)

func nobody() coordinator.Producer { return coordinator.Producer{ID: none, Epoch: none} }

// transaction is the durable state of one transactional id: its producer, and
// that producer's current or latest transaction.
type transaction struct {
	id       string
	state    kmsg.TransactionState
	protocol protocol

	// producer is who writes the transaction or, once it is decided, whom its
	// markers name.
	producer coordinator.Producer
	// nextProducerID is set only while markers use up the last epoch.
	nextProducerID int64
	// previous is what the owner was called before its epoch rose, for as long
	// as it may not have heard of that. It is nobody once another has taken over.
	previous coordinator.Producer

	partitions partitionSet

	timeoutMillis int32
	startedMillis int64
	updatedMillis int64
}

// owner is the only producer that may start new work.
func (t transaction) owner() coordinator.Producer {
	if t.nextProducerID != none {
		return coordinator.Producer{ID: t.nextProducerID}
	}
	return t.producer
}

// ownerWas reports whether caller is the owner, one epoch behind.
func (t transaction) ownerWas(caller coordinator.Producer) bool {
	return caller != nobody() && caller == t.previous
}

// admit refuses all but the owner, and the owner too while markers are landing.
func (t transaction) admit(caller coordinator.Producer) *kerr.Error {
	switch owner := t.owner(); {
	case caller == owner && t.landing():
		return kerr.ConcurrentTransactions
	case caller == owner:
		return nil
	case caller.ID == owner.ID, caller.ID == t.producer.ID, t.ownerWas(caller):
		return kerr.ProducerFenced
	default:
		return kerr.InvalidProducerIDMapping
	}
}

// landing reports whether the outcome is decided but not yet on every partition.
func (t transaction) landing() bool {
	return t.state == prepareCommit || t.state == prepareAbort
}

func (t transaction) decided() bool {
	return t.state != empty && t.state != ongoing
}

func (t transaction) committed() bool {
	return t.state == prepareCommit || t.state == completeCommit
}

// completed is t once it has no markers left to write.
func (t transaction) completed() transaction {
	if t.committed() {
		return t.atRest(completeCommit)
	}
	return t.atRest(completeAbort)
}

// atRest is t in a state between transactions.
func (t transaction) atRest(state kmsg.TransactionState) transaction {
	t.state, t.partitions = state, nil
	t.producer, t.nextProducerID = t.owner(), none
	return t
}

// withNextEpoch is t with its producer fenced. Past the last epoch that takes a
// new producer id, which may not be at hand.
func (t transaction) withNextEpoch(nextProducerID func() (int64, bool)) (transaction, *kerr.Error) {
	t.previous = t.producer
	if t.producer.Epoch < lastEpoch {
		t.producer.Epoch++
		return t, nil
	}
	id, ok := nextProducerID()
	if !ok {
		return t, kerr.CoordinatorLoadInProgress
	}
	t.producer.Epoch, t.nextProducerID = lastEpoch+1, id
	return t, nil
}
