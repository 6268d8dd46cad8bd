package testbed

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"

	"github.com/gofrs/flock"
)

// The range lies below every system's ephemeral ports, so that no outgoing
// connection can take a node's port while the node is down.
const (
	firstPort = 21000
	portCount = 1000
)

// A portReservation holds loopback ports against other Beds, in any process,
// by a lock file for each.
type portReservation struct {
	locks []*flock.Flock
}

// reserve returns the address of one more free port.
func (r *portReservation) reserve() (string, error) {
	dir, err := cacheDir("ports")
	if err != nil {
		return "", err
	}
	for _, i := range rand.Perm(portCount) {
		port := fmt.Sprint(firstPort + i)
		lock := flock.New(filepath.Join(dir, port))
		locked, err := lock.TryLock()
		if err != nil {
			return "", err
		}
		if !locked {
			continue
		}
		r.locks = append(r.locks, lock)
		addr := net.JoinHostPort("127.0.0.1", port)
		if listener, err := net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", fmt.Errorf("no free port from %d to %d", firstPort, firstPort+portCount-1)
}

func (r *portReservation) release() error {
	var err error
	for _, lock := range r.locks {
		err = errors.Join(err, lock.Unlock())
	}
	r.locks = nil
	return err
}
