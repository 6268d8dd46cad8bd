// Package load generates traffic with franz-go, the same for every broker.
//
// The generator shares its cores with the broker that it measures, so it
// recycles records and allocates nothing per record of its own.
package load

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"
)

// A value starts with a serial number and the time at which it was due to be
// sent, so no two are alike. Random bytes or text fill the rest.
const (
	serialAt = 0
	dueAt    = 8
)

func randomValue(size int) []byte {
	value := make([]byte, size)
	_, _ = rand.Read(value) // It never fails.
	return value
}

func stamp(value []byte, serial int64, due time.Duration) {
	binary.LittleEndian.PutUint64(value[serialAt:], uint64(serial))
	binary.LittleEndian.PutUint64(value[dueAt:], uint64(due))
}

// dueTime returns when the value was to be sent, counted from its stream's origin.
func dueTime(value []byte) time.Duration {
	return time.Duration(binary.LittleEndian.Uint64(value[dueAt:]))
}

// A Tally summarises a set of records, whatever their order. A lost, doubled
// or altered record changes it.
type Tally struct {
	Records int64
	Bytes   int64
	digest  uint64
}

// Add counts one record, by its value.
func (t *Tally) Add(value []byte) {
	t.Records++
	t.Bytes += int64(len(value))
	t.digest += uint64(crc32.Checksum(value, crc32.MakeTable(crc32.Castagnoli)))
}

// Merge counts the records of another tally too.
func (t *Tally) Merge(other Tally) {
	t.Records += other.Records
	t.Bytes += other.Bytes
	t.digest += other.digest
}

// Verify fails unless the tally, of what was consumed, is that of what was produced.
func (t Tally) Verify(produced Tally) error {
	if t != produced {
		return fmt.Errorf("consumed %d records with digest %x, but produced %d with digest %x",
			t.Records, t.digest, produced.Records, produced.digest)
	}
	return nil
}
