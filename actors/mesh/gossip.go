package mesh

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/nats-io/nats.go"
)

const (
	// Every version says hello in this form, so that a node can tell why another is silent.
	helloSubject, anyHelloSubject = "troupe.v1.hello", "troupe.*.hello"
	// Hellos begin at the first interval, and slow down to the last.
	firstHello, lastHello = 100 * time.Millisecond, 2 * time.Second
)

// Member is what a running node gossips about itself.
type Member struct {
	Node int32
	// ClusterID is empty until the node belongs to a cluster.
	ClusterID string `json:",omitempty"`
	// Founder is the node that it would have found one, if it has a choice yet.
	Founder *int32 `json:",omitempty"`
}

// Gossip tracks which nodes are alive. It only suspects; the controller decides.
type Gossip struct {
	name string
	list *memberlist.Memberlist
	done chan struct{}
	loop sync.WaitGroup

	mu      sync.Mutex
	self    Member
	members map[string]Member // By name, which is new each time a node starts.
}

func startGossip(config Config, conn *nats.Conn) (*Gossip, error) {
	g := &Gossip{
		name:    fmt.Sprintf("%d-%s", config.Node, rand.Text()[:8]),
		done:    make(chan struct{}),
		self:    Member{Node: config.Node},
		members: make(map[string]Member),
	}
	transport, err := newGossipTransport(conn, g.name)
	if err != nil {
		return nil, err
	}
	c := memberlist.DefaultLANConfig()
	c.Name, c.Transport, c.RequireNodeNames = g.name, transport, true
	c.Delegate, c.Events = gossipDelegate{g}, gossipDelegate{g}
	c.Logger = slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug-1)
	// These give a node up after about 1.6 s. Faster ones raise false alarms.
	c.ProbeInterval, c.ProbeTimeout, c.GossipInterval = 300*time.Millisecond, 150*time.Millisecond, 100*time.Millisecond
	c.SuspicionMaxTimeoutMult, c.AwarenessMaxMultiplier = 2, 2
	c.DisableTcpPings, c.EnableCompression, c.TCPTimeout = true, false, time.Second
	if g.list, err = memberlist.Create(c); err != nil {
		return nil, errors.Join(err, transport.Shutdown())
	}
	hellos := make(chan *nats.Msg, 64)
	if _, err := conn.ChanSubscribe(anyHelloSubject, hellos); err != nil {
		return nil, errors.Join(err, g.list.Shutdown())
	}
	g.loop.Go(func() { g.greet(conn, hellos, config.Logger) })
	return g, nil
}

// greet introduces nodes to each other. NATS has already found them, but gossip
// needs a name to join, at the start and again after a partition.
func (g *Gossip) greet(conn *nats.Conn, hellos <-chan *nats.Msg, logger *slog.Logger) {
	interval := firstHello
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	tried, foreign := make(map[string]bool), make(map[string]bool)
	for {
		select {
		case <-g.done:
			return
		case <-ticker.C:
			clear(tried)
			interval = min(interval+interval/8, lastHello)
			ticker.Reset(interval)
			_ = conn.Publish(helloSubject, []byte(g.name)) // There will be another.
		case hello := <-hellos:
			name := string(hello.Data)
			if hello.Subject != helloSubject {
				if !foreign[name] {
					logger.Error("a node speaks another version of the cluster protocol, and is ignored", "name", name, "theirs", hello.Subject, "ours", helloSubject)
				}
				foreign[name] = true
				continue
			}
			g.mu.Lock()
			_, known := g.members[name]
			g.mu.Unlock()
			if !known && !tried[name] {
				tried[name] = true
				_, _ = g.list.Join([]string{name + "/" + placeholderAddress}) // Likewise.
			}
		}
	}
}

// Announce changes what this node says of itself.
func (g *Gossip) Announce(self Member) {
	g.mu.Lock()
	g.self = self
	g.mu.Unlock()
	_ = g.list.UpdateNode(time.Nanosecond) // It times out only on waiting for the news to spread.
}

// Members lists the nodes that seem alive, this one too, in order of id.
func (g *Gossip) Members() []Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.SortedFunc(maps.Values(g.members), func(a, b Member) int { return cmp.Compare(a.Node, b.Node) })
}

// Alive reports whether gossip believes that a node is running.
func (g *Gossip) Alive(node int32) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, m := range g.members {
		if m.Node == node {
			return true
		}
	}
	return false
}

// HasTwin reports whether another node that seems alive has this one's id.
func (g *Gossip) HasTwin() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, m := range g.members {
		if m.Node == g.self.Node && name != g.name {
			return true
		}
	}
	return false
}

func (g *Gossip) stop() error {
	close(g.done)
	g.loop.Wait()
	return g.list.Shutdown()
}

// gossipDelegate answers memberlist's callbacks.
type gossipDelegate struct{ *Gossip }

func (d gossipDelegate) NodeMeta(int) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	meta, _ := json.Marshal(d.self) // Plain fields cannot fail.
	return meta
}

func (d gossipDelegate) NotifyUpdate(node *memberlist.Node) {
	var m Member
	if json.Unmarshal(node.Meta, &m) == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.members[node.Name] = m
	}
}

func (d gossipDelegate) NotifyLeave(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.members, node.Name)
}

func (d gossipDelegate) NotifyJoin(node *memberlist.Node) { d.NotifyUpdate(node) }
func (gossipDelegate) NotifyMsg([]byte)                   {}
func (gossipDelegate) GetBroadcasts(int, int) [][]byte    { return nil }
func (gossipDelegate) LocalState(bool) []byte             { return nil }
func (gossipDelegate) MergeRemoteState([]byte, bool)      {}
