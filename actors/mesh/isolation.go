package mesh

import (
	"errors"
	"net"
)

// SetIsolated loses all that this node sends or is sent, gossip included, until
// it is undone. It is for tests, and costs the lanes nothing: their clients are
// thrown off the embedded server, and not let back.
func (m *Mesh) SetIsolated(isolated bool) (err error) {
	if was := m.server.isolated.Swap(isolated); isolated && !was {
		for _, conn := range m.server.conns {
			err = errors.Join(err, conn.ForceReconnect())
		}
	}
	return err
}

// Isolated reports what SetIsolated last set.
func (m *Mesh) Isolated() bool { return m.server.isolated.Load() }

// InProcessConn implements nats.InProcessConnProvider.
func (s *server) InProcessConn() (net.Conn, error) {
	if s.isolated.Load() {
		return nil, errors.New("the node is isolated")
	}
	return s.nats.InProcessConn()
}
