package partitions

import "github.com/troupe-broker/troupe/internal/batch"

// Effects is what a Replica asks of its actor, to be done in the order of the
// fields. Slow work reports back through the Replica's methods.
type Effects struct {
	// Cut must be durable before the next input, which must be Reloaded.
	Cut *Cut
	// Writes are appended to the log. Report with Stored.
	Writes []Write
	// Trim, unless zero, is the log's new start. SyncTrim wants it durable at once.
	Trim     int64
	SyncTrim bool

	Appends []Push
	Acks    []Return
	// Reads fetch batches that a follower lacks. Report with Loaded.
	Reads []Read
	// Checks ask a transaction coordinator. Report with Checked.
	Checks []Check
	// Proposals go to the controller, whose answer is a new Assignment.
	Proposals []Proposal

	// Answers are released last, once the new View has been published.
	Answers []Answer
}

// Reset empties the effects for reuse.
func (e *Effects) Reset() {
	*e = Effects{
		Writes: emptied(e.Writes), Appends: emptied(e.Appends), Acks: emptied(e.Acks), Answers: emptied(e.Answers),
	}
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

// Cut drops the offsets from End onwards. If Origin is set, it drops the whole
// log instead, which then starts at End with that encoded Ledger.
type Cut struct {
	End    int64
	Origin []byte
}

// Write is a batch for the log. Awaited asks to hear as soon as it is written,
// and not only once it is durable.
type Write struct {
	Batch   batch.Batch
	Awaited bool
}

// Push is an Append for a follower. Its batches are lent only for this step.
type Push struct {
	To int32
	Append
}

// Return is an Ack for a leader.
type Return struct {
	To int32
	Ack
}

// Read asks for batches from an offset on, for a follower that is behind.
type Read struct {
	Follower  int32
	Epoch     int32
	From, End int64
	// Throttled reads serve a reassignment, which must not crowd out clients.
	Throttled bool
}

// Check asks whether this partition is part of a producer's open transaction.
type Check struct {
	Ticket          uint64
	TransactionalID string
	Producer        batch.Producer
	// Join asks to make it so, which is how the second protocol adds partitions.
	Join bool
}

// ProposalKind says what a replica wants of the controller.
type ProposalKind uint8

// The kinds of proposal.
const (
	// ChangeISR replaces the in-sync replicas with Proposal.ISR.
	ChangeISR ProposalKind = iota + 1
	// RenewEpoch asks for a new leader epoch, for a leader that lost its memory.
	RenewEpoch
	// ReportEnd tells how much of the log is durable, for an election that must compare.
	ReportEnd
	// ReportDamage asks to be counted on no longer, if others can be, and for a
	// new leader epoch, which voids the Acks that it has sent.
	ReportDamage
)

// Proposal is a replica's request to the controller. It is void unless the
// partition is still at the given epoch and, for ChangeISR, version.
type Proposal struct {
	Kind        ProposalKind
	From        Incarnation
	LeaderEpoch int32
	Version     int32         `json:",omitempty"`
	ISR         []Incarnation `json:",omitempty"`
	LastEpoch   int32         `json:",omitempty"`
	End         int64         `json:",omitempty"`
}

// Incarnation is one run of a broker, from a start to a stop.
type Incarnation struct {
	Node        int32
	BrokerEpoch int64
}

// Answer ends a Produce or a DeleteRecords.
type Answer struct {
	Caller any
	Err    error
	// Offset is the batch's first offset, or the log's start after a deletion.
	Offset int64
	// Timestamp is the greatest in the batch, as it was first stored.
	Timestamp int64
	Start     int64
}
