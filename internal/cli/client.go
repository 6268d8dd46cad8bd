package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	// reachTimeout bounds the first contact, so that a wrong address is told soon.
	reachTimeout = 5 * time.Second
	// startupGrace lets a script start a broker and use it on the next line.
	startupGrace = time.Second
)

// clientFlags say how to reach a cluster.
type clientFlags struct {
	brokers []string
	timeout time.Duration

	tls                       bool
	caFile, certFile, keyFile string

	mechanism, user, password, passwordFile string
}

func (f *clientFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.brokers, "brokers", "b", []string{defaultListen}, "`addresses` of one or more brokers")
	flags.DurationVar(&f.timeout, "timeout", 30*time.Second, "give up on a request after this long")
	flags.BoolVar(&f.tls, "tls", false, "connect with TLS; the other --tls flags imply it")
	flags.StringVar(&f.caFile, "tls-ca", "", "trust the authorities in this PEM `file` instead of the system's")
	flags.StringVar(&f.certFile, "tls-cert", "", "present the client certificate in this PEM `file`")
	flags.StringVar(&f.keyFile, "tls-key", "", "the PEM `file` with that certificate's key")
	flags.StringVar(&f.user, "user", "", "log in with SASL under this `name`")
	flags.StringVar(&f.password, "password", "", "the user's password; TROUPE_PASSWORD keeps it out of the process list")
	flags.StringVar(&f.passwordFile, "password-file", "", "read the user's password from this `file`")
	choice(cmd, &f.mechanism, "sasl-mechanism", "how to log in", "SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN")
}

// options are what every client of the cluster needs.
func (f *clientFlags) options() ([]kgo.Opt, error) {
	if f.timeout < time.Second {
		return nil, usageErrorf("--timeout must be at least 1s")
	}
	for i, broker := range f.brokers {
		f.brokers[i] = strings.TrimSpace(broker)
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(f.brokers...), kgo.ClientID("troupe"), kgo.DisableClientMetrics(),
		kgo.DialTimeout(reachTimeout), kgo.RetryTimeout(f.timeout), kgo.MetadataMinAge(250 * time.Millisecond),
	}
	if f.usesTLS() {
		config, err := f.tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if f.user != "" {
		mechanism, err := f.login()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return options, nil
}

func (f *clientFlags) usesTLS() bool { return f.tls || f.caFile+f.certFile+f.keyFile != "" }

func (f *clientFlags) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.caFile != "" {
		pem, err := os.ReadFile(f.caFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(withoutBOM(pem)) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", f.caFile)
		}
	}
	if f.certFile != "" || f.keyFile != "" {
		certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

func (f *clientFlags) login() (sasl.Mechanism, error) {
	password := f.password
	if f.passwordFile != "" {
		var err error
		if password, err = readSecret(f.passwordFile); err != nil {
			return nil, fmt.Errorf("--password-file: %w", err)
		}
	}
	switch {
	case password == "":
		return nil, usageErrorf("--user needs a password: set TROUPE_PASSWORD or give --password-file")
	case f.mechanism == "PLAIN":
		return plain.Auth{User: f.user, Pass: password}.AsMechanism(), nil
	case f.mechanism == "SCRAM-SHA-512":
		return scram.Auth{User: f.user, Pass: password}.AsSha512Mechanism(), nil
	}
	return scram.Auth{User: f.user, Pass: password}.AsSha256Mechanism(), nil
}

// newClient returns a client that has yet to connect. The caller closes it.
func (f *clientFlags) newClient(extra ...kgo.Opt) (*kgo.Client, error) {
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(append(options, extra...)...)
}

// connect returns a client that one of the brokers has answered.
func (f *clientFlags) connect(ctx context.Context) (*kgo.Client, error) {
	client, err := f.newClient()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, min(reachTimeout, f.timeout))
	defer cancel()
	seeds := client.SeedBrokers()
	answers := make(chan error, len(seeds))
	for _, seed := range seeds {
		go func() { answers <- greet(ctx, seed) }()
	}
	var failure error
	for range seeds {
		if err := <-answers; err == nil {
			return client, nil
		} else if failure == nil || errors.Is(failure, syscall.ECONNREFUSED) { // Any other cause says more.
			failure = err
		}
	}
	client.Close()
	return nil, f.explainUnreachable(failure)
}

func greet(ctx context.Context, broker *kgo.Broker) error {
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{}
		if _, err := broker.Request(ctx, request); !errors.Is(err, syscall.ECONNREFUSED) || time.Since(start) > startupGrace {
			return err
		}
	}
}

func (f *clientFlags) explainUnreachable(err error) error {
	where, reason := strings.Join(f.brokers, ","), err.Error()
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return exitErrorf(exitDenied, "cannot log in to %s as %q with %s: %w", where, f.user, f.mechanism, err)
	case errors.Is(err, syscall.ECONNREFUSED):
		reason = "connection refused; start one with `troupe serve`, or set --brokers"
	case errors.Is(err, context.DeadlineExceeded):
		reason = "no answer; check --brokers"
	case hungUp, errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		reason = "it closed the connection; check whether it expects --tls or --user"
	}
	return exitErrorf(exitUnreachable, "cannot reach a broker at %s: %s", where, reason)
}
