package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/troupe-broker/troupe"
)

type devFlags struct {
	nodeFlags
	nodes, port int
}

func devCommand() *cobra.Command {
	var f devFlags
	cmd := &cobra.Command{
		Use:     "dev",
		Short:   "Run a throwaway cluster on this machine",
		Long:    "Run a cluster in one process, on loopback. Its data is deleted when it stops.",
		Example: "  troupe dev --nodes 3",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.register(cmd)
	cmd.Flags().IntVar(&f.nodes, "nodes", 3, "how many nodes to run")
	cmd.Flags().IntVar(&f.port, "port", 9092, "the first node's port, from which the others count up; 0 picks free ones")
	return cmd
}

func (f *devFlags) run(cmd *cobra.Command) (err error) {
	const maxNodes = 15
	if f.nodes < 1 || f.nodes > maxNodes {
		return fmt.Errorf("--nodes must be from 1 to %d", maxNodes)
	}
	if f.port == 0 && !cmd.Flags().Changed("http") {
		f.watch.http = "127.0.0.1:0"
	}
	dir, err := os.MkdirTemp("", "troupe-dev-")
	if err != nil {
		return err
	}
	var nodes []*daemon
	defer func() {
		for _, node := range slices.Backward(nodes) {
			err = errors.Join(err, node.Close())
		}
		if err = errors.Join(err, os.RemoveAll(dir)); errors.Is(err, context.Canceled) {
			err = nil
		}
	}()

	cluster := troupe.ClusterConfig{Listen: "127.0.0.1:0", Secret: rand.Text(), BootstrapExpect: f.nodes}
	var addresses []string
	for i := range f.nodes {
		config, err := f.nodeConfig(cmd, i, dir)
		if err != nil {
			return err
		}
		// The first founds the cluster alone; the rest are told how large it will be.
		if config.Cluster = cluster; i == 0 {
			config.Cluster.BootstrapExpect = 0
		}
		node, err := startDaemon(cmd.Context(), config, f.watch.nth(i))
		if err != nil {
			return err
		}
		nodes, addresses, cluster.Join = append(nodes, node), append(addresses, node.Addr()), append(cluster.Join, node.ClusterAddr())
	}
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "Troupe is listening on %s\n", strings.Join(addresses, ","))
	keepMemoryLean(cmd.Context())
	return nil
}

func (f *devFlags) nodeConfig(cmd *cobra.Command, index int, dir string) (config troupe.Config, err error) {
	port := f.port
	if port != 0 {
		port += index
	}
	config = troupe.Config{NodeID: int32(index + 1), DataDir: filepath.Join(dir, strconv.Itoa(index+1)), Listen: net.JoinHostPort("127.0.0.1", strconv.Itoa(port))}
	if config.Settings, err = f.settings(); err != nil {
		return config, err
	}
	if config.Logger, err = f.logger(cmd); err != nil {
		return config, err
	}
	config.Logger = config.Logger.With("node", config.NodeID)
	return config, nil
}
