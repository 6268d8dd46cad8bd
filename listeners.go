package troupe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// listener is a port for Kafka clients.
type listener struct {
	net.Listener
	endpoint controller.Endpoint
}

// listen binds every listener, or none.
func listen(ctx context.Context, s *settings.Node) (bound []listener, err error) {
	wanted, err := s.ClientListeners()
	if err != nil {
		return nil, err
	}
	for _, l := range wanted {
		socket, err := new(net.ListenConfig).Listen(ctx, "tcp", l.Address)
		if err != nil {
			return nil, errors.Join(err, closeAll(bound))
		}
		endpoint, err := advertised(l, socket.Addr().(*net.TCPAddr))
		if bound = append(bound, listener{socket, endpoint}); err != nil {
			return nil, errors.Join(err, closeAll(bound))
		}
	}
	return bound, nil
}

func advertised(l settings.Listener, bound *net.TCPAddr) (controller.Endpoint, error) {
	address := cmp.Or(l.Advertise, l.Address)
	host, portText, _ := net.SplitHostPort(address) // The settings have checked that much.
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return controller.Endpoint{}, fmt.Errorf("address %s has no valid port", address)
	}
	if ip := net.ParseIP(host); ip != nil && ip.IsUnspecified() {
		return controller.Endpoint{}, fmt.Errorf("clients cannot connect to %s: give an address to advertise", address)
	}
	return controller.Endpoint{Listener: l.Name, Host: host, Port: cmp.Or(int32(port), int32(bound.Port))}, nil
}

func closeAll(listeners []listener) (err error) {
	for _, l := range listeners {
		err = errors.Join(err, l.Close())
	}
	return err
}
