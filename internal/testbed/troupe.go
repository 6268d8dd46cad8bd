package testbed

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const troupeModule = "github.com/troupe-broker/troupe"

// buildTroupe compiles the troupe command into dir. It builds inside Troupe's
// own module, so a caller in another module gets the same dependencies.
func buildTroupe(ctx context.Context, dir, tags string) (string, error) {
	source, err := Output(Command(ctx, "go", "list", "-m", "-f", "{{.Dir}}", troupeModule))
	if err != nil {
		return "", fmt.Errorf("find Troupe's source: %w", err)
	}
	binary, err := filepath.Abs(filepath.Join(dir, "troupe"))
	if err != nil {
		return "", err
	}
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	build := Command(ctx, "go", "build", "-ldflags=-w", "-tags", tags, "-o", binary, "./cmd/troupe")
	build.Dir = strings.TrimSpace(string(source))
	if _, err := Output(build); err != nil {
		return "", fmt.Errorf("build Troupe: %w", err)
	}
	return binary, nil
}

func (b *Bed) prepareTroupe(c *Cluster, config Config) error {
	binary, err := b.TroupeBinary()
	if err != nil {
		return err
	}
	secretFile := filepath.Join(c.dir, "cluster-secret")
	if err := os.WriteFile(secretFile, []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	for _, n := range c.Nodes {
		n.Flags = joinFlags(c, n, secretFile)
		n.command = func() *exec.Cmd {
			args := []string{"serve", "--data-dir", n.DataDir, "--listen", n.Addr, "--http", n.HTTPAddr, "--node-id", fmt.Sprint(n.ID)}
			if n.Advertise != "" {
				args = append(args, "--advertise", n.Advertise)
			}
			for _, assignment := range assignments(config.Settings) {
				args = append(args, "--set", assignment)
			}
			return Command(context.Background(), binary, append(args, n.Flags...)...)
		}
	}
	return nil
}

// joinFlags returns the flags that make n a member of c; a lone node needs none.
func joinFlags(c *Cluster, n *Node, secretFile string) []string {
	if len(c.Nodes) == 1 {
		return nil
	}
	seeds := make([]string, len(c.Nodes))
	for i, seed := range c.Nodes {
		seeds[i] = cmp.Or(seed.ClusterAdvertise, seed.ClusterAddr)
	}
	return []string{
		"--cluster-listen", n.ClusterAddr,
		"--cluster-advertise", n.ClusterAdvertise,
		"--join", strings.Join(seeds, ","),
		"--bootstrap-expect", fmt.Sprint(len(c.Nodes)),
		"--cluster-secret-file", secretFile,
	}
}
