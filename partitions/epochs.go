package partitions

import "sort"

// NoEpoch is the leader epoch of an offset that no log holds.
const NoEpoch int32 = -1

// EpochStart is the first offset that a leader wrote in its epoch.
type EpochStart struct {
	Epoch  int32
	Offset int64
}

// Epochs is a log's history of leaders, oldest first. It is never trimmed, so
// two logs can be compared at any offset. A slice of it is never overwritten.
type Epochs []EpochStart

// At is the epoch in which an offset was written.
func (e Epochs) At(offset int64) int32 {
	if later := e.firstAfter(offset); later > 0 {
		return e[later-1].Epoch
	}
	return NoEpoch
}

// EndOf returns the greatest epoch that is not above the given one, and where
// it ends in a log that ends at logEnd.
func (e Epochs) EndOf(epoch int32, logEnd int64) (found int32, end int64) {
	later := sort.Search(len(e), func(i int) bool { return e[i].Epoch > epoch })
	found, end = NoEpoch, logEnd
	if later > 0 {
		found = e[later-1].Epoch
	}
	if later < len(e) {
		end = e[later].Offset
	}
	return found, end
}

func (e Epochs) firstAfter(offset int64) int {
	return sort.Search(len(e), func(i int) bool { return e[i].Offset > offset })
}

func (e Epochs) last() int32 {
	if len(e) == 0 {
		return NoEpoch
	}
	return e[len(e)-1].Epoch
}
