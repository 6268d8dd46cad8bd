// Package frontend speaks Kafka's protocol. It has one file per API, each of
// which translates a request and forwards it; the actors decide.
package frontend

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/auth/certs"
)

// InProcess is the listener of connections made with Dial. Its clients are told
// that this node is at InProcessHost, which names nothing on any network.
const (
	InProcess     = "IN-PROCESS"
	InProcessHost = "in-process.invalid"
	InProcessPort = 9092
)

// Server serves Kafka clients from one node.
type Server struct {
	node     *actors.Node
	routes   []route
	sessions fetchSessions
	budget   *budget
	// produceCredit bounds the bytes between the sockets and the disks.
	produceCredit *semaphore.Weighted
	// placeholder stands for records while a Fetch reply is encoded.
	placeholder []byte

	// Verifier checks passwords against the cluster's users.
	Verifier *auth.Verifier
	// clusterTLS is nil on a node that has no cluster port.
	clusterTLS *tls.Config
	// secured is set if ACLs apply.
	secured                               bool
	lastRefusal, lastDenial, lastEviction logLimit
	meters                                meters

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	// abandoned is closed when requests under way are waited for no longer.
	abandoned chan struct{}

	mu        sync.Mutex
	conns     map[*conn]struct{}
	maxConns  int
	byAddress map[string]int32
}

// New returns a Server that has no connections yet.
func New(node *actors.Node) *Server {
	s := &Server{
		node:          node,
		secured:       node.Settings.Secured(),
		meters:        meters{paidUntil: make(map[meterKey]time.Time)},
		routes:        routes(),
		sessions:      fetchSessions{limit: int(node.Settings.FetchSessions), byID: make(map[int32]*fetchSession)},
		produceCredit: semaphore.NewWeighted(node.Settings.QueuedRequestBytes),
		budget:        newBudget(node.Settings.RequestMemoryBytes),
		maxConns:      min(int(node.Settings.MaxConnections), connectionRoom()),
		byAddress:     make(map[string]int32),
		placeholder:   []byte(rand.Text()),
		abandoned:     make(chan struct{}),
		conns:         make(map[*conn]struct{}),
	}
	s.Verifier = auth.NewVerifier(func(name string) auth.User { return node.Image().Users[name] })
	if node.Cluster != nil {
		s.clusterTLS, _ = certs.Cluster(node.Cluster.Secret) // The node has started with the same.
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.running.Go(s.evictStalled)
	return s
}

// Serve accepts connections in the background, until Close closes the listener.
func (s *Server) Serve(entrance Entrance, listener net.Listener) {
	s.running.Go(func() {
		<-s.ctx.Done()
		_ = listener.Close() // Nothing is lost with a listener.
	})
	s.running.Go(func() {
		for {
			socket, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // Most likely there are no descriptors left, which passes.
				s.node.Logger.Warn("cannot accept a connection", "error", err)
				time.Sleep(100 * time.Millisecond)
				continue
			}
			s.adopt(newConn(s, &entrance, socket))
		}
	})
}

// Dial connects to the server in memory, as a client that has logged in already.
func (s *Server) Dial(id auth.Identity) (net.Conn, error) {
	client, server := net.Pipe()
	c := newConn(s, &Entrance{Name: InProcess}, server)
	if c.letIn(id); !s.adopt(c) {
		return nil, net.ErrClosed
	}
	return client, nil
}

func (s *Server) adopt(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil || s.checkRoom(c) != nil {
		c.close()
		return false
	}
	s.conns[c] = struct{}{}
	s.byAddress[c.address]++
	s.running.Go(func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
		if s.byAddress[c.address]--; s.byAddress[c.address] == 0 {
			delete(s.byAddress, c.address)
		}
	})
	return true
}

// checkRoom counts only the connections that have a socket.
func (s *Server) checkRoom(c *conn) error {
	switch perAddress := s.node.Settings.MaxConnectionsPerIP; {
	case c.listener == InProcess:
	case len(s.conns)-int(s.byAddress[""]) >= s.maxConns:
		return c.logRefusal(fmt.Errorf("the node has %d connections, as many as max.connections and the limit on open files allow", s.maxConns))
	case s.byAddress[c.address] >= perAddress:
		return c.logRefusal(fmt.Errorf("its address has %d connections, as many as max.connections.per.ip allows", perAddress))
	}
	return nil
}

// Close stops reading requests, gives those under way a moment to be answered,
// and closes every connection.
func (s *Server) Close() {
	const grace = 2 * time.Second
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.eachConn(func(c *conn) { _ = c.socket.SetReadDeadline(time.Now()) }) // It fails only if closed already.
	force := time.AfterFunc(grace, func() {
		close(s.abandoned)
		s.eachConn((*conn).close)
	})
	s.running.Wait()
	force.Stop()
}

func (s *Server) eachConn(do func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		do(c)
	}
}
