package troupe

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"strconv"
	"strings"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe-broker/troupe/internal/settings"
)

// Config describes a node. Only DataDir is required.
type Config struct {
	// DataDir holds the node's records and metadata. It is created if need be,
	// and locked while the node runs.
	DataDir string

	// NodeID must be unique in a cluster. Zero means the node.id setting, or 1.
	NodeID int32

	// Listen is the HOST:PORT on which Kafka clients are served; port 0 picks a
	// free one. If it is empty, and so is the listeners setting, no port is opened.
	// A protocol may come first, as in SASL_SSL://HOST:PORT. An address other than
	// loopback needs one that authenticates, or the setting allow.anonymous.
	Listen string
	// Advertise is the HOST:PORT that clients are told to use. It defaults to the
	// address listened on.
	Advertise string

	// Administrator is created if the cluster has never had one, and otherwise
	// ignored. See docs/security.md.
	Administrator Administrator

	// Cluster makes the node one of several. The zero value is a lone node.
	Cluster ClusterConfig

	// Settings are broker settings under Kafka's names, as listed in
	// docs/configuration.md. The fields above take precedence.
	Settings map[string]string

	// Logger receives the node's log. Nil discards it.
	Logger *slog.Logger

	// ActorSystem is where the node's actors run. Any number of nodes may share
	// the application's: they neither reconfigure it nor shut it down, and Close
	// removes all that they added. Nil gives the node a system of its own.
	ActorSystem *actor.ActorSystem

	// TracerProvider receives the node's spans for each record that has a sampled
	// traceparent header. If it is nil, headers are never looked at.
	TracerProvider trace.TracerProvider
	// MeterProvider receives the metrics listed in docs/monitoring.md. They do not
	// name the node, so give each node its own. Nil discards them.
	MeterProvider metric.MeterProvider
}

// ClusterConfig says how a node finds the others. Every node may be started with
// the same Join and BootstrapExpect every time: one that finds a running cluster
// joins it, and never founds another.
type ClusterConfig struct {
	// Listen is the HOST:PORT on which other nodes are served. Without it the node
	// is alone, and cannot have Advertise, Join or BootstrapExpect.
	Listen string
	// Advertise is the HOST:PORT at which they reach it, if that differs.
	Advertise string
	// Join lists cluster addresses, which may include this node's own. One that
	// answers is enough. With none, a new node founds a cluster by itself.
	Join []string
	// BootstrapExpect is how many new nodes must meet to found a cluster.
	BootstrapExpect int
	// Secret must be the same on every node, and at least 16 characters long.
	Secret string
}

// settings merges the fields into the broker settings, and checks them all.
func (c *Config) settings() (*settings.Node, error) {
	values := settings.Values{}
	maps.Copy(values, c.Settings)
	if c.NodeID != 0 {
		values["node.id"] = strconv.Itoa(int(c.NodeID))
	}
	if c.Listen != "" {
		values["listeners"] = withName(settings.DefaultListener, c.Listen)
		delete(values, "advertised.listeners") // It described the listeners that Listen replaces.
	}
	if c.Advertise != "" {
		first, _, _ := strings.Cut(cmp.Or(values["listeners"], settings.DefaultListener), "://")
		values["advertised.listeners"] = withName(first, c.Advertise)
	}
	s, err := settings.ParseNode(values)
	if err != nil {
		return nil, err
	}
	s.DataDir = cmp.Or(c.DataDir, s.DataDir)
	s.Given["log.dirs"] = s.DataDir
	switch cluster := c.Cluster; {
	case s.DataDir == "":
		return nil, errors.New("a node needs a data directory")
	case cluster.Listen == "" && (len(cluster.Join) > 0 || cluster.BootstrapExpect > 1 || cluster.Advertise != ""):
		return nil, errors.New("a node that joins a cluster needs a cluster address to listen on")
	case cluster.Listen != "" && s.Listeners == "":
		return nil, errors.New("a node in a cluster needs an address to serve clients on, since they must reach every node")
	}
	return s, c.Administrator.check(s)
}

// withName puts a listener's name before an address that has none.
func withName(name, address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return name + "://" + address
}
