// Package mesh connects the nodes of a cluster. Each embeds a NATS server, whose
// routes are its only cluster port. Over them run two lanes of messages, and the
// gossip that tells which nodes are there.
//
// Delivery is in order and at most once. Senders must expect losses.
package mesh

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/troupe-broker/troupe/internal/buffers"
)

// Config describes a node's place in the mesh.
type Config struct {
	Node int32
	// Listen is the cluster port. Others dial Advertise, if it is set.
	Listen, Advertise string
	// Seeds are other nodes' cluster ports. One that answers is enough.
	Seeds   []string
	Secret  string
	Logger  *slog.Logger
	Buffers *buffers.Pool
}

// Lane is a class of traffic with a TCP connection of its own to each peer.
type Lane int

// The lanes. Heartbeats and votes on Control never queue behind Bulk.
const (
	Control Lane = iota
	Bulk
	lanes
)

func (l Lane) String() string { return [...]string{"control", "bulk"}[l] }

// Receiver takes the messages that came together from one node, in bytes that it
// may keep. While it blocks, the senders on that lane are held back.
type Receiver func(lane Lane, from int32, messages []byte)

// Mesh is one node's end of the cluster's network.
type Mesh struct {
	config Config
	server *server
	*Gossip

	mu      sync.RWMutex
	cluster string
	links   map[linkID]*link
	closed  chan struct{}
	senders sync.WaitGroup
}

type linkID struct {
	lane Lane
	peer int32
}

// Start opens the cluster port and begins to gossip.
func Start(config Config) (*Mesh, error) {
	m := &Mesh{config: config, links: make(map[linkID]*link), closed: make(chan struct{})}
	var err error
	if m.server, err = startServer(config); err != nil {
		return nil, err
	}
	if m.Gossip, err = startGossip(config, m.server.conns[Control]); err != nil {
		m.server.close()
		return nil, fmt.Errorf("gossip: %w", err)
	}
	return m, nil
}

// Address is where other nodes reach this one.
func (m *Mesh) Address() string { return m.server.address }

// Enter begins to exchange messages with the nodes of one cluster. Nodes of any
// other, even with the same secret, are not heard. It must precede any Send.
func (m *Mesh) Enter(cluster string, receive Receiver) (err error) {
	m.mu.Lock()
	m.cluster = cluster
	m.mu.Unlock()
	for lane := range lanes {
		in := inbox{mesh: m, lane: lane, receive: receive, partial: make(map[int32]*assembly)}
		err = errors.Join(err, m.subscribe(lane, m.subject(m.config.Node, lane.String()), in.take))
	}
	return errors.Join(err, m.subscribe(Control, m.subject(m.config.Node, "receipts"), m.takeReceipt))
}

func (m *Mesh) subscribe(lane Lane, subject string, take nats.MsgHandler) error {
	subscription, err := m.server.conns[lane].Subscribe(subject, take)
	if err != nil {
		return err
	}
	return subscription.SetPendingLimits(-1, -1) // The senders' windows are the limit.
}

// subject has a version, so that nodes which cannot understand each other do not try.
func (m *Mesh) subject(node int32, topic string) string {
	return fmt.Sprintf("troupe.v1.%s.%d.%s", m.cluster, node, topic)
}

// Send queues a message of about the given size, which encode appends to a
// buffer before Send returns. It never blocks; it reports false if it dropped
// the message because too much is queued for that node.
func (m *Mesh) Send(lane Lane, to int32, size int, encode func([]byte) []byte) bool {
	return m.link(lane, to).send(size, encode)
}

// Room returns a channel that is closed once little is queued for a node. Work
// that can wait does so, and leaves the queue to work that cannot.
func (m *Mesh) Room(to int32) <-chan struct{} { return m.link(Bulk, to).room() }

// Connected reports whether there is a route to a node. A process that dies
// closes its routes at once, long before gossip gives it up.
func (m *Mesh) Connected(node int32) bool {
	return m.server.control.SubscriptionInterest(m.link(Control, node).subject)
}

func (m *Mesh) link(lane Lane, peer int32) *link {
	id := linkID{lane, peer}
	m.mu.RLock()
	l := m.links[id]
	m.mu.RUnlock()
	if l != nil {
		return l
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if l = m.links[id]; l == nil {
		l = newLink(m, id)
		m.links[id] = l
		select {
		case <-m.closed:
		default:
			m.senders.Go(l.run)
		}
	}
	return l
}

// Close leaves the mesh.
func (m *Mesh) Close() error {
	m.mu.Lock()
	close(m.closed)
	m.mu.Unlock()
	err := m.stop()
	m.senders.Wait()
	m.server.close()
	return err
}
