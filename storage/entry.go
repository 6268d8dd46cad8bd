package storage

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
)

// entryKind is kept in Badger's user-meta byte.
type entryKind byte

const (
	// A segmentEntry begins a segment. Its value is a segmentHeader.
	segmentEntry entryKind = iota + 1
	// A batchEntry holds the batch that follows the segment's previous one.
	batchEntry
	// A batchAfterHoleEntry holds a batch before which compaction left a hole.
	// Any other gap in a segment is damage.
	batchAfterHoleEntry
)

// entryKey orders a volume's entries by segment and offset, which makes
// Badger's table the offset index. With the timestamp it is the time index too.
type entryKey struct {
	segment      uint64
	end          int64 // The offset after the batch, or 0 for a segmentEntry.
	maxTimestamp int64
}

const keyBytes = 24

func (k entryKey) appendTo(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, k.segment)
	dst = binary.BigEndian.AppendUint64(dst, uint64(k.end))
	return binary.BigEndian.AppendUint64(dst, uint64(k.maxTimestamp))
}

func parseKey(key []byte) entryKey {
	return entryKey{
		segment:      binary.BigEndian.Uint64(key),
		end:          int64(binary.BigEndian.Uint64(key[8:])),
		maxTimestamp: int64(binary.BigEndian.Uint64(key[16:])),
	}
}

// commitNote is the Badger version of every entry in one commit. It tells
// recovery where in the value log the commit ends, and how much of the log was
// synced when the commit began. Both only rise, as versions must.
type commitNote struct{ synced, end int64 }

func (n commitNote) version() uint64 { return uint64(n.synced)<<32 | uint64(n.end) }

func parseNote(version uint64) commitNote {
	return commitNote{synced: int64(version >> 32), end: int64(uint32(version))}
}

// Badger's value log and write-ahead log share one layout: a file header, then
// entries of meta, user meta, three varints (key length, value length,
// expiry), key, inverted version, value and CRC-32C. Recovery reads the first
// and writes the second.
const (
	logFileHeaderBytes = 20
	versionedKeyBytes  = keyBytes + 8
	valuePointerMeta   = 1 << 1
	valuePointerBytes  = 12
)

// entryBytes is the room that an entry takes in either log.
func entryBytes(valueBytes int) int64 {
	lengthBytes := (bits.Len(uint(valueBytes)|1) + 6) / 7
	return int64(4 + lengthBytes + versionedKeyBytes + valueBytes + crc32.Size)
}

// valueBytes undoes entryBytes.
func valueBytes(entry int64) int {
	size := int(entry - entryBytes(0))
	for size > 0 && entryBytes(size) > entry { // Its length takes more than one byte.
		size--
	}
	return size
}

// entrySize reads the size of the value-log entry that head begins, if it
// looks like one of ours.
func entrySize(head []byte) (size int64, valueBytes int, ok bool) {
	if len(head) < 4 || head[0] != 0 || head[2] != versionedKeyBytes ||
		entryKind(head[1]) < segmentEntry || entryKind(head[1]) > batchAfterHoleEntry {
		return 0, 0, false
	}
	length, n := binary.Uvarint(head[3:])
	if n <= 0 || length < minValueBytes || length > maxVolumeBytes {
		return 0, 0, false
	}
	return entryBytes(int(length)), int(length), true
}

// rawEntry is one whole entry of a value log.
type rawEntry struct {
	bytes      []byte
	valueBytes int
}

func (e rawEntry) intact() bool {
	body := len(e.bytes) - crc32.Size
	return checksum(e.bytes[:body]) == binary.BigEndian.Uint32(e.bytes[body:])
}

func (e rawEntry) kind() entryKind { return entryKind(e.bytes[1]) }
func (e rawEntry) valueAt() int    { return len(e.bytes) - crc32.Size - e.valueBytes }
func (e rawEntry) value() []byte   { return e.bytes[e.valueAt():][:e.valueBytes] }

func (e rawEntry) versionedKey() []byte {
	return e.bytes[e.valueAt()-versionedKeyBytes : e.valueAt()]
}

func (e rawEntry) note() commitNote {
	return parseNote(^binary.BigEndian.Uint64(e.versionedKey()[keyBytes:]))
}

// appendPointer adds to a write-ahead log the entry that Badger would have
// written for e, which lies at the given position of the value log.
func appendPointer(wal []byte, e rawEntry, position int64) []byte {
	start := len(wal)
	wal = append(wal, valuePointerMeta, byte(e.kind()), versionedKeyBytes, valuePointerBytes, 0)
	wal = append(wal, e.versionedKey()...)
	for _, field := range [...]uint32{1, uint32(len(e.bytes)), uint32(position)} { // File, length, offset.
		wal = binary.NativeEndian.AppendUint32(wal, field)
	}
	return binary.BigEndian.AppendUint32(wal, checksum(wal[start:]))
}

// changeKind amends an entry that appendPointer made.
func changeKind(pointer []byte, kind entryKind) {
	body := len(pointer) - crc32.Size
	pointer[1] = byte(kind)
	binary.BigEndian.PutUint32(pointer[body:], checksum(pointer[:body]))
}

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }
