package troupe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"syscall"

	"github.com/troupe-broker/troupe/internal/auth/certs"
	"github.com/troupe-broker/troupe/internal/frontend"
	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// listener is a port for Kafka clients.
type listener struct {
	net.Listener
	endpoint controller.Endpoint
	entrance frontend.Entrance
}

// listen binds every listener, or none.
func listen(ctx context.Context, s *settings.Node, logger *slog.Logger) (bound []listener, err error) {
	for _, wanted := range s.Clients {
		l, err := bind(ctx, wanted, s.Access.AllowAnonymous, logger)
		if err != nil {
			return nil, errors.Join(err, closeAll(bound))
		}
		bound = append(bound, l)
	}
	return bound, nil
}

func bind(ctx context.Context, wanted settings.Listener, allowAnonymous bool, logger *slog.Logger) (l listener, err error) {
	l.entrance = frontend.Entrance{Name: wanted.Name, Mechanisms: wanted.Mechanisms}
	if wanted.TLS {
		if l.entrance.TLS, err = certs.Load(wanted.Files, logger); err != nil {
			return l, fmt.Errorf("listener %s: %w", wanted.Name, err)
		}
	}
	// The address is judged once its name is resolved, and before any port is open.
	config := net.ListenConfig{Control: func(_, resolved string, _ syscall.RawConn) error {
		if address, _ := netip.ParseAddrPort(resolved); address.Addr().IsLoopback() || wanted.Authenticates() || allowAnonymous {
			return nil
		}
		return errors.New("this would let in anyone who can reach it: " +
			"set up authentication (see docs/security.md), or pass --allow-anonymous (the setting allow.anonymous=true)")
	}}
	if l.Listener, err = config.Listen(ctx, "tcp", wanted.Address); err != nil {
		return l, err
	}
	if l.endpoint, err = advertised(wanted, l.Addr().(*net.TCPAddr)); err != nil {
		return l, errors.Join(err, l.Close())
	}
	return l, nil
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
