package mesh

import (
	"log/slog"
	"net"
	"testing"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// hangsUpOnce is a server whose first handshake has timed out.
type hangsUpOnce struct {
	*natsd.Server
	done bool
}

func (s *hangsUpOnce) InProcessConn() (net.Conn, error) {
	if s.done {
		return s.Server.InProcessConn()
	}
	s.done = true
	near, far := net.Pipe()
	return near, far.Close()
}

func TestAHandshakeThatTimedOutIsTriedAgain(t *testing.T) {
	server, err := natsd.NewServer(&natsd.Options{DontListen: true, NoSigs: true, NoLog: true})
	if err != nil {
		t.Fatal(err)
	}
	server.Start()
	defer server.WaitForShutdown()
	defer server.Shutdown()
	conn, err := connect(&hangsUpOnce{Server: server}, nats.Name("lane"), &serverLog{logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
}
