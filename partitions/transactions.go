package partitions

import (
	"math"
	"slices"
	"sort"
)

// unstable is a transaction that holds back read_committed readers: it is open,
// or its marker is not yet committed and so might be truncated.
type unstable struct {
	ProducerID int64
	First      int64
	Marker     int64 // math.MaxInt64 while it is open.
}

// AbortedTxn is a run of one producer's records that readers must skip.
type AbortedTxn struct {
	ProducerID    int64
	First, Marker int64
	// Decided is an offset below which every transaction had ended by Marker.
	Decided int64
}

// Aborted is a log's aborted transactions in order of their markers. A slice of
// it is never overwritten.
type Aborted []AbortedTxn

// Overlapping returns those that reach into the offsets from up to end.
func (a Aborted) Overlapping(from, end int64) (found []AbortedTxn) {
	for _, txn := range a.since(from) {
		if txn.First < end {
			found = append(found, txn)
		}
		if txn.Decided >= end {
			break
		}
	}
	return found
}

func (a Aborted) since(offset int64) Aborted {
	return a[sort.Search(len(a), func(i int) bool { return a[i].Marker >= offset }):]
}

func (l *Ledger) beginTransaction(p *Producer, offset int64) {
	p.TxnStart = offset
	l.unstable = append(l.unstable, unstable{p.ID, offset, math.MaxInt64})
}

func (l *Ledger) endTransaction(p *Producer, marker int64, commit bool) {
	decided := marker + 1
	for i := range l.unstable {
		if txn := &l.unstable[i]; txn.First == p.TxnStart {
			txn.Marker = marker
		} else if txn.Marker == math.MaxInt64 {
			decided = min(decided, txn.First)
		}
	}
	if !commit {
		l.aborted = append(l.aborted, AbortedTxn{p.ID, p.TxnStart, marker, decided})
	}
	p.TxnStart = noOffset
}

// settle forgets the transactions whose markers are committed, and returns the
// last stable offset.
func (l *Ledger) settle(highWatermark int64) int64 {
	l.unstable = slices.DeleteFunc(l.unstable, func(txn unstable) bool { return txn.Marker < highWatermark })
	if len(l.unstable) > 0 {
		return min(highWatermark, l.unstable[0].First)
	}
	return highWatermark
}
