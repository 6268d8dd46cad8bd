package settings

import (
	"cmp"
	"crypto/tls"
	"errors"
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

	TLS bool
	// Its Mechanisms are nil unless the listener uses SASL.
	ListenerSecurity
}

// Authenticates reports whether every client must prove who it is.
func (l Listener) Authenticates() bool {
	return l.Mechanisms != nil || l.TLS && l.Files.ClientAuth == tls.RequireAndVerifyClientCert
}

// Secured reports whether ACLs apply.
func (n *Node) Secured() bool {
	return n.Access.Authorizer || slices.ContainsFunc(n.Clients, Listener.Authenticates)
}

// clientListeners puts together the settings that describe listeners.
func (n *Node) clientListeners() ([]Listener, error) {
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
	if err := n.checkListenerNames(bound); err != nil {
		return nil, err
	}
	controllers := splitList(strings.ToUpper(n.ControllerListeners))
	bound = slices.DeleteFunc(bound, func(l Listener) bool { return slices.Contains(controllers, l.Name) })
	for i := range bound {
		l := &bound[i]
		if err := n.secure(l, cmp.Or(protocols[l.Name], l.Name)); err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(advertised, func(a Listener) bool { return a.Name == l.Name }); at >= 0 {
			l.Advertise = advertised[at].Address
		}
	}
	if len(bound) > 0 && n.Access.Listener.Files.Chain != "" && !slices.ContainsFunc(bound, func(l Listener) bool { return l.TLS }) {
		return nil, errors.New("a TLS certificate is given, but no listener uses it: listen on SSL://HOST:PORT or SASL_SSL://HOST:PORT")
	}
	return bound, nil
}

// checkListenerNames keeps a slip in a name from leaving a listener less secure than was meant.
func (n *Node) checkListenerNames(listeners []Listener) error {
	for name := range n.Given {
		owner, row := new(ListenerSecurity).listenerRow(name)
		if row != nil && !slices.ContainsFunc(listeners, func(l Listener) bool { return l.Name == owner }) {
			return fmt.Errorf("setting %.100s is for a listener that does not exist", name)
		}
	}
	return nil
}

func (n *Node) secure(l *Listener, protocol string) error {
	if !slices.Contains([]string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, protocol) {
		return fmt.Errorf("setting listeners: %s needs a protocol in listener.security.protocol.map: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", l.Name)
	}
	sasl := strings.HasPrefix(protocol, "SASL_")
	if l.TLS, l.ListenerSecurity = strings.HasSuffix(protocol, "SSL"), n.Access.Listener; sasl {
		l.Files.ClientAuth = tls.NoClientCert // As in Kafka, only its own setting makes it ask for both.
	}
	for name, value := range n.Given {
		if owner, row := l.listenerRow(name); row != nil && owner == l.Name {
			_ = row.parse(name, value) // It was checked when it was given.
		}
	}
	if l.Files.Key = cmp.Or(l.Files.Key, l.Files.Chain); !sasl {
		l.Mechanisms = nil
	}
	switch {
	case l.TLS && l.Files.Chain == "":
		return fmt.Errorf("listener %s needs a certificate: pass --tls-cert and --tls-key, or set ssl.keystore.location", l.Name)
	case l.TLS && l.Files.ClientAuth != tls.NoClientCert && l.Files.ClientCAs == "":
		return fmt.Errorf("listener %s asks for clients' certificates, and needs ssl.truststore.location to check them", l.Name)
	}
	return nil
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
