// Package wire lets a test speak Kafka's protocol with no client in between:
// nothing is retried, reordered or repaired, and batches are built by hand.
package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Patience bounds every wait for something that should happen at once. It is
// long because a loaded machine must not fail a test.
const Patience = 30 * time.Second

// ErrClosed means that the broker hung up.
var ErrClosed = errors.New("the broker closed the connection")

// A Conn is one socket to a broker. Methods that return no error fail the test.
type Conn struct {
	t             testing.TB
	socket        net.Conn
	correlationID int32
}

// Dial connects to addr until the test ends.
func Dial(t testing.TB, addr string) *Conn {
	t.Helper()
	return DialFrom(t, "", addr)
}

// DialFrom is Dial from one of this machine's IP addresses, or from any if it is empty.
func DialFrom(t testing.TB, ip, addr string) *Conn {
	t.Helper()
	dialer := net.Dialer{Timeout: Patience}
	if ip != "" {
		dialer.LocalAddr = &net.TCPAddr{IP: net.ParseIP(ip)}
	}
	socket, err := dialer.Dial("tcp", addr)
	Check(t, err)
	c := &Conn{t: t, socket: socket}
	t.Cleanup(c.Close)
	return c
}

// Close hangs up. Calling it again does nothing.
func (c *Conn) Close() {
	if err := c.socket.Close(); err != nil && !errors.Is(err, net.ErrClosed) {
		c.t.Error(err)
	}
}

// A Request is a kmsg request whose reply has type R.
type Request[R kmsg.Response] interface {
	kmsg.Request
	// RequestWith is never called; it is how the compiler infers R.
	RequestWith(context.Context, kmsg.Requestor) (R, error)
}

// Do sends req and returns its reply.
func Do[R kmsg.Response](c *Conn, req Request[R]) R {
	c.t.Helper()
	return Send(c, req).Reply()
}

// Send writes req and does not wait, so that more requests can follow it.
func Send[R kmsg.Response](c *Conn, req Request[R]) Pending[R] {
	c.t.Helper()
	c.Write(c.Frame(req))
	return Pending[R]{conn: c, correlationID: c.correlationID, reply: req.ResponseKind().(R)}
}

// Pending is a request that has been sent.
type Pending[R kmsg.Response] struct {
	conn          *Conn
	correlationID int32
	reply         R
}

// Reply reads the next frame, which must answer this request.
func (p Pending[R]) Reply() R {
	p.conn.t.Helper()
	Check(p.conn.t, p.conn.read(p.correlationID, p.reply))
	return p.reply
}

// Frame encodes req, with its size and the next correlation id.
func (c *Conn) Frame(req kmsg.Request) []byte {
	c.correlationID++
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("wire")).AppendRequest(nil, req, c.correlationID)
}

// Write sends raw bytes.
func (c *Conn) Write(raw []byte) {
	c.t.Helper()
	Check(c.t, c.socket.SetWriteDeadline(time.Now().Add(Patience)))
	_, err := c.socket.Write(raw)
	Check(c.t, err)
}

// Read decodes the answer to the latest Frame into reply, at reply's version.
func (c *Conn) Read(reply kmsg.Response) error { return c.read(c.correlationID, reply) }

// ExpectClosed fails the test unless the broker hangs up with nothing more to say.
func (c *Conn) ExpectClosed() {
	c.t.Helper()
	if frame, err := c.readFrame(); !errors.Is(err, ErrClosed) {
		c.t.Fatalf("want a closed connection, got frame %x and error %v", frame, err)
	}
}

func (c *Conn) read(correlationID int32, reply kmsg.Response) error {
	frame, err := c.readFrame()
	if err == nil {
		err = decodeReply(frame, correlationID, reply)
	}
	if err != nil {
		return fmt.Errorf("%s v%d: %w", kmsg.NameForKey(reply.Key()), reply.GetVersion(), err)
	}
	return nil
}

func (c *Conn) readFrame() ([]byte, error) {
	if err := c.socket.SetReadDeadline(time.Now().Add(Patience)); err != nil {
		return nil, err
	}
	var size uint32
	err := binary.Read(c.socket, binary.BigEndian, &size)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return nil, ErrClosed
	}
	if err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err = io.ReadFull(c.socket, frame)
	return frame, err
}

// decodeReply is stricter than kmsg, which overlooks trailing bytes: the body
// must be exactly the encoding of what it decodes to.
func decodeReply(frame []byte, correlationID int32, reply kmsg.Response) error {
	header := kbin.Reader{Src: frame}
	if got := header.Int32(); got != correlationID {
		return fmt.Errorf("got the reply to request %d, want %d", got, correlationID)
	}
	// ApiVersions keeps the oldest header, so that any client can read it.
	if reply.IsFlexible() && reply.Key() != kmsg.ApiVersions.Int16() {
		kmsg.SkipTags(&header)
	}
	body := header.Src
	if err := reply.ReadFrom(body); err != nil {
		return err
	}
	if canonical := reply.AppendTo(nil); !bytes.Equal(canonical, body) {
		return fmt.Errorf("the reply is not in this version's layout:\n got %x\nwant %x", body, canonical)
	}
	return nil
}
