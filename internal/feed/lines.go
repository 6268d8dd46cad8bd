// Package feed has what the produce command and the collector share: cutting a
// stream into lines, and getting a topic ready to take them.
package feed

import (
	"bytes"
	"io"
	"unicode/utf8"
)

const (
	byteOrderMark = "\uFEFF"
	// A quiet stream keeps a small buffer; a busy one doubles it up to the larger size.
	firstChunk, largestChunk = 4 << 10, 256 << 10
)

// Line is a line without its LF or CRLF, or one piece of an overlong line.
type Line struct {
	// Text is never overwritten, so it may be kept.
	Text []byte
	// End is the offset in the stream at which the next Line begins.
	End int64
	// Continues is set on each piece of an overlong line but the last.
	Continues bool
}

// Lines cuts a stream into lines, and drops a byte order mark at its start.
type Lines struct {
	source  io.Reader
	limit   int
	offset  int64  // Of pending's first byte.
	pending []byte // Read but not yet returned. Its spare capacity takes the next read.
	chunk   int
	lines   []Line
}

// NewLines reads from a source that stands at the given offset of its stream.
// A line of more than limit bytes comes in pieces.
func NewLines(source io.Reader, offset int64, limit int) *Lines {
	return &Lines{source: source, offset: offset, limit: limit, chunk: firstChunk}
}

// Read reads once, and returns the lines that this completes, also beside an
// error. The slice is valid until the next call. After io.EOF it may be called
// again, in case the source has grown.
func (l *Lines) Read() ([]Line, error) {
	if len(l.pending) == cap(l.pending) {
		l.pending = append(make([]byte, 0, 2*len(l.pending)+l.chunk), l.pending...)
		l.chunk = min(2*l.chunk, largestChunk)
	}
	n, err := l.source.Read(l.pending[len(l.pending):cap(l.pending)])
	l.pending = l.pending[:len(l.pending)+n]
	if l.offset == 0 && bytes.HasPrefix(l.pending, []byte(byteOrderMark)) {
		l.skip(len(byteOrderMark))
	}
	l.lines = l.lines[:0]
	for l.cut() {
	}
	return l.lines, err
}

// Rest returns the last line of a stream that has ended without a newline.
func (l *Lines) Rest() []Line {
	l.lines = l.lines[:0]
	if len(l.pending) > 0 {
		l.emit(len(bytes.TrimSuffix(l.pending, []byte{'\r'})), len(l.pending), false)
	}
	return l.lines
}

// Shrink goes back to a small buffer, for a stream that has gone quiet.
func (l *Lines) Shrink() {
	l.pending, l.lines, l.chunk = append([]byte(nil), l.pending...), nil, firstChunk
}

// Offset is how far the stream has been read, counting a half-written line.
func (l *Lines) Offset() int64 { return l.offset + int64(len(l.pending)) }

// cut takes one Line off pending, if it holds one.
func (l *Lines) cut() bool {
	window := l.pending[:min(len(l.pending), l.limit+len("\r\n"))]
	newline := bytes.IndexByte(window, '\n')
	length := newline
	if newline < 0 {
		length = len(window)
	}
	if length > 0 && window[length-1] == '\r' {
		length--
	}
	switch {
	case length > l.limit:
		length = wholeRunes(window, l.limit)
		l.emit(length, length, true)
	case newline >= 0:
		l.emit(length, newline+1, false)
	default:
		return false
	}
	return true
}

func (l *Lines) emit(length, consumed int, continues bool) {
	l.lines = append(l.lines, Line{Text: l.pending[:length:length], End: l.offset + int64(consumed), Continues: continues})
	l.skip(consumed)
}

func (l *Lines) skip(n int) { l.pending, l.offset = l.pending[n:], l.offset+int64(n) }

// wholeRunes moves a cut back so that it does not fall inside a character.
func wholeRunes(text []byte, at int) int {
	for back := at; back > max(0, at-utf8.UTFMax); back-- {
		if utf8.RuneStart(text[back]) {
			return back
		}
	}
	return at
}
