package settings

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
)

// DefaultListener is the name of the listener that a plain address stands for.
const DefaultListener = "PLAINTEXT"

// Listener is one port on which clients are served.
type Listener struct {
	Name string
	// Address is bound. Clients are told Advertise, or if that is empty, the
	// address that was bound.
	Address, Advertise string
}

// ClientListeners puts together the four settings that describe listeners.
func (n *Node) ClientListeners() ([]Listener, error) {
	bound, err := parseListeners("listeners", n.Listeners)
	if err != nil {
		return nil, err
	}
	advertised, err := parseListeners("advertised.listeners", n.AdvertisedListeners)
	if err != nil {
		return nil, err
	}
	protocols := make(map[string]string)
	for _, pair := range splitList(strings.ToUpper(n.ListenerProtocols)) {
		name, protocol, _ := strings.Cut(pair, ":")
		protocols[strings.TrimSpace(name)] = strings.TrimSpace(protocol)
	}
	controllers := splitList(strings.ToUpper(n.ControllerListeners))
	bound = slices.DeleteFunc(bound, func(l Listener) bool { return slices.Contains(controllers, l.Name) })
	for i := range bound {
		l := &bound[i]
		if protocol := cmp.Or(protocols[l.Name], l.Name); protocol != DefaultListener {
			return nil, fmt.Errorf("setting listeners: %s has protocol %s, and only PLAINTEXT is supported", l.Name, protocol)
		}
		if at := slices.IndexFunc(advertised, func(a Listener) bool { return a.Name == l.Name }); at >= 0 {
			l.Advertise = advertised[at].Address
		}
	}
	return bound, nil
}

func parseListeners(setting, text string) (listeners []Listener, err error) {
	for _, item := range splitList(text) {
		name, address, _ := strings.Cut(item, "://")
		name = strings.ToUpper(name)
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, fmt.Errorf("setting %s: %.100q is not NAME://HOST:PORT", setting, item)
		}
		if slices.ContainsFunc(listeners, func(l Listener) bool { return l.Name == name }) {
			return nil, fmt.Errorf("setting %s: %s is named twice", setting, name)
		}
		listeners = append(listeners, Listener{Name: name, Address: net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)})
	}
	return listeners, nil
}
