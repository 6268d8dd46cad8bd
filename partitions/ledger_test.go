package partitions_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/partitions"
)

func busyLedger() *partitions.Ledger {
	ledger := partitions.NewLedger(0)
	for i, b := range []batch.Batch{numbered(7, 0, 3), inTransaction(8, 0, 0), marker(8, 0, batch.Marker{}), inTransaction(8, 0, 1)} {
		b.Stamp(ledger.End(), int32(i/2))
		ledger.Apply(b, time.UnixMilli(5))
	}
	return ledger
}

func TestALedgerCutShortIsRefused(t *testing.T) {
	whole := busyLedger().Encode()
	for size := range len(whole) + 1 {
		if _, err := partitions.DecodeLedger(whole[:size]); (err == nil) != (size == len(whole)) {
			t.Errorf("%d bytes of %d: error %v", size, len(whole), err)
		}
	}
}

// FuzzDecodeLedger checks that whatever decodes is usable, and encodes the same again.
func FuzzDecodeLedger(f *testing.F) {
	f.Add(partitions.NewLedger(9).Encode())
	f.Add(busyLedger().Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		ledger, err := partitions.DecodeLedger(data)
		if err != nil {
			return
		}
		encoded := ledger.Encode()
		if again, err := partitions.DecodeLedger(encoded); err != nil || !bytes.Equal(again.Encode(), encoded) {
			t.Fatalf("the ledger changed on a round trip, with error %v", err)
		}
		ledger.Apply(marker(8, 0, batch.Marker{}), time.Time{})
		partitions.NewReplica(partitions.Config{}, ledger, 0).View().Aborted.Overlapping(0, ledger.End())
	})
}
