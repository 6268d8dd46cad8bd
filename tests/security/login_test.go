package security

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/troupe-broker/troupe"
)

func mechanisms(user, password string) []sasl.Mechanism {
	salted := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism(), salted.AsSha256Mechanism(), salted.AsSha512Mechanism()}
}

func ping(t *testing.T, address string, opts ...kgo.Opt) error {
	return connect(t, address, append(opts, kgo.RequestRetries(0))...).Ping(bounded(t))
}

func TestEachMechanismChecksThePassword(t *testing.T) {
	t.Parallel()
	authority := NewAuthority(t)
	node := start(t, securedConfig(t, settings{
		"listeners":                      "SASL_PLAINTEXT://127.0.0.1:0,OUTSIDE://127.0.0.1:0",
		"listener.security.protocol.map": "OUTSIDE:SASL_SSL",
		"ssl.keystore.location":          authority.Issue(t, "node").BothFile,
	}))
	bare := kversion.Stable()
	bare.SetMaxKeyVersion(int16(kmsg.SASLHandshake), 0)
	for _, way := range []struct {
		name, listener string
		opt            kgo.Opt
		refusal        error
	}{
		{"in the clear", "SASL_PLAINTEXT", kgo.ClientID("clear"), kerr.SaslAuthenticationFailed},
		{"over TLS", "OUTSIDE", kgo.DialTLSConfig(authority.ClientTLS(nil)), kerr.SaslAuthenticationFailed},
		{"by the old handshake", "SASL_PLAINTEXT", kgo.MaxVersions(bare), nil},
	} {
		t.Run(way.name, func(t *testing.T) {
			t.Parallel()
			at := address(t, node, way.listener)
			for _, right := range mechanisms("admin", adminPassword) {
				must(t, ping(t, at, way.opt, kgo.SASL(right)))
			}
			for _, wrong := range append(mechanisms("admin", "a guess"), mechanisms("nobody", adminPassword)...) {
				if err := ping(t, at, way.opt, kgo.SASL(wrong)); err == nil {
					t.Fatalf("%s let a wrong login in", wrong.Name())
				} else if way.refusal != nil {
					wantError(t, err, way.refusal)
				}
			}
			if ping(t, at, way.opt) == nil {
				t.Fatal("a client got in without a login")
			}
		})
	}
}

func TestAListenerTakesOnlyItsMechanisms(t *testing.T) {
	t.Parallel()
	node := start(t, securedConfig(t, settings{"listener.name.sasl_plaintext.sasl.enabled.mechanisms": "SCRAM-SHA-256"}))
	must(t, ping(t, node.Addr(), as("admin", adminPassword)))
	wantError(t, ping(t, node.Addr(), kgo.SASL(mechanisms("admin", adminPassword)[0])), kerr.UnsupportedSaslMechanism)
}

func TestTLSFilesAreReloaded(t *testing.T) {
	t.Parallel()
	authority := NewAuthority(t)
	first := authority.Issue(t, "first")
	node := start(t, troupe.Config{DataDir: t.TempDir(), Listen: "SSL://127.0.0.1:0", Settings: settings{
		"ssl.keystore.location": first.CertFile, "ssl.key.location": first.KeyFile,
	}})
	wantCertificate := func(name string) {
		t.Helper()
		conn, err := (&tls.Dialer{Config: authority.ClientTLS(nil)}).DialContext(bounded(t), "tcp", node.Addr())
		must(t, err)
		wantText(t, conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject, name)
		must(t, conn.Close())
	}
	wantCertificate("first")
	second := authority.Issue(t, "second")
	saved, err := os.ReadFile(second.CertFile)
	must(t, err)
	must(t, os.WriteFile(first.CertFile, []byte("\uFEFF"+strings.ReplaceAll(string(saved), "\n", " \r\n\r\n  ")), 0o600))
	wantCertificate("first") // The key is still the old one.
	must(t, os.Rename(second.KeyFile, first.KeyFile))
	wantCertificate("second")
	if ping(t, node.Addr()) == nil {
		t.Fatal("a TLS listener served a client in the clear")
	}
}

func TestUnsafeOrMistakenSetUpsAreRefused(t *testing.T) {
	t.Parallel()
	pair := NewAuthority(t).Issue(t, "node")
	// The guard comes before the port is bound, so nothing here listens beyond loopback.
	for name, c := range map[string]struct {
		config troupe.Config
		want   []string
	}{
		"anonymous":          {troupe.Config{Listen: "0.0.0.0:0", Advertise: "127.0.0.1:0"}, []string{"set up authentication", "--allow-anonymous"}},
		"encrypted only":     {troupe.Config{Listen: "SSL://0.0.0.0:0", Settings: settings{"ssl.keystore.location": pair.BothFile}}, []string{"--allow-anonymous"}},
		"no certificate":     {troupe.Config{Listen: "SASL_SSL://127.0.0.1:0"}, []string{"needs a certificate"}},
		"no key":             {troupe.Config{Listen: "SSL://127.0.0.1:0", Settings: settings{"ssl.keystore.location": pair.CertFile}}, []string{"unencrypted key"}},
		"unused certificate": {troupe.Config{Listen: "127.0.0.1:0", Settings: settings{"ssl.keystore.location": pair.BothFile}}, []string{"no listener uses it"}},
		"unused password":    {troupe.Config{Listen: "127.0.0.1:0", Administrator: troupe.Administrator{Password: "x"}}, []string{"no listener asks for passwords"}},
		"no password":        {troupe.Config{Listen: "SASL_PLAINTEXT://127.0.0.1:0", Administrator: troupe.Administrator{Name: "x"}}, []string{"no default"}},
		"no protocol":        {troupe.Config{Listen: "OUTSIDE://127.0.0.1:0"}, []string{"listener.security.protocol.map"}},
		"misnamed listener":  {troupe.Config{Listen: "127.0.0.1:0", Settings: settings{"listener.name.typo.ssl.client.auth": "required"}}, []string{"does not exist"}},
		"Kerberos":           {troupe.Config{Settings: settings{"sasl.enabled.mechanisms": "GSSAPI"}}, []string{"SCRAM-SHA-256"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.DataDir = t.TempDir()
			node, err := troupe.Start(bounded(t), c.config)
			if err == nil {
				must(t, node.Close())
			}
			wantText(t, err, c.want...)
		})
	}
}

func TestANodeWithTheWrongSecretCannotJoin(t *testing.T) {
	t.Parallel()
	member := startCluster(t, 1, func() troupe.Config { return securedConfig(t, nil) })[0]
	var log logBook
	config := securedConfig(t, nil)
	config.NodeID, config.Logger = 2, log.logger()
	config.Cluster = troupe.ClusterConfig{Listen: "127.0.0.1:0", Join: []string{member.ClusterAddr()}, Secret: rand.Text()}
	ctx, cancel := context.WithCancel(bounded(t))
	failed := make(chan error)
	go func() {
		_, err := troupe.Start(ctx, config)
		failed <- err
	}()
	eventually(t, "the cause is logged", func() bool { return strings.Contains(log.String(), "different cluster secrets") })
	cancel()
	wantError(t, <-failed, context.Canceled)
	if brokers := len(member.Actors().Image().Brokers); brokers != 1 {
		t.Fatalf("the cluster has %d brokers", brokers)
	}
}

func TestTheAdministratorIsCreatedOnceAndSecretsStayPrivate(t *testing.T) {
	t.Parallel()
	var log logBook
	config := securedConfig(t, nil)
	config.DataDir = filepath.Join(config.DataDir, "data")
	config.Logger, config.Cluster = log.logger(), troupe.ClusterConfig{Listen: "127.0.0.1:0", Secret: rand.Text()}
	node := start(t, config)
	for _, mixedUp := range mechanisms(adminPassword, "admin") {
		wantError(t, ping(t, node.Addr(), kgo.SASL(mixedUp)), kerr.SaslAuthenticationFailed)
	}
	createTopic(t, node, "orders", 1)
	must(t, produce(t, connect(t, node.Addr(), as("admin", adminPassword)), "orders", 0))
	must(t, node.Close())

	config.Administrator.Password = "a later password"
	node = start(t, config)
	must(t, node.Authenticate(bounded(t), "admin", adminPassword))
	wantError(t, node.Authenticate(bounded(t), "admin", "a later password"), troupe.ErrBadLogin)

	described, err := owner(t, node).DescribeBrokerConfigs(bounded(t), node.ID())
	must(t, err)
	must(t, node.Close())
	seen := []string{log.String()}
	for _, c := range described[0].Configs {
		seen = append(seen, c.MaybeValue())
	}
	must(t, filepath.Walk(config.DataDir, func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		// Badger's files follow the process's umask, inside directories that nobody else can enter.
		if (info.IsDir() || filepath.Dir(path) == config.DataDir) && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if !info.IsDir() && info.Size() < 4<<20 {
			data, err := os.ReadFile(path)
			must(t, err)
			seen = append(seen, string(data))
		}
		return nil
	}))
	if all := strings.Join(seen, ""); strings.Contains(all, adminPassword) || strings.Contains(all, config.Cluster.Secret) {
		t.Error("a secret is in the log, the settings or the data directory")
	}
}
