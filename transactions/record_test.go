package transactions

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

func unhex(tb testing.TB, fields ...string) []byte {
	tb.Helper()
	raw, err := hex.DecodeString(strings.ReplaceAll(strings.Join(fields, ""), " ", ""))
	if err != nil {
		tb.Fatal(err)
	}
	return raw
}

func rolloverValue(tb testing.TB) []byte {
	return unhex(tb,
		"0001 0000000000000007 7fff",        // Version, producer id, epoch.
		"0000ea60 02",                       // Timeout, PrepareCommit.
		"02 07 6f7264657273 02 00000000 00", // Partition 0 of orders.
		"000001a3185c5000 000001a3185c5000", // Updated, started.
		"04",                                // Tagged fields:
		"00 08 0000000000000007",            // previous producer id,
		"01 08 0000000000000064",            // next producer id,
		"02 02 0002",                        // transaction version,
		"904e 02 7ffe",                      // previous epoch.
	)
}

func inflexibleValue(tb testing.TB) []byte {
	return unhex(tb,
		"0000 0000000000000007 0003 0000ea60 03",
		"00000001 0006 6f7264657273 00000002 00000002 00000001",
		"000001a3185c5000 000001a3185c5000",
	)
}

func TestRecordsHaveKafkasLayout(t *testing.T) {
	f, _ := whileLanding(t, at(7, lastEpoch))
	equal(t, "records", f.last.Records, []coordinator.Record{{Key: unhex(t, "0000 0003 6a6f62"), Value: rolloverValue(t)}})
}

func TestAVersion0ValueLoads(t *testing.T) {
	f := newFixture(t, coordinator.Record{Key: encodeKey(testID), Value: inflexibleValue(t)})
	f.marked(at(7, 3), false, epochPerSession, orders(1), orders(2))
}

func TestReplaySkipsForeignKeysAndReportsDamage(t *testing.T) {
	c := New(Config{})
	if err := c.Replay(coordinator.Record{Key: unhex(t, "0009 ff"), Value: []byte("later")}); err != nil {
		t.Errorf("foreign key: %v", err)
	}
	changed := func(index int, to byte) []byte {
		value := rolloverValue(t)
		value[index] = to
		return value
	}
	key := encodeKey(testID)
	for name, record := range map[string]coordinator.Record{
		"no key":        {Value: rolloverValue(t)},
		"short key":     {Key: key[:5], Value: rolloverValue(t)},
		"empty value":   {Key: key, Value: []byte{}},
		"short value":   {Key: key, Value: rolloverValue(t)[:20]},
		"later version": {Key: key, Value: changed(1, 2)},
		"unknown state": {Key: key, Value: changed(16, 6)},
	} {
		if c.Replay(record) == nil {
			t.Errorf("%s: no error", name)
		}
	}
	equal(t, "ids", len(c.transactions), 0)
}

// FuzzReplay checks that whatever loads is written back without loss.
func FuzzReplay(f *testing.F) {
	f.Add(encodeKey(testID), rolloverValue(f))
	f.Add(encodeKey(testID), inflexibleValue(f))
	f.Add(encodeKey(testID), idleRecord(testID, at(7, 3)).Value)
	f.Fuzz(func(t *testing.T, key, value []byte) {
		c := New(Config{})
		if c.Replay(coordinator.Record{Key: key, Value: value}) != nil {
			return
		}
		for id, txn := range c.transactions {
			again := load(t, Config{}, []coordinator.Record{{Key: encodeKey(id), Value: encodeValue(txn)}})
			equal(t, "state", again.transactions, c.transactions)
		}
	})
}
