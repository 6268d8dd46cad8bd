package storage

import (
	"bytes"
	"errors"
	"io"
	"os"
)

// zeroRunBytes of zeros in a row are taken for the unwritten rest of a value log.
const zeroRunBytes = 16 << 20

// scanned is what a value log was found to hold.
type scanned struct {
	entries []scannedEntry // In the order written, without the torn tail.
	wal     []byte         // A write-ahead log that points to those entries.
	end     int64
	// damaged is set if something that had been synced is unreadable.
	damaged bool
}

type scannedEntry struct {
	kind   entryKind
	key    entryKey
	size   int
	header segmentHeader // Of a segmentEntry.
	note   commitNote
	walEnd int
}

// scanValues reads a value log without Badger, which would silently cut the
// file at its first bad entry.
//
// Unsynced pages reach the disk in any order, so good entries after a bad one
// prove nothing. What decides is whether any of them notes a sync beyond it: if
// so it is damage, and the rest is salvaged; if not, it begins a torn tail.
// A sealed volume's length is passed as synced.
func scanValues(path string, synced int64) (scanned, error) {
	result := scanned{wal: make([]byte, logFileHeaderBytes), end: logFileHeaderBytes}
	f, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		result.damaged = true
		return result, nil
	} else if err != nil {
		return result, err
	}
	defer func() { _ = f.Close() }() // It was only read.
	info, err := f.Stat()
	if err != nil {
		return result, err
	}

	file := window{file: f, size: info.Size()}
	var gaps []int64 // Where each unreadable stretch begins.
	at := int64(logFileHeaderBytes)
	for found := true; found; {
		e, ok := file.entryAt(at)
		if !ok {
			gaps = append(gaps, at)
			at, found = file.nextEntry(at + 1)
			continue
		}
		s := scannedEntry{kind: e.kind(), key: parseKey(e.versionedKey()), size: e.valueBytes, note: e.note()}
		if s.kind == segmentEntry {
			err = errors.Join(err, decode(e.value(), &s.header))
		}
		result.wal = appendPointer(result.wal, e, at)
		s.walEnd = len(result.wal)
		result.entries = append(result.entries, s)
		at, synced = at+int64(len(e.bytes)), max(synced, s.note.synced)
	}

	// Badger makes the file long, and cuts it to its last entry when sealing.
	last := gaps[len(gaps)-1]
	shortened := file.size < 2*maxValueLogBytes && file.size != last
	result.damaged = gaps[0] < synced || shortened
	torn := last
	for _, gap := range gaps {
		if gap >= synced {
			torn = gap
			break
		}
	}
	if result.keepCommitsUpTo(max(torn, synced)); result.damaged {
		result.distrustHoles(gaps[0])
	}
	return result, errors.Join(err, file.err)
}

func (s *scanned) keepCommitsUpTo(position int64) {
	walEnd, kept := logFileHeaderBytes, 0
	for _, e := range s.entries {
		if e.note.end > position {
			break
		}
		walEnd, s.end, kept = e.walEnd, e.note.end, kept+1
	}
	s.entries, s.wal = s.entries[:kept], s.wal[:walEnd]
}

// distrustHoles has every hole beyond a position read as damage, since it may
// hold a lost batch as well as those that compaction removed.
func (s *scanned) distrustHoles(position int64) {
	walStart := logFileHeaderBytes
	for _, e := range s.entries {
		if e.kind == batchAfterHoleEntry && e.note.end > position {
			changeKind(s.wal[walStart:e.walEnd], batchEntry)
		}
		walStart = e.walEnd
	}
}

// window reads a file through a sliding buffer.
type window struct {
	file io.ReaderAt
	size int64
	at   int64
	buf  []byte
	err  error
}

const windowBytes = 1 << 20

// bytes returns n bytes from a position, or fewer at the end of the file.
func (w *window) bytes(at, n int64) []byte {
	if n = min(n, w.size-at); n <= 0 {
		return nil
	}
	if at < w.at || at+n > w.at+int64(len(w.buf)) {
		size := min(max(n, windowBytes), w.size-at)
		if int64(cap(w.buf)) < size {
			w.buf = make([]byte, size)
		}
		w.at, w.buf = at, w.buf[:size]
		if _, err := w.file.ReadAt(w.buf, at); err != nil {
			w.err, w.size = err, 0
			return nil
		}
	}
	return w.buf[at-w.at:][:n]
}

func (w *window) entryAt(at int64) (e rawEntry, ok bool) {
	size, valueBytes, ok := entrySize(w.bytes(at, 16))
	if !ok || at+size > w.size {
		return e, false
	}
	e = rawEntry{w.bytes(at, size), valueBytes}
	// The note must fit too, or a stored copy of some value log could pass.
	return e, len(e.bytes) > 0 && e.note().synced <= at && e.note().end >= at+size && e.intact()
}

// nextEntry searches for the first good entry at or after a position.
func (w *window) nextEntry(at int64) (int64, bool) {
	for lastData := at; at < w.size && at-lastData < zeroRunBytes; {
		chunk := w.bytes(at, 4<<10)
		if bytes.Count(chunk, []byte{0}) < len(chunk) {
			lastData = at
		}
		// The third byte of every entry is the length of its key.
		i := bytes.IndexByte(chunk, versionedKeyBytes)
		if i < 0 {
			at += int64(max(len(chunk), 1))
			continue
		}
		if _, ok := w.entryAt(at + int64(i) - 2); ok {
			return at + int64(i) - 2, true
		}
		at += int64(i) + 1
	}
	return 0, false
}
