package cli

import (
	"crypto/tls"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/internal/settings"
)

// securityFlags are the flags of serve that say who is let in.
type securityFlags struct {
	allowAnonymous      bool
	cert, key, clientCA string
	admin, passwordFile string
}

func (f *securityFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.allowAnonymous, "allow-anonymous", false, "let clients in without authentication on an address other than loopback")
	flags.StringVar(&f.cert, "tls-cert", "", "read the certificate chain of SSL and SASL_SSL listeners from this PEM `file`")
	flags.StringVar(&f.key, "tls-key", "", "read the certificate's key from this PEM `file`")
	flags.StringVar(&f.clientCA, "tls-client-ca", "", "on SSL listeners, require certificates signed by an authority in this PEM `file`")
	flags.StringVar(&f.admin, "admin-user", "", "the first administrator's `name` (default \"admin\")")
	flags.StringVar(&f.passwordFile, "admin-password-file", "", "create the first administrator with the password in this `file`, unless the cluster has had one")
}

func (f *securityFlags) apply(config *troupe.Config) (err error) {
	set := func(given bool, name, value string) {
		if given {
			config.Settings[name] = value
		}
	}
	set(f.allowAnonymous, "allow.anonymous", "true")
	set(f.cert != "", "ssl.keystore.location", f.cert)
	set(f.key != "", "ssl.key.location", f.key)
	set(f.clientCA != "", "ssl.truststore.location", f.clientCA)
	set(f.clientCA != "", "ssl.client.auth", "required")
	if f.clientCA != "" && asksForNoCertificate(config) {
		return usageErrorf("--tls-client-ca is given, but no listener would ask for a certificate: listen on SSL://HOST:PORT")
	}
	if config.Administrator.Name = f.admin; f.passwordFile != "" {
		config.Administrator.Password, err = readSecret(f.passwordFile)
	}
	return err
}

// asksForNoCertificate leaves settings that are wrong for the node to report.
func asksForNoCertificate(config *troupe.Config) bool {
	values := maps.Clone(config.Settings)
	if strings.Contains(config.Listen, "://") {
		values["listeners"] = config.Listen
	} else if config.Listen != "" {
		values["listeners"] = settings.DefaultListener + "://" + config.Listen
	}
	node, err := settings.ParseNode(values)
	return err == nil && !slices.ContainsFunc(node.Clients, func(l settings.Listener) bool { return l.TLS && l.Files.ClientAuth != tls.NoClientCert })
}
