package transactions

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

// Replay applies one record of the log.
func (c *Coordinator) Replay(record coordinator.Record) error {
	id, err := decodeKey(record.Key)
	if errors.Is(err, errForeignKey) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("transaction log key: %w", err)
	}
	if record.Value == nil {
		delete(c.transactions, id)
		return nil
	}
	txn, err := decodeValue(id, record.Value)
	if err != nil {
		return fmt.Errorf("transaction log value of %q: %w", id, err)
	}
	c.transactions[id] = txn
	return nil
}

// Resume ends loading. Timeouts run on from the times in the log, and decided
// transactions send all their markers again.
func (c *Coordinator) Resume(now time.Time, topics coordinator.Topics, out *coordinator.Effects) {
	c.topics = topics
	for _, id := range slices.Sorted(maps.Keys(c.transactions)) {
		c.pursue(step{now, out}, c.transactions[id])
	}
}

// write makes txn the state of its id, and starts what that state calls for.
func (c *Coordinator) write(s step, txn transaction) {
	txn.updatedMillis = s.now.UnixMilli()
	record := coordinator.Record{Key: encodeKey(txn.id), Value: encodeValue(txn)}

	// Each add lists every partition so far, so a burst needs only its last.
	last := len(s.out.Records) - 1
	grows := txn.state == ongoing && c.transactions[txn.id].state == ongoing
	if grows && last >= 0 && bytes.Equal(s.out.Records[last].Key, record.Key) {
		s.out.Records = s.out.Records[:last]
	}
	c.emit(s, record)
	c.pursue(s, txn)
}

// emit changes live state the way a load does, so that the two cannot differ.
func (c *Coordinator) emit(s step, record coordinator.Record) {
	if err := c.Replay(record); err != nil {
		panic(fmt.Errorf("transactions: wrote an unreadable record: %w", err))
	}
	s.out.Records = append(s.out.Records, record)
}

// pursue arranges the one event that moves txn on if its producer falls silent.
func (c *Coordinator) pursue(s step, txn transaction) {
	switch {
	case txn.landing():
		c.deadlines.Cancel(txn.id)
		s.out.Markers = append(s.out.Markers, coordinator.Markers{
			TransactionalID: txn.id,
			Producer:        txn.producer,
			Commit:          txn.committed(),
			Version:         int8(txn.protocol),
			Partitions:      slices.Clone(txn.partitions),
		})
	case txn.state == ongoing:
		c.deadlines.Set(txn.id, time.UnixMilli(txn.startedMillis+int64(txn.timeoutMillis)))
	default:
		c.deadlines.Set(txn.id, time.UnixMilli(txn.updatedMillis).Add(c.config.IDExpiration))
	}
}
