package collector

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// sampleBytes is how much of a file is compared at each end of what has been read.
const sampleBytes = 512

// errRewritten says that a file no longer holds what was read from it.
var errRewritten = errors.New("the file was truncated")

// fileID stays with a file when it is renamed.
type fileID struct {
	Inode uint64 `json:"inode"`
	// Born tells apart the files that have had an inode. It is zero if unknown.
	Born int64 `json:"born,omitempty"`
}

// fingerprint is checksums of a file's first bytes, and of those before an offset.
type fingerprint struct {
	Head uint32 `json:"head"`
	Tail uint32 `json:"tail"`
}

// logFile is a file being read, which notices being truncated even if it has
// grown back since.
type logFile struct {
	file *os.File
	id   fileID
	info os.FileInfo // Reading stops at its size.

	head   []byte
	recent []byte // The bytes before next, from sampleBytes before the last fingerprint.
	next   int64
}

func openLogFile(path string) (*logFile, error) {
	file, err := openLog(path)
	if err != nil {
		return nil, err
	}
	f := &logFile{file: file}
	if f.info, err = file.Stat(); err == nil && !f.info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	} else if err == nil {
		f.id, err = identify(file, f.info)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *logFile) close() { _ = f.file.Close() } // It was only read.

// samples reads the bytes that make the fingerprint at an offset.
func (f *logFile) samples(offset int64) (head, tail []byte, err error) {
	size := min(offset, sampleBytes)
	head, tail = make([]byte, size), make([]byte, size)
	if _, err = f.file.ReadAt(head, 0); err == nil {
		_, err = f.file.ReadAt(tail, offset-size)
	}
	if errors.Is(err, io.EOF) {
		err = errRewritten
	}
	return head, tail, err
}

// seek returns the fingerprint at the offset from which Read will carry on.
func (f *logFile) seek(offset int64) (_ fingerprint, err error) {
	if f.head, f.recent, err = f.samples(offset); err != nil {
		return fingerprint{}, err
	}
	f.next = offset
	return f.fingerprint(offset), nil
}

// resume seeks to a position, and reports whether the file has its fingerprint.
func (f *logFile) resume(p position) bool {
	found, err := f.seek(p.Offset)
	return err == nil && found == p.fingerprint
}

// fingerprint comes from the bytes as they were read. Offsets must not go back.
func (f *logFile) fingerprint(offset int64) fingerprint {
	size := int(min(offset, sampleBytes))
	f.recent = append(f.recent[:0], f.recent[len(f.recent)-int(f.next-offset)-size:]...)
	return fingerprint{crc32.ChecksumIEEE(f.head[:size]), crc32.ChecksumIEEE(f.recent[:size])}
}

// check fails unless the file still holds what was read.
func (f *logFile) check() error {
	head, tail, err := f.samples(f.next)
	if err == nil && (!bytes.Equal(head, f.head) || !bytes.HasSuffix(f.recent, tail)) {
		return errRewritten
	}
	return err
}

// Read checks after it has read, so that no truncation can slip in between.
func (f *logFile) Read(buffer []byte) (int, error) {
	n, err := f.file.ReadAt(buffer[:min(int64(len(buffer)), max(0, f.info.Size()-f.next))], f.next)
	if err := f.check(); err != nil {
		return 0, err
	}
	f.head = append(f.head, buffer[:min(n, sampleBytes-len(f.head))]...)
	f.recent, f.next = append(f.recent, buffer[:n]...), f.next+int64(n)
	if err == nil && f.next >= f.info.Size() {
		err = io.EOF
	}
	return n, err
}

// isPrefixOf judges by samples whether f is a copy of the start of other.
func (f *logFile) isPrefixOf(other *logFile) bool {
	head, tail, err := f.samples(f.info.Size())
	otherHead, otherTail, otherErr := other.samples(f.info.Size())
	return err == nil && otherErr == nil && bytes.Equal(head, otherHead) && bytes.Equal(tail, otherTail)
}

// isCopyOfHead reports whether f begins with the first bytes that were read from other.
func (f *logFile) isCopyOfHead(other *logFile) bool {
	head, _, err := f.samples(int64(len(other.head)))
	return err == nil && len(head) > 0 && bytes.Equal(head, other.head)
}
