// Package loopback finds ports for tests that must know them before they listen.
package loopback

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// The range lies below every system's ephemeral ports, so that no outgoing
// connection can take a node's port while the node is down.
const firstPort, portCount = 23000, 9000

// Reserve returns a free TCP address. Holding its UDP twin keeps other
// tests, in any process, from choosing it until this one ends.
func Reserve(t testing.TB) string {
	t.Helper()
	var err error
	for range 100 {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(portCount)))
		if err = claim(t, address); err == nil {
			return address
		}
	}
	t.Fatalf("found no free port: %v", err)
	return ""
}

func claim(t testing.TB, address string) error {
	twin, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	t.Cleanup(func() { _ = twin.Close() }) // It never carried anything.
	trial, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return trial.Close()
}
