// Package testbed runs Troupe and Apache Kafka as real processes on loopback,
// behind one interface, so that a test or a benchmark can treat them alike.
//
// Troupe is built from this module's source. Kafka is fetched through Maven
// into the user's cache directory, and needs Java 17 or later.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
)

// Broker names an implementation of the Kafka protocol. It is a flag.Value.
type Broker string

// The brokers that a Bed can run.
const (
	Troupe Broker = "troupe"
	Kafka  Broker = "kafka"
)

func (b Broker) String() string { return string(b) }

// Set implements flag.Value.
func (b *Broker) Set(name string) error {
	if name != string(Troupe) && name != string(Kafka) {
		return fmt.Errorf("unknown broker %q: want %s or %s", name, Troupe, Kafka)
	}
	*b = Broker(name)
	return nil
}

// A Bed is a scratch directory, the Troupe binary built into it, and the
// clusters that run there. It is safe for concurrent use.
type Bed struct {
	dir          string
	troupeBinary func() (string, error)

	mu       sync.Mutex
	clusters []*Cluster
}

// Open makes a Bed in a new directory under parent, or under the system's
// temporary directory if parent is empty. It builds and fetches nothing until a
// cluster needs it. Troupe is then built with the given tags.
func Open(parent string, buildTags ...string) (*Bed, error) {
	dir, err := os.MkdirTemp(parent, "troupe-testbed-")
	if err != nil {
		return nil, err
	}
	// The build is shared, so no single caller's context may cancel it.
	build := func() (string, error) { return buildTroupe(context.Background(), dir, strings.Join(buildTags, ",")) }
	return &Bed{dir: dir, troupeBinary: sync.OnceValues(build)}, nil
}

// TroupeBinary returns the path of the troupe command, building it on first use.
func (b *Bed) TroupeBinary() (string, error) { return b.troupeBinary() }

// Start returns a new cluster that is ready for clients.
func (b *Bed) Start(ctx context.Context, config Config) (*Cluster, error) {
	c, err := b.Prepare(ctx, config)
	if err != nil {
		return nil, err
	}
	if err = c.Start(); err == nil {
		err = c.WaitReady(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Prepare does all that precedes a new cluster's first exec: it builds or
// fetches the broker, reserves ports and formats storage. It starts no node.
func (b *Bed) Prepare(ctx context.Context, config Config) (*Cluster, error) {
	c, err := newCluster(b.dir, config)
	if err != nil {
		return nil, err
	}
	switch config.Broker {
	case Troupe:
		err = b.prepareTroupe(c, config)
	case Kafka:
		err = prepareKafka(ctx, c, config)
	default:
		err = fmt.Errorf("unknown broker %q", config.Broker)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.clusters = append(b.clusters, c)
	return c, nil
}

// Close closes every cluster and removes the Bed's directory.
func (b *Bed) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var err error
	for _, c := range b.clusters {
		err = errors.Join(err, c.Close())
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}
