// Package security tests authentication, authorization and limits through real
// clients. What is not a test is shared with the tests that need Java.
package security

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Pair is a certificate and its key, in memory and in PEM files.
type Pair struct {
	tls.Certificate
	// BothFile holds the key and then the certificate, as Java wants them.
	CertFile, KeyFile, BothFile string
}

// NewAuthority makes a certificate that signs others.
func NewAuthority(t testing.TB) *Pair {
	return issue(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Issue makes a certificate with the subject CN=name, good for a client or for a
// server on loopback.
func (p *Pair) Issue(t testing.TB, name string) *Pair {
	return issue(t, p, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"localhost"},
	})
}

// ClientTLS trusts the authority, and shows a certificate if one is given.
func (p *Pair) ClientTLS(own *Pair) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if config.RootCAs.AddCert(p.Leaf); own != nil {
		// Unlike Certificates, this shows it even if the server would not accept its signer.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Certificate, nil }
	}
	return config
}

func issue(t testing.TB, signer *Pair, template *x509.Certificate) *Pair {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if signer == nil {
		signer = &Pair{Certificate: tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})

	p := &Pair{CertFile: WriteFile(t, string(certPEM)), KeyFile: WriteFile(t, string(keyPEM)), BothFile: WriteFile(t, string(keyPEM)+string(certPEM))}
	p.Certificate, err = tls.X509KeyPair(certPEM, keyPEM)
	must(t, err)
	return p
}

// WriteFile returns the path of a new file that lasts as long as the test.
func WriteFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
