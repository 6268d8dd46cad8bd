//go:build unix

package security

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
)

// The script runs as written, except that its ports are swapped for free ones.
func TestTheManualsClusterWorks(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("the script needs openssl")
	}
	page, err := os.ReadFile("../../docs/security.md")
	must(t, err)
	_, script, _ := strings.Cut(string(page), "```sh\n")
	script, _, _ = strings.Cut(script, "```")

	bed, err := testbed.Open(t.TempDir())
	must(t, err)
	defer func() { must(t, bed.Close()) }()
	reserved, err := bed.Prepare(t.Context(), testbed.Config{Broker: testbed.Troupe, Nodes: 3})
	must(t, err)
	binary, err := bed.TroupeBinary()
	must(t, err)
	var ports strings.Builder
	for _, n := range reserved.Nodes {
		fmt.Fprintf(&ports, "client[%d]=%s cluster[%[1]d]=%[3]s\n", n.ID, n.Addr, n.ClusterAddr)
	}
	script = strings.NewReplacer("127.0.0.1:909$i", "${client[$i]}", "127.0.0.1:9091", "${client[1]}",
		"127.0.0.1:919$i", "${cluster[$i]}", "127.0.0.1:9191", "${cluster[1]}").Replace(script)

	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	dir := t.TempDir()
	shell := exec.CommandContext(ctx, "bash", "-ec", "trap 'kill $(jobs -p); wait' EXIT\n"+ports.String()+script)
	shell.Dir, shell.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	output, err := testbed.Output(shell)
	must(t, err)
	wantText(t, string(output), "\nhello\n", "alice may not delete it")
}
