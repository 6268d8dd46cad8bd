package troupetest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// The range lies below every system's ephemeral ports, so that no outgoing
// connection can take a node's port while the node is down.
const firstPort, portCount = 23000, 9000

// reserveAddress returns a free TCP address. Holding its UDP twin keeps other
// tests, in any process, from choosing it until this one ends.
func reserveAddress(t testing.TB) string {
	t.Helper()
	var err error
	for range 100 {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(portCount)))
		if err = reserve(t, address); err == nil {
			return address
		}
	}
	t.Fatalf("troupetest: found no free port: %v", err)
	return ""
}

func reserve(t testing.TB, address string) error {
	claim, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	t.Cleanup(func() { _ = claim.Close() }) // It never carried anything.
	trial, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return trial.Close()
}
