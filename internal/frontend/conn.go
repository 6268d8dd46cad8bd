package frontend

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/buffers"
)

// conn is one client's connection.
//
// Its goroutine reads requests and carries them out in order. Produce requests
// overlap: each is passed to its replicas, and answered by a second goroutine.
// Any other request first waits for those, and is answered before the next is read.
type conn struct {
	*Server
	listener string
	address  string // The client's IP address, or "" in process.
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

	debts            debts
	reading, writing stall
	// delivered is the size of its largest frame so far, and served counts its requests.
	delivered int
	served    int64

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
	// The loans are repaid when the handler returns, unless it has queued the call.
	frameLoan, decodingLoan loan
	queued                  bool
}

func newConn(s *Server, entrance *Entrance, socket net.Conn) *conn {
	c := &conn{Server: s, listener: entrance.Name, entrance: entrance, socket: socket, reader: bufio.NewReader(socket)}
	if address, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		c.address = address.IP.String()
		c.identity = auth.Identity{Principal: auth.Anonymous, Host: c.address}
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
		err = c.serveNext()
	}
	if _, network := errors.AsType[net.Error](err); !network && !errors.Is(err, io.EOF) && c.ctx.Err() == nil {
		c.node.Logger.Debug("closing a connection", "client", c.socket.RemoteAddr(), "cause", err)
	}
}

func (c *conn) close() { _ = c.socket.Close() } // The client learns all it needs from the closing.

// readWithin checks for a closing server last, so as not to undo Close's deadline.
func (c *conn) readWithin(timeout time.Duration) error {
	return errors.Join(c.socket.SetReadDeadline(c.deadline(time.Now(), timeout)), c.ctx.Err())
}

func (c *conn) deadline(now time.Time, timeout time.Duration) time.Time {
	if !c.admitted {
		return c.loginBy
	}
	return now.Add(timeout)
}

func (c *conn) serveNext() error {
	call := &call{conn: c, ctx: c.ctx}
	defer func() {
		if !call.queued {
			call.repay()
		}
	}()
	if err := call.readFrame(); err != nil {
		return err
	}
	c.served++
	return c.dispatch(call)
}

func (c *conn) dispatch(call *call) error {
	h, body, err := parseHeader(call.frame.B)
	if err != nil {
		return err
	}
	if c.client.ID != string(h.clientID) {
		c.client.ID = string(h.clientID)
	}
	if h.key != kmsg.Produce {
		c.unanswered.Wait()
	}
	call.correlationID, call.received = h.correlationID, time.Now()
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
	if err := call.decode(request, body); err != nil {
		return err
	}
	if h.key == kmsg.JoinGroup || h.key == kmsg.SyncGroup { // They wait for other clients' requests, which need memory too.
		call.repay()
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
	c.repay()
	return c.write(out.B)
}

func (c *conn) write(parts ...[]byte) error {
	now, size, to := time.Now(), 0, io.Writer(c.socket)
	for _, part := range parts {
		size += len(part)
	}
	held := c.overdraw(forReplies, int64(size))
	defer held.repay()
	c.writing.begin(now.Add(time.Duration(size) * time.Second / slowestReader))
	defer c.writing.end()
	if c.encrypter != nil {
		to = c.encrypter
	}
	if err := c.socket.SetWriteDeadline(c.deadline(now, c.node.Settings.IdleTimeout)); err != nil {
		return err
	}
	// In process, even an empty write waits for the client to read.
	parts = slices.DeleteFunc(parts, func(part []byte) bool { return len(part) == 0 })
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
