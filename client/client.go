// Package client produces and consumes typed records, with the same code for an
// embedded node and for a remote cluster.
//
// A [Topic] names a topic and the types of its keys and values. From one come a
// [Producer], a [Consumer], a [Subscription] that feeds actors, and an
// exactly-once [Transform]. The client underneath is franz-go, and each
// configuration takes its options for whatever has no field here.
//
// The package does not link the broker.
package client

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// closeTimeout bounds what a Close waits for, such as a cluster that is gone.
	closeTimeout = 30 * time.Second
	// metadataAge is how soon a client may ask again who leads a partition.
	metadataAge = 100 * time.Millisecond
)

// A Cluster is where clients connect: a *troupe.Node, a *troupetest.Cluster, or a [Remote].
type Cluster interface {
	ClientOptions() []kgo.Opt
}

// Remote is a cluster of Troupe or Kafka brokers on the network.
type Remote struct {
	// Brokers are HOST:PORT addresses, of which one must answer.
	Brokers []string
	// Options apply to every client of the cluster. TLS and SASL go here.
	Options []kgo.Opt
}

// ClientOptions implements [Cluster].
func (r Remote) ClientOptions() []kgo.Opt {
	return append([]kgo.Opt{kgo.SeedBrokers(r.Brokers...)}, r.Options...)
}

// clientOptions puts options in rising order of precedence.
func clientOptions(cluster Cluster, ours, callers []kgo.Opt) []kgo.Opt {
	return slices.Concat([]kgo.Opt{kgo.MetadataMinAge(metadataAge)}, cluster.ClientOptions(), ours, callers)
}

// backoff is the wait after a number of failures in a row.
func backoff(first time.Duration, failures int) time.Duration {
	const longest = 5 * time.Second
	return max(first, min(min(first, longest)<<min(failures-1, 16), longest))
}
