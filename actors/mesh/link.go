package mesh

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/troupe-broker/troupe/internal/buffers"
)

// NATS routes give no back-pressure, so each link brings its own. Messages wait
// in a queue, from which at most windowBytes go out before the peer confirms
// that it has taken them.
const (
	windowBytes   = 8 << 20
	receiptEvery  = windowBytes / 8
	maxQueueBytes = 48 << 20
	// roomBytes is the queue length below which work that can wait goes ahead.
	roomBytes = 2 << 20
	// Messages of up to smallBytes, such as probes and acks, may use a reserve.
	smallBytes, reserveBytes = 1 << 10, 8 << 20

	// A bundle of messages is closed at bundleBytes, and sent in fragments.
	bundleBytes   = 256 << 10
	fragmentBytes = 2 << 20
	// askAgainAfter is how long a full window waits for a receipt that may be lost.
	askAgainAfter = 200 * time.Millisecond
)

// header begins every fragment.
type header struct {
	from int32
	// position counts the bytes that the link has sent, this fragment's too.
	position uint64
	// The fragment lies at offset in a bundle of the given size.
	offset, size uint32
	wantsReceipt bool
}

const headerBytes = 21

func (h header) put(dst []byte) {
	binary.BigEndian.PutUint32(dst, uint32(h.from))
	binary.BigEndian.PutUint64(dst[4:], h.position)
	binary.BigEndian.PutUint32(dst[12:], h.offset)
	binary.BigEndian.PutUint32(dst[16:], h.size)
	if dst[20] = 0; h.wantsReceipt {
		dst[20] = 1
	}
}

func parseHeader(src []byte) header {
	return header{
		int32(binary.BigEndian.Uint32(src)), binary.BigEndian.Uint64(src[4:]),
		binary.BigEndian.Uint32(src[12:]), binary.BigEndian.Uint32(src[16:]), src[20] != 0,
	}
}

// link is the way to one peer on one lane. Whatever is queued while it sends
// travels together in the next bundle.
type link struct {
	mesh    *Mesh
	conn    *nats.Conn
	subject string
	wake    chan struct{}

	mu      sync.Mutex
	bundles []*buffers.Buffer // Each begins with room for a header.
	queued  int
	hasRoom chan struct{} // Closed once queued is below roomBytes; nil if nobody waits.

	sent, confirmed atomic.Uint64
	asked           uint64 // The position at which a receipt was last asked for.
}

func newLink(m *Mesh, id linkID) *link {
	l := &link{mesh: m, conn: m.server.conns[id.lane], subject: m.subject(id.peer, id.lane.String()), wake: make(chan struct{}, 1)}
	// Starting anywhere keeps receipts meant for an earlier run from counting.
	l.asked = uint64(time.Now().UnixNano())
	l.sent.Store(l.asked)
	l.confirmed.Store(l.asked)
	return l
}

func (l *link) send(size int, encode func([]byte) []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queued > maxQueueBytes && (size > smallBytes || l.queued > maxQueueBytes+reserveBytes) {
		return false
	}
	last := len(l.bundles) - 1
	if last < 0 || len(l.bundles[last].B)+size > max(cap(l.bundles[last].B), bundleBytes) {
		capacity := headerBytes + size
		if size > smallBytes {
			capacity = max(capacity, bundleBytes)
		}
		bundle := l.mesh.config.Buffers.Get(capacity)
		bundle.B = bundle.B[:headerBytes]
		l.bundles, last = append(l.bundles, bundle), last+1
	}
	bundle := l.bundles[last]
	bundle.Reserve(size)
	before := len(bundle.B)
	bundle.B = encode(bundle.B)
	l.queued += len(bundle.B) - before
	l.nudge()
	return true
}

func (l *link) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *link) room() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hasRoom == nil {
		l.hasRoom = make(chan struct{})
	}
	hasRoom := l.hasRoom
	l.announceRoom()
	return hasRoom
}

func (l *link) announceRoom() {
	if l.hasRoom != nil && l.queued < roomBytes {
		close(l.hasRoom)
		l.hasRoom = nil
	}
}

func (l *link) next() (bundle *buffers.Buffer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.bundles) > 0 {
		bundle, l.bundles[0], l.bundles = l.bundles[0], nil, l.bundles[1:]
		l.queued -= len(bundle.B) - headerBytes
		l.announceRoom()
	}
	return bundle
}

func (l *link) run() {
	for {
		bundle := l.next()
		if bundle == nil {
			select {
			case <-l.wake:
				continue
			case <-l.mesh.closed:
				return
			}
		}
		// Each fragment's header overwrites the end of the one before, which has gone.
		size := len(bundle.B) - headerBytes
		for offset := 0; offset < size; offset += fragmentBytes {
			if !l.awaitWindow() {
				return
			}
			l.publish(bundle.B[offset:headerBytes+min(size, offset+fragmentBytes)], offset, size)
		}
		bundle.Release()
	}
}

func (l *link) isFull() bool { return l.sent.Load()-l.confirmed.Load() >= windowBytes }

func (l *link) awaitWindow() bool {
	for l.isFull() {
		retry := time.After(askAgainAfter)
		for waiting := true; waiting && l.isFull(); {
			select {
			case <-l.wake:
			case <-retry:
				l.publish(make([]byte, headerBytes), 0, 0)
				waiting = false
			case <-l.mesh.closed:
				return false
			}
		}
	}
	return true
}

func (l *link) publish(fragment []byte, offset, size int) {
	h := header{from: l.mesh.config.Node, position: l.sent.Add(uint64(len(fragment) - headerBytes)), offset: uint32(offset), size: uint32(size)}
	if h.wantsReceipt = size == 0 || h.position-l.asked >= receiptEvery; h.wantsReceipt {
		l.asked = h.position
	}
	h.put(fragment)
	_ = l.conn.Publish(l.subject, fragment) // A failure is one more lost message.
}

// A receipt is a fragment's header, sent back with the receiver's id and the lane.
func (m *Mesh) takeReceipt(msg *nats.Msg) {
	if len(msg.Data) != headerBytes+1 || Lane(msg.Data[headerBytes]) >= lanes {
		return
	}
	h := parseHeader(msg.Data)
	if l := m.link(Lane(msg.Data[headerBytes]), h.from); h.position > l.confirmed.Load() && h.position <= l.sent.Load() {
		l.confirmed.Store(h.position)
		l.nudge()
	}
}
