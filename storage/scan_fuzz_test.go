package storage

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// appendCommit adds a commit of one batch to a value log that is synced up to it.
func appendCommit(log []byte, end int64, value []byte) []byte {
	start := len(log)
	note := commitNote{synced: int64(start), end: int64(start) + entryBytes(len(value))}
	log = append(binary.AppendUvarint(append(log, 0, byte(batchEntry), versionedKeyBytes), uint64(len(value))), 0)
	log = binary.BigEndian.AppendUint64(entryKey{segment: 1, end: end}.appendTo(log), ^note.version())
	log = append(log, value...)
	return binary.BigEndian.AppendUint32(log, checksum(log[start:]))
}

// Whatever overwrites part of a synced value log, a scan keeps every entry that
// it left alone, and reports damage if it lost any.
func FuzzScanValues(f *testing.F) {
	clean, starts := make([]byte, logFileHeaderBytes), []int(nil)
	for i := range 5 {
		starts = append(starts, len(clean))
		clean = appendCommit(clean, int64(i+1), bytes.Repeat([]byte{versionedKeyBytes}, minValueBytes+40*i))
	}
	starts = append(starts, len(clean))
	f.Add(uint16(0), []byte{})
	f.Add(uint16(starts[1]+3), []byte{0xff, 0xff, 0xff, 0x7f})
	f.Add(uint16(starts[2]+9), clean[starts[0]:starts[1]])
	f.Add(uint16(starts[4]), make([]byte, 100))
	path := filepath.Join(f.TempDir(), "values")
	f.Fuzz(func(t *testing.T, at uint16, garbage []byte) {
		log := slices.Clone(clean)
		copy(log[int(at)%len(log):], garbage)
		if err := os.WriteFile(path, log, 0o600); err != nil {
			t.Fatal(err)
		}
		result, err := scanValues(path, int64(len(log)))
		if err != nil {
			t.Fatal(err)
		}
		for i := range len(starts) - 1 {
			kept := slices.ContainsFunc(result.entries, func(e scannedEntry) bool { return e.key.end == int64(i+1) })
			if intact := bytes.Equal(log[starts[i]:starts[i+1]], clean[starts[i]:starts[i+1]]); !kept && (intact || !result.damaged) {
				t.Fatalf("entry %d is lost; intact: %v, damage reported: %v", i, intact, result.damaged)
			}
		}
	})
}
