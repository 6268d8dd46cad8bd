package storage

import (
	"math"

	"github.com/dgraph-io/badger/v4"
)

// leastUnmapBytes is where unmapping begins to save more than it costs.
const leastUnmapBytes = 32 << 10

// mapping is Badger's mapping of an active value log, from some offset to its end.
type mapping struct {
	from  int64
	bytes []byte
}

// unmap comes before a sync of the given range. Linux would otherwise interrupt
// every core for each mapped page that it writes, which was a fifth of all the work.
func (v *activeVolume) unmap(from, to int64) {
	if to-from < leastUnmapBytes {
		return
	} else if v.mapping.bytes == nil {
		v.mapping = findMapping(v.writable)
	}
	if m := v.mapping; m.bytes != nil {
		from, to = max(from, m.from+pageBytes-1)&^(pageBytes-1), to&^(pageBytes-1)
		if from < to {
			unmapPages(m.bytes[from-m.from : to-m.from])
		}
	}
}

// findMapping relies on Badger lending values as slices of it. No copy would have
// such a capacity, so if that ever changes, it finds none.
func findMapping(db *badger.DB) (found mapping) {
	txn := db.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	it := txn.NewIterator(badger.IteratorOptions{})
	defer it.Close()
	if it.Rewind(); it.Valid() {
		_ = it.Item().Value(func(value []byte) error {
			if cap(value) >= maxValueLogBytes {
				found = mapping{2*maxValueLogBytes - int64(cap(value)), value[:cap(value)]}
			}
			return nil
		})
	}
	return found
}
