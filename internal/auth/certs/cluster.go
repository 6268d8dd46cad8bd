// Package certs makes TLS configurations: for clients from PEM files, and for the
// nodes of a cluster from nothing but their shared secret.
package certs

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"time"
)

// MinSecretLength keeps the cluster secret from being guessed.
const MinSecretLength = 16

// ClusterName is the server name by which nodes call each other.
const ClusterName = "cluster.troupe.invalid"

// Cluster returns the configuration for both ends of a connection between nodes.
//
// Every node derives the same key and certificate from the secret, and trusts
// that certificate alone. So each end proves that it knows the secret without
// sending it, and past traffic stays private even if it leaks. TLS 1.3 picks
// AES-128-GCM where the processor has instructions for it, and otherwise ChaCha20.
func Cluster(secret string) (*tls.Config, error) {
	if len(secret) < MinSecretLength {
		return nil, fmt.Errorf("a cluster needs a secret of at least %d characters, the same on every node", MinSecretLength)
	}
	seed, err := hkdf.Key(sha256.New, []byte(secret), nil, "troupe cluster key", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: ClusterName}, DNSNames: []string{ClusterName},
		// A wrong clock must not split a cluster.
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		SubjectKeyId: []byte{1}, KeyUsage: x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(leaf)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}},
		ServerName:   ClusterName, RootCAs: trusted,
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted,
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}, nil
}
