package partitions

// Marks are the offsets that a leader decides and its followers copy.
type Marks struct {
	// Start is the first offset that consumers may read.
	Start int64
	// HighWatermark is the first offset that is not committed.
	HighWatermark int64
	// Everywhere is the first offset that some replica, in sync or not, may
	// lack. Compaction keeps tombstones and markers from there on.
	Everywhere int64
}

// Append is a leader's message to a follower. It may be lost, repeated or late.
// With no batches it is a probe, and is answered at once.
type Append struct {
	Leader int32
	Epoch  int32
	// EpochStart is where the leader's log ended when it took over.
	EpochStart int64
	// The batches follow the offsets below Previous, of which the last was
	// written in PreviousEpoch. A log that agrees on that agrees on all before.
	Previous      int64
	PreviousEpoch int32
	Marks         Marks
	// Attempt counts the times that the leader has gone back for this follower.
	Attempt int32
	// CleanTo is an offset from which the leader has dropped no tombstone or marker.
	CleanTo int64
	// Origin, if set, is the encoded Ledger at Previous. The leader has nothing
	// older, so a follower that does not agree starts afresh from there.
	Origin  []byte
	Batches []byte
}

// Ack is a follower's message to its leader. Each one says all there is to say.
type Ack struct {
	Follower    int32
	BrokerEpoch int64
	Epoch       int32

	// Verified offsets are known to equal the leader's; Durable ones are stored too.
	Verified, Durable int64
	Marks             Marks

	// Refused is set if the log did not agree with an Append of that Attempt. The
	// hint is the last place where it might: an epoch, and where that ends.
	Refused   bool
	Attempt   int32
	HintEpoch int32
	HintEnd   int64
}
