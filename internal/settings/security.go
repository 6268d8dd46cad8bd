package settings

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/auth/certs"
)

// Access says who may do what on a node.
type Access struct {
	AllowAnonymous bool
	// Authorizer is set if ACLs apply even though no listener authenticates.
	Authorizer     bool
	SuperUsers     []string
	AllowUnguarded bool
	// Listener holds what listeners have unless they say otherwise.
	Listener ListenerSecurity
}

const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

func (a *Access) table() []setting {
	authorizer := choice(func(i int) { a.Authorizer = i == 1 }, "authorizer.class.name", []string{"", standardAuthorizer},
		"Kafka's `StandardAuthorizer` applies ACLs even if no listener authenticates. If one does, they always apply.")
	superUsers := text(nil, "super.users", "`User:NAME;...` whom ACLs do not restrict, beside the first administrator.")
	superUsers.set = a.setSuperUsers
	return append(a.Listener.table(), authorizer, superUsers,
		boolean(&a.AllowAnonymous, "allow.anonymous", false, "Allows a listener that does not authenticate on an address other than loopback."),
		boolean(&a.AllowUnguarded, "allow.everyone.if.no.acl.found", false, "Opens to everyone the resources that no ACL covers."),
	)
}

func (a *Access) setSuperUsers(text string) error {
	a.SuperUsers = nil
	for principal := range strings.SplitSeq(text, ";") {
		if principal = strings.TrimSpace(principal); strings.HasPrefix(principal, auth.UserPrincipal("")) {
			a.SuperUsers = append(a.SuperUsers, principal)
		} else if principal != "" {
			return errors.New("is not User:NAME;User:NAME;... with semicolons between")
		}
	}
	return nil
}

// ListenerSecurity is the settings that can also be given for one listener, as
// listener.name.NAME.SETTING.
type ListenerSecurity struct {
	Mechanisms []string
	Files      certs.Files
}

func (s *ListenerSecurity) table() []setting {
	clientAuth := []tls.ClientAuthType{tls.NoClientCert, tls.VerifyClientCertIfGiven, tls.RequireAndVerifyClientCert}
	return []setting{
		list(s.setMechanisms, "sasl.enabled.mechanisms", strings.Join(auth.Mechanisms(), ","), "The ways to log in on a SASL listener."),
		text(&s.Files.Chain, "ssl.keystore.location", "A PEM file with the node's certificate chain and, unless `ssl.key.location` is set, its key."),
		text(&s.Files.Key, "ssl.key.location", "A PEM file with the certificate's unencrypted key."),
		text(&s.Files.ClientCAs, "ssl.truststore.location", "A PEM file with the authorities that sign clients' certificates."),
		choice(func(i int) { s.Files.ClientAuth = clientAuth[i] }, "ssl.client.auth", []string{"none", "requested", "required"},
			"Whether clients of an SSL listener show a certificate, whose subject is then their name."),
		choice(func(int) {}, "ssl.keystore.type", []string{"PEM"}, "Only PEM is read."),
		choice(func(int) {}, "ssl.truststore.type", []string{"PEM"}, "Only PEM is read."),
	}
}

func (s *ListenerSecurity) setMechanisms(names []string) error {
	if s.Mechanisms = names; len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(auth.Mechanisms(), name) }) {
		return fmt.Errorf("is not some of %s", strings.Join(auth.Mechanisms(), ", "))
	}
	return nil
}

// listenerRow finds the row for a name such as listener.name.external.ssl.client.auth.
func (s *ListenerSecurity) listenerRow(name string) (listener string, row *setting) {
	rest, ok := strings.CutPrefix(name, "listener.name.")
	if !ok {
		return "", nil
	}
	listener, name, _ = strings.Cut(rest, ".")
	return strings.ToUpper(listener), find(s.table(), name)
}
