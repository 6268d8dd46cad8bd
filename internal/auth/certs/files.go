package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
)

// Files are the PEM files of one listener.
type Files struct {
	// Chain and Key may be the same file.
	Chain, Key string
	// ClientCAs is read if ClientAuth asks for certificates.
	ClientCAs  string
	ClientAuth tls.ClientAuthType
}

// Reloader follows a listener's files as they are renewed.
type Reloader struct {
	files  Files
	logger *slog.Logger

	mu       sync.Mutex
	contents [][]byte
	config   *tls.Config
	failing  bool
}

// Load fails unless the files are usable now.
func Load(files Files, logger *slog.Logger) (*Reloader, error) {
	r := &Reloader{files: files, logger: logger}
	return r, r.reload()
}

// Config is for one handshake, beside which reading the files costs little. While
// they are unusable, as halfway through a renewal, the last good ones serve.
func (r *Reloader) Config() *tls.Config {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.reload()
	if err != nil && !r.failing {
		r.logger.Warn("cannot reload TLS files; keeping the previous ones", "error", err)
	}
	r.failing = err != nil
	return r.config
}

func (r *Reloader) reload() error {
	paths := []string{r.files.Chain, r.files.Key}
	if r.files.ClientAuth != tls.NoClientCert {
		paths = append(paths, r.files.ClientCAs)
	}
	var contents [][]byte
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		contents = append(contents, tidyPEM(data))
	}
	if slices.EqualFunc(contents, r.contents, bytes.Equal) {
		return nil
	}
	pair, err := tls.X509KeyPair(contents[0], contents[1])
	if err != nil {
		return fmt.Errorf("%s and %s must hold a certificate and its unencrypted key, in PEM: %w", r.files.Chain, r.files.Key, err)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}, ClientAuth: r.files.ClientAuth}
	if config.ClientAuth != tls.NoClientCert {
		if config.ClientCAs = x509.NewCertPool(); !config.ClientCAs.AppendCertsFromPEM(contents[2]) {
			return fmt.Errorf("%s holds no certificate in PEM", r.files.ClientCAs)
		}
	}
	r.contents, r.config = contents, config
	return nil
}

// tidyPEM drops the byte order marks and indents that editors add.
func tidyPEM(data []byte) (tidy []byte) {
	for line := range bytes.Lines(data) {
		tidy = append(append(tidy, bytes.Trim(line, "\uFEFF \t\r\n")...), '\n')
	}
	return tidy
}

// Subject is a certificate's subject as Kafka names it: RFC 2253, in the
// certificate's own order, which Go's pkix.Name does not keep.
func Subject(certificate *x509.Certificate) string {
	var subject pkix.RDNSequence
	_, _ = asn1.Unmarshal(certificate.RawSubject, &subject) // It was parsed once already.
	return subject.String()
}
