package mesh

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/nats-io/nats.go"
)

// placeholderAddress satisfies memberlist, which wants every node to have an IP
// and a port. Nothing is bound or dialled there: nodes are reached by name.
const placeholderAddress = "127.0.0.1:1"

var errNeedsName = errors.New("gossip addresses nodes by name")

// gossipTransport carries memberlist over NATS: packets as messages, and
// streams as pipes bridged over a pair of inboxes.
type gossipTransport struct {
	conn    *nats.Conn
	address net.Addr
	packets chan *memberlist.Packet
	streams chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func packetSubject(name string) string { return "troupe.v1.gossip." + name + ".packet" }
func dialSubject(name string) string   { return "troupe.v1.gossip." + name + ".dial" }

func newGossipTransport(conn *nats.Conn, name string) (*gossipTransport, error) {
	t := &gossipTransport{
		conn:    conn,
		address: net.UDPAddrFromAddrPort(netip.MustParseAddrPort(placeholderAddress)),
		packets: make(chan *memberlist.Packet),
		streams: make(chan net.Conn),
		closed:  make(chan struct{}),
	}
	_, packetErr := conn.Subscribe(packetSubject(name), func(msg *nats.Msg) {
		select {
		case t.packets <- &memberlist.Packet{Buf: msg.Data, From: t.address, Timestamp: time.Now()}:
		case <-t.closed:
		}
	})
	_, dialErr := conn.Subscribe(dialSubject(name), t.accept)
	return t, errors.Join(packetErr, dialErr)
}

// A dial names an inbox. The caller listens on its ".caller", the callee on ".callee".
func (t *gossipTransport) accept(msg *nats.Msg) {
	stream, err := t.bridge(string(msg.Data)+".callee", string(msg.Data)+".caller")
	if err != nil {
		return
	}
	_ = msg.Respond(nil) // If that is lost, the stream times out.
	select {
	case t.streams <- stream:
	case <-t.closed:
		_ = stream.Close()
	}
}

func (t *gossipTransport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	inbox := nats.NewInbox()
	stream, err := t.bridge(inbox+".caller", inbox+".callee")
	if err != nil {
		return nil, err
	}
	if _, err := t.conn.Request(dialSubject(to.Name), []byte(inbox), timeout); err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	return stream, nil
}

// bridge joins one end of a pipe to two subjects. An empty message closes it.
func (t *gossipTransport) bridge(in, out string) (net.Conn, error) {
	near, far := net.Pipe()
	subscription, err := t.conn.Subscribe(in, func(msg *nats.Msg) {
		if len(msg.Data) == 0 {
			_ = far.Close()
		} else {
			_, _ = far.Write(msg.Data) // It fails only once the stream is closed.
		}
	})
	if err != nil {
		return nil, err
	}
	go func() {
		chunk := make([]byte, 16<<10)
		for {
			n, err := far.Read(chunk)
			if errors.Join(err, t.conn.Publish(out, chunk[:n])) != nil {
				_, _ = subscription.Unsubscribe(), far.Close()
				return
			}
		}
	}()
	return near, nil
}

func (t *gossipTransport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	return time.Now(), t.conn.Publish(packetSubject(to.Name), packet)
}

func (t *gossipTransport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	address := netip.MustParseAddrPort(placeholderAddress)
	return address.Addr().AsSlice(), int(address.Port()), nil
}

func (t *gossipTransport) Shutdown() error {
	t.once.Do(func() { close(t.closed) })
	return nil
}

func (t *gossipTransport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *gossipTransport) StreamCh() <-chan net.Conn           { return t.streams }

func (*gossipTransport) WriteTo([]byte, string) (time.Time, error) { return time.Time{}, errNeedsName }

func (*gossipTransport) DialTimeout(string, time.Duration) (net.Conn, error) {
	return nil, errNeedsName
}
