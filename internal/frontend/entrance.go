package frontend

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/auth/certs"
)

// Entrance is how the clients of one listener are let in.
type Entrance struct {
	Name string
	// TLS is nil if connections are not encrypted.
	TLS *certs.Reloader
	// Mechanisms is nil if clients do not log in.
	Mechanisms []string
}

// loginTimeout is how long a client has for its TLS handshake and its login.
const loginTimeout = 30 * time.Second

// tlsHandshake is the first byte that a TLS client sends. No request starts with
// it, since that would announce over 350 MiB.
const tlsHandshake = 0x16

// enter finds out who the client is, or leaves that to its login.
//
// On any listener, the holder of the cluster's secret may instead shake hands
// with that, and then say whom it acts for. That is how one node's in-process
// clients reach the others.
func (c *conn) enter() error {
	if c.listener == InProcess {
		return nil
	}
	if c.loginBy = time.Now().Add(loginTimeout); c.entrance.TLS == nil && c.entrance.Mechanisms == nil {
		c.loginBy = time.Now().Add(c.node.Settings.IdleTimeout) // There is nothing to finish.
	}
	first, err := c.peekFirst()
	if err != nil {
		return err
	}
	if first == tlsHandshake {
		state, err := c.shakeHands()
		if err != nil {
			return err
		}
		if state.ServerName == certs.ClusterName {
			return c.readIdentity()
		} else if len(state.VerifiedChains) > 0 && c.entrance.Mechanisms == nil {
			c.identity.Principal = auth.UserPrincipal(certs.Subject(state.PeerCertificates[0]))
		}
	} else if c.entrance.TLS != nil {
		return c.logRefusal(errors.New("the client does not use TLS"))
	}
	if c.entrance.Mechanisms == nil {
		c.letIn(c.identity)
	}
	return nil
}

func (c *conn) peekFirst() (byte, error) {
	if err := c.readWithin(loginTimeout); err != nil {
		return 0, err
	}
	first, err := c.reader.Peek(1)
	if err != nil {
		return 0, err
	}
	return first[0], nil
}

// peeked is a socket whose first bytes are in a reader.
type peeked struct {
	net.Conn
	reader *bufio.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.reader.Read(b) }

func (c *conn) shakeHands() (tls.ConnectionState, error) {
	secure := tls.Server(peeked{c.socket, c.reader}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if peer := hello.ServerName == certs.ClusterName; peer && c.clusterTLS != nil {
			return c.clusterTLS, nil
		} else if !peer && c.entrance.TLS != nil {
			return c.entrance.TLS.Config(), nil
		}
		return nil, errors.New("the listener does not use TLS")
	}})
	ctx, cancel := context.WithTimeout(c.ctx, loginTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		return tls.ConnectionState{}, c.logRefusal(err)
	}
	c.reader, c.encrypter = bufio.NewReader(secure), secure
	return secure.ConnectionState(), nil
}

func (c *conn) readIdentity() error {
	var id auth.Identity
	data, err := c.readToken()
	if err == nil {
		err = json.Unmarshal(data, &id)
	}
	if err == nil {
		c.letIn(id)
	}
	return err
}

// readToken reads a short frame that is not a request.
func (c *conn) readToken() ([]byte, error) {
	var size uint32
	if err := binary.Read(c.reader, binary.BigEndian, &size); err != nil {
		return nil, err
	} else if size > maxLoginFrameBytes {
		return nil, errors.New("a login's message is too large")
	}
	token := make([]byte, size)
	_, err := io.ReadFull(c.reader, token)
	return token, err
}

// letIn ends the login.
func (c *conn) letIn(id auth.Identity) {
	c.identity, c.admitted, c.client.Host = id, true, "/"+id.Host // The host as Java prints it.
}

// logLimit lets through one line a second, of a kind that anyone can cause.
type logLimit struct{ last atomic.Int64 }

func (l *logLimit) due() bool {
	now := time.Now().Unix()
	return l.last.Swap(now) != now
}

func (c *conn) logRefusal(cause error) error {
	if c.lastRefusal.due() {
		c.node.Logger.Warn("refused a client", "listener", c.listener, "client", c.address, "cause", cause)
	}
	return cause
}

// DialPeer connects to a listener of another node of the cluster, and acts for id there.
func (s *Server) DialPeer(ctx context.Context, address string, id auth.Identity) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	if s.clusterTLS == nil {
		return nil, errors.New("this node is not in a cluster")
	}
	data, err := json.Marshal(id)
	if err != nil {
		return nil, err
	}
	socket, err := (&tls.Dialer{NetDialer: dialer, Config: s.clusterTLS}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if _, err := socket.Write(kbin.AppendBytes(nil, data)); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket, nil
}
