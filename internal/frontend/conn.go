package frontend

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/buffers"
)

const (
	// A frame above smallFrameBytes takes credit before it is read, and must
	// then arrive within largeFrameTimeout.
	smallFrameBytes   = 4 << 20
	largeFrameTimeout = 30 * time.Second
	// maxOtherFrameBytes limits every request but Produce, since decoding can
	// take forty times a request's size.
	maxOtherFrameBytes = 8 << 20
)

// conn is one client's connection.
//
// Its goroutine reads requests and carries them out in order. Produce requests
// overlap: each is passed to its replicas, and answered by a second goroutine.
// Any other request first waits for those, and is answered before the next is read.
type conn struct {
	*Server
	listener string
	socket   net.Conn
	reader   *bufio.Reader
	client   actors.Client
	// encrypter is what replies are written to, if the socket carries TLS.
	encrypter *tls.Conn

	entrance *Entrance
	identity auth.Identity
	// Until a client is admitted it can only log in, which it must do by loginBy.
	admitted bool
	login    auth.Login
	loginBy  time.Time

	produces   chan *produceCall // Nil until the first.
	unanswered sync.WaitGroup
}

// call is one request being served.
type call struct {
	*conn
	ctx           context.Context
	correlationID int32
	needs         *needs
	// unrestricted is set if no ACL applies to the client, and granted if the
	// rule needs nothing more of it.
	unrestricted, granted bool
	throttleMillis        int32
	received              time.Time
	// frame holds the request's bytes. It is left to the garbage collector,
	// since coordinators keep parts of requests, unless a handler recycles it.
	frame *buffers.Buffer
}

func newConn(s *Server, entrance *Entrance, socket net.Conn) *conn {
	c := &conn{Server: s, listener: entrance.Name, entrance: entrance, socket: socket, reader: bufio.NewReader(socket)}
	if address, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		c.identity = auth.Identity{Principal: auth.Anonymous, Host: address.IP.String()}
	}
	return c
}

func (c *conn) serve() {
	c.node.Meters.Connections.Add(1)
	defer c.node.Meters.Connections.Add(-1)
	defer c.close()
	defer c.finishProduces()
	defer func() {
		if cause := recover(); cause != nil {
			c.node.Logger.Error("a request failed; closing its connection", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
		}
	}()
	err := c.enter()
	for err == nil {
		var frame *buffers.Buffer
		if frame, err = c.readFrame(); err == nil {
			err = c.dispatch(frame)
		}
	}
	if _, network := errors.AsType[net.Error](err); !network && !errors.Is(err, io.EOF) && c.ctx.Err() == nil {
		c.node.Logger.Debug("closing a connection", "client", c.socket.RemoteAddr(), "cause", err)
	}
}

func (c *conn) close() { _ = c.socket.Close() } // The client learns all it needs from the closing.

func (c *conn) readFrame() (*buffers.Buffer, error) {
	timeout := c.node.Settings.IdleTimeout
	if !c.admitted {
		timeout = time.Until(c.loginBy)
	}
	if err := c.readWithin(timeout); err != nil {
		return nil, err
	}
	head, err := c.reader.Peek(4)
	if err != nil {
		return nil, err
	}
	size := int32(binary.BigEndian.Uint32(head))
	if size < minHeaderBytes || size > c.node.Settings.MaxRequestBytes || !c.admitted && size > maxLoginFrameBytes {
		return nil, fmt.Errorf("a request of %d bytes is outside the limits", size)
	}
	if head, err = c.reader.Peek(6); err != nil {
		return nil, err
	}
	isProduce := kmsg.Key(binary.BigEndian.Uint16(head[4:])) == kmsg.Produce
	if !isProduce && size > maxOtherFrameBytes {
		return nil, fmt.Errorf("a request of %d bytes is too large for its kind", size)
	}
	if size > smallFrameBytes {
		if err := c.largeFrames.Acquire(c.Server.ctx, int64(size)); err != nil {
			return nil, err
		}
		defer c.largeFrames.Release(int64(size))
		if err := c.readWithin(largeFrameTimeout); err != nil {
			return nil, err
		}
	}
	var frame *buffers.Buffer
	if isProduce {
		frame = c.node.Buffers.Get(int(size))
		frame.B = frame.B[:size]
	} else {
		frame = &buffers.Buffer{B: make([]byte, size)}
	}
	_, _ = c.reader.Discard(4) // They were peeked at.
	_, err = io.ReadFull(c.reader, frame.B)
	return frame, err
}

// readWithin checks for a closing server last, so as not to undo Close's deadline.
func (c *conn) readWithin(timeout time.Duration) error {
	return errors.Join(c.socket.SetReadDeadline(time.Now().Add(timeout)), c.Server.ctx.Err())
}

func (c *conn) dispatch(frame *buffers.Buffer) error {
	h, body, err := parseHeader(frame.B)
	if err != nil {
		return err
	}
	if c.client.ID != string(h.clientID) {
		c.client.ID = string(h.clientID)
	}
	if h.key != kmsg.Produce {
		c.unanswered.Wait()
	}
	call := &call{conn: c, ctx: c.Server.ctx, correlationID: h.correlationID, frame: frame, received: time.Now()}
	r := c.route(h.key)
	if r == nil || h.version < r.oldest || h.version > r.newest {
		if h.key == kmsg.ApiVersions {
			return call.reply(call.refuseAPIVersion())
		}
		return fmt.Errorf("API %d is not served at version %d", h.key, h.version)
	}
	call.needs = &r.needs
	if err := call.checkLogin(); err != nil {
		return err
	}
	request := h.key.Request()
	request.SetVersion(h.version)
	if err := decodeBody(request, body); err != nil {
		return err
	}
	if h.key != kmsg.Produce { // Those are answered later.
		defer c.node.Meters.Answered(h.key, call.received)
	}
	if err := call.authorize(); err != nil {
		return call.reply(refuse(request, err))
	}
	if err = r.serve(call, request); err == nil {
		call.pause()
	}
	return err
}

func (c *call) reply(response kmsg.Response) error {
	out := c.node.Buffers.Get(0)
	defer out.Release()
	out.B = appendResponse(out.B, c.correlationID, response)
	return c.write(out.B)
}

func (c *conn) write(parts ...[]byte) error {
	deadline, to := time.Now().Add(c.node.Settings.IdleTimeout), io.Writer(c.socket)
	if !c.admitted {
		deadline = c.loginBy
	}
	if c.encrypter != nil {
		to = c.encrypter
	}
	if err := c.socket.SetWriteDeadline(deadline); err != nil {
		return err
	}
	_, err := (*net.Buffers)(&parts).WriteTo(to)
	return err
}

// within limits the call to a client's timeout. One too short for any work, such
// as the zero that some clients send, is raised.
func (c *call) within(millis int32) context.CancelFunc {
	const least = 5 * time.Second
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(c.ctx, max(least, time.Duration(millis)*time.Millisecond))
	return cancel
}
