//go:build linux

package faults

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// clients stands for all Kafka clients where a node's id would.
const clients int32 = 0

// link is one direction of the traffic between two hosts.
type link struct{ from, to int32 }

type linkState struct {
	blocked bool
	delay   time.Duration
}

// network is a proxy on loopback in front of every port of a cluster. As with
// TCP over a bad network, what is sent on a blocked link arrives once it opens,
// even if the sender has given up by then.
type network struct {
	t    *testing.T
	pids sync.Map // Node id → process id.
	work sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	links   map[link]linkState
	conns   map[*proxied]struct{}
	closed  bool
}

// proxied is one connection through the network.
type proxied struct {
	link
	near, far net.Conn
	severed   atomic.Bool
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, links: map[link]linkState{}, conns: map[*proxied]struct{}{}}
	n.changed.L = &n.mu
	t.Cleanup(func() {
		n.mu.Lock()
		n.closed = true
		n.mu.Unlock()
		n.sever(func(link) bool { return true })
		n.work.Wait()
	})
	return n
}

// front returns an address that leads to a node's port, for clients or for nodes.
func (n *network) front(node int32, target string, forClients bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(n.t, err)
	n.t.Cleanup(func() { _ = listener.Close() })
	n.work.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			n.work.Go(func() { n.serve(near, node, target, forClients) })
		}
	})
	return listener.Addr().String()
}

func (n *network) serve(near net.Conn, node int32, target string, forClients bool) {
	defer func() { _ = near.Close() }()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = far.Close() }()
	c := &proxied{link: link{clients, node}, near: near, far: far}
	if !forClients {
		if c.from = n.dialer(near); c.from == clients {
			return // It has hung up already.
		}
	}
	n.mu.Lock()
	closed := n.closed
	n.conns[c] = struct{}{}
	n.mu.Unlock()
	if closed {
		return
	}
	var replies sync.WaitGroup
	replies.Go(func() { n.carry(c, link{c.to, c.from}, far, near) })
	n.carry(c, c.link, near, far)
	replies.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.conns, c)
}

// dialer finds the node whose process holds the other end of a connection.
func (n *network) dialer(conn net.Conn) (node int32) {
	proc, _ := procfs.NewDefaultFS() // On any failure here, the node dials again.
	sockets, _ := proc.NetTCP()      //nolint:staticcheck // Netlink would be faster, and nodes seldom dial.
	from, to := conn.RemoteAddr().(*net.TCPAddr).Port, conn.LocalAddr().(*net.TCPAddr).Port
	for _, socket := range sockets {
		if int(socket.LocalPort) != from || int(socket.RemPort) != to {
			continue
		}
		for id, pid := range n.pids.Range {
			if process, err := proc.Proc(pid.(int)); err == nil {
				if files, _ := process.FileDescriptorTargets(); slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.Inode)) {
					return id.(int32)
				}
			}
		}
	}
	return clients
}

// carry copies one direction. The end of the stream crosses the link like data.
func (n *network) carry(c *proxied, l link, from io.Reader, to net.Conn) {
	type packet struct {
		data []byte
		sent time.Time
	}
	packets := make(chan packet, 64)
	go func() {
		defer close(packets)
		buffer := make([]byte, 32<<10)
		for size, err := from.Read(buffer); err == nil; size, err = from.Read(buffer) {
			packets <- packet{bytes.Clone(buffer[:size]), time.Now()}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.sent.Add(n.awaitOpen(c, l))))
		_, _ = to.Write(p.data) // If that end is gone, the other direction reports it.
	}
	n.awaitOpen(c, l)
	_ = to.Close()
}

func (n *network) awaitOpen(c *proxied, l link) (delay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.links[l].blocked && !c.severed.Load() {
		n.changed.Wait()
	}
	return n.links[l].delay
}

func (n *network) set(state linkState, links ...link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range links {
		n.links[l] = state
	}
	n.changed.Broadcast()
}

// sever closes the connections that were dialled along the chosen links, and
// loses what they were carrying.
func (n *network) sever(chosen func(link) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		if chosen(c.link) {
			_, _ = c.near.Close(), c.far.Close()
			c.severed.Store(true)
		}
	}
	n.changed.Broadcast()
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.links)
	n.changed.Broadcast()
}
