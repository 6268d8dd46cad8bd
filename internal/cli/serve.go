package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	"github.com/spf13/cobra"

	"github.com/troupe-broker/troupe"
)

const (
	defaultDataDir = "./troupe-data"
	defaultListen  = "127.0.0.1:9092"
)

// nodeFlags are what serve and dev have in common.
type nodeFlags struct {
	configFile string
	overrides  []string
	level      string
	watch      watchFlags
}

func (f *nodeFlags) register(cmd *cobra.Command) {
	f.watch.register(cmd.Flags())
	cmd.Flags().StringVar(&f.configFile, "config", "", "read settings from a Kafka server.properties `file`")
	cmd.Flags().StringArrayVar(&f.overrides, "set", nil, "set `KEY=VALUE`, over the file; may be repeated")
	cmd.Flags().StringVar(&f.level, "log-level", "info", "log from this `level` up: debug, info, warn or error")
}

func (f *nodeFlags) settings() (map[string]string, error) {
	values := make(map[string]string)
	if f.configFile != "" {
		data, err := os.ReadFile(f.configFile)
		if err != nil {
			return nil, err
		}
		loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
		file, err := loader.LoadBytes(withoutBOM(data))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.configFile, err)
		}
		values = file.Map()
	}
	return values, addPairs(values, f.overrides)
}

func addPairs(values map[string]string, pairs []string) error {
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("%q is not KEY=VALUE", pair)
		}
		values[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return nil
}

func (f *nodeFlags) logger(cmd *cobra.Command) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return nil, fmt.Errorf("log level %q is not debug, info, warn or error", f.level)
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level})), nil
}

type serveFlags struct {
	nodeFlags
	config     troupe.Config
	secretFile string
	security   securityFlags
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long:  "Run a broker until it is interrupted.\n\nEvery flag can also be set in the environment: TROUPE_DATA_DIR for --data-dir.",
		Example: `  troupe serve
  troupe serve --config server.properties --set num.partitions=6
  troupe serve --node-id 2 --allow-anonymous --listen 10.0.0.2:9092 --cluster-listen 10.0.0.2:9093 \
      --join 10.0.0.1:9093,10.0.0.2:9093,10.0.0.3:9093 --bootstrap-expect 3 --cluster-secret-file secret`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) },
	}
	f.register(cmd)
	flags, c := cmd.Flags(), &f.config
	flags.StringVar(&c.DataDir, "data-dir", defaultDataDir, "keep records and metadata in this `directory`")
	flags.StringVar(&c.Listen, "listen", defaultListen, "serve Kafka clients on `HOST:PORT`, which may follow SSL://, SASL_SSL:// or SASL_PLAINTEXT://")
	flags.StringVar(&c.Advertise, "advertise", "", "tell clients to connect to `HOST:PORT` (default: the address listened on)")
	flags.Int32Var(&c.NodeID, "node-id", 1, "this node's `id`, unique in its cluster")
	flags.StringVar(&c.Cluster.Listen, "cluster-listen", "", "serve other nodes on `HOST:PORT`")
	flags.StringVar(&c.Cluster.Advertise, "cluster-advertise", "", "tell other nodes to connect to `HOST:PORT`")
	flags.StringSliceVar(&c.Cluster.Join, "join", nil, "cluster `addresses` of other nodes; may include this one's")
	flags.IntVar(&c.Cluster.BootstrapExpect, "bootstrap-expect", 0, "found a cluster once `N` new nodes have met, unless one is running")
	flags.StringVar(&f.secretFile, "cluster-secret-file", "", "read the cluster's shared secret from this `file`")
	f.security.register(cmd)
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command) error {
	config, err := f.resolve(cmd)
	if err != nil {
		return err
	}
	keepFilesPrivate()
	ctx := cmd.Context()
	node, err := startDaemon(ctx, config, f.watch)
	if err != nil {
		if ctx.Err() != nil {
			return nil // Interrupted while waiting for the cluster.
		}
		return err
	}
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "Troupe node %d is listening on %s\n", node.ID(), node.Addr())
	stopBackups := serveBackups(node.Node, config.Logger)
	crashOnSignal(ctx, node.Node)
	keepMemoryLean(ctx)
	stopBackups()
	config.Logger.Info("stopping")
	return node.Close()
}

// resolve lets a flag that was given win over the settings, and those over its default.
func (f *serveFlags) resolve(cmd *cobra.Command) (config troupe.Config, err error) {
	config = f.config
	if config.Settings, err = f.settings(); err != nil {
		return config, err
	}
	if config.Logger, err = f.logger(cmd); err != nil {
		return config, err
	}
	given, s := cmd.Flags().Changed, config.Settings
	if !given("data-dir") && cmp.Or(s["log.dirs"], s["log.dir"]) != "" {
		config.DataDir = ""
	}
	if !given("listen") {
		config.Listen, s["listeners"] = "", cmp.Or(s["listeners"], "PLAINTEXT://"+defaultListen)
	}
	if config.NodeID = 0; given("node-id") {
		s["node.id"] = strconv.Itoa(int(f.config.NodeID))
	}
	if f.secretFile != "" {
		if config.Cluster.Secret, err = readSecret(f.secretFile); err != nil {
			return config, fmt.Errorf("cluster secret: %w", err)
		}
	}
	err = f.security.apply(&config)
	return config, err
}
