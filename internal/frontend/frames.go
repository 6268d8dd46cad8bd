package frontend

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/buffers"
)

const (
	// decodingFactor is about the most by which a well-formed request grows as it is decoded.
	decodingFactor = 32
	// maxProduceParts limits the topics, partitions and tags of a Produce request,
	// each of which takes about producePartBytes until it is answered.
	maxProduceParts  = 100_000
	producePartBytes = 512

	hugeFrameBytes = 4 << 20
	// frameTimeout is how long a frame that has begun may make no progress.
	frameTimeout = 30 * time.Second
)

// maxFrameBytes is low wherever the decoder trusts a request's counts, since a
// malformed one can then cost a hundred times its size.
func maxFrameBytes(key kmsg.Key) int {
	switch key {
	case kmsg.Produce:
		return math.MaxInt32
	case kmsg.JoinGroup, kmsg.SyncGroup:
		return 2 << 20
	default:
		return 1 << 20
	}
}

// readFrame fills the call's frame.
func (c *call) readFrame() error {
	size, key, err := c.peekFrame()
	if err != nil {
		return err
	}
	// A frame that is only announced gets no memory.
	if start := min(size, c.reader.Size()); c.reader.Buffered() < start && size > c.delivered {
		if err := c.readWithin(frameTimeout); err != nil {
			return err
		} else if _, err := c.reader.Peek(start); err != nil {
			return err
		}
	}
	p := forOtherFrames
	if size > hugeFrameBytes {
		p = forHuge
	} else if key == kmsg.Produce && size <= 2*c.delivered {
		p = forProven
	}
	if c.frameLoan, err = c.borrow(p, int64(size), int64(size)); err != nil {
		return err
	}
	if key == kmsg.Produce {
		c.frame = c.node.Buffers.Get(size)
		c.frame.B = c.frame.B[:size]
	} else {
		c.frame = &buffers.Buffer{B: make([]byte, size)}
	}
	c.delivered = max(c.delivered, size)
	if err = c.fill(c.frame.B); err != nil && key == kmsg.Produce {
		c.frame.Release()
	}
	return err
}

// peekFrame consumes only the frame's size.
func (c *conn) peekFrame() (size int, key kmsg.Key, err error) {
	if err := c.readWithin(c.node.Settings.IdleTimeout); err != nil {
		return 0, 0, err
	}
	head, err := c.reader.Peek(4)
	if err != nil {
		return 0, 0, err
	}
	size, limit := int(int32(binary.BigEndian.Uint32(head))), int(c.node.Settings.MaxRequestBytes)
	if !c.admitted {
		limit = min(limit, maxLoginFrameBytes)
	}
	if size >= minHeaderBytes && size <= limit {
		if head, err = c.reader.Peek(6); err != nil {
			return 0, 0, err
		}
		key = kmsg.Key(binary.BigEndian.Uint16(head[4:]))
		limit = min(limit, maxFrameBytes(key))
	}
	if size < minHeaderBytes || size > limit {
		return 0, 0, c.logRefusal(fmt.Errorf("a request announces %d bytes, and its limit is %d", size, limit))
	}
	_, err = c.reader.Discard(4)
	return size, key, err
}

// fill counts as progress each sixteenth of a frame, so that a trickle cannot hold memory.
func (c *conn) fill(frame []byte) error {
	if c.reader.Buffered() >= len(frame) {
		_, err := io.ReadFull(c.reader, frame)
		return err
	}
	defer c.reading.end()
	for step := max(len(frame)/16, unbilledBytes); len(frame) > 0; {
		c.reading.begin(time.Now())
		if err := c.readWithin(frameTimeout); err != nil {
			return err
		}
		n, err := io.ReadAtLeast(c.reader, frame, min(step, len(frame)))
		if err != nil {
			return err
		}
		frame = frame[n:]
	}
	return nil
}

// decode borrows the memory that the request will take once it is decoded.
func (c *call) decode(request kmsg.Request, body []byte) (err error) {
	const waitFrom = 512 << 10
	bytes := decodingFactor * int64(len(body))
	if produce, ok := request.(*kmsg.ProduceRequest); ok {
		parts, err := countProduceParts(produce, body)
		if err != nil {
			c.frame.Release()
			return c.logRefusal(err)
		}
		bytes = producePartBytes * int64(parts)
	}
	if bytes < waitFrom {
		c.decodingLoan = c.overdraw(forDecoding, bytes)
	} else if c.decodingLoan, err = c.borrow(forDecoding, bytes, bytes); err != nil {
		return err
	}
	return decodeBody(request, body)
}

// repay is for when the request's memory is garbage, or a coordinator's to keep.
func (c *call) repay() {
	c.frameLoan.repay()
	c.decodingLoan.repay()
}

// countProduceParts walks a request without allocating. The decoder would allocate
// for whatever counts it finds, which in a frame this large could be gigabytes.
func countProduceParts(request *kmsg.ProduceRequest, body []byte) (int, error) {
	const byID = 13
	w := partCounter{Reader: kbin.Reader{Src: body}, flexible: request.IsFlexible()}
	w.skipTags() // The header's.
	w.skipString()
	w.Span(2 + 4) // Acks and the timeout.
	for topics := w.length(); w.more(topics); topics-- {
		if request.Version >= byID {
			w.Uuid()
		} else {
			w.skipString()
		}
		for partitions := w.length(); w.more(partitions); partitions-- {
			w.Int32()
			w.Span(w.length())
			w.skipTags()
		}
		w.skipTags()
	}
	if w.skipTags(); w.parts > maxProduceParts {
		return 0, fmt.Errorf("a Produce request has over %d topics and partitions", maxProduceParts)
	} else if err := w.Complete(); err != nil {
		return 0, fmt.Errorf("malformed Produce request: %w", err)
	}
	return w.parts, nil
}

type partCounter struct {
	kbin.Reader
	flexible bool
	parts    int
}

// more counts the next part, if any are left.
func (w *partCounter) more(left int) bool {
	if left <= 0 || !w.Ok() {
		return false
	}
	w.parts++
	return w.parts <= maxProduceParts
}

// length is that of an array or of bytes, and zero for null.
func (w *partCounter) length() int {
	if w.flexible {
		return max(int(w.Uvarint())-1, 0)
	}
	return max(int(w.Int32()), 0)
}

func (w *partCounter) skipString() {
	if w.flexible {
		w.Span(w.length())
	} else {
		w.Span(max(int(w.Int16()), 0))
	}
}

func (w *partCounter) skipTags() {
	if !w.flexible {
		return
	}
	for tags := int(w.Uvarint()); w.more(tags); tags-- {
		w.Uvarint()
		w.Span(int(w.Uvarint()))
	}
}
