//go:build unix

package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// runPage runs a page's sh blocks in one shell, and wants some lines in the output.
// They run as written, except that node N's ports 908N, 909N and 919N become free
// ones. A block that needs Go is passed over.
func (o operator) runPage(name string, want ...string) {
	o.t.Helper()
	page, err := os.ReadFile(filepath.Join(root, name))
	wire.Check(o.t, err)
	script := "trap 'kill $(jobs -p) || true; wait' EXIT\n"
	for _, n := range o.Nodes {
		script += fmt.Sprintf("port908[%d]=%s port909[%[1]d]=%[3]s port919[%[1]d]=%[4]s\n", n.ID, n.HTTPAddr, n.Addr, n.ClusterAddr)
	}
	port := regexp.MustCompile(`127\.0\.0\.1:(908|909|919)(\$?\w)`)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if !strings.Contains(block[1], "go run") {
			script += port.ReplaceAllString(block[1], "$${port${1}[${2}]}")
		}
	}
	binary, err := bed.TroupeBinary()
	wire.Check(o.t, err)
	shell := exec.CommandContext(o.ctx, "bash", "-ec", script)
	shell.Dir = o.t.TempDir()
	shell.Env = append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "TROUPE_BROKERS="+o.Nodes[0].Addr)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	output, err := testbed.Output(shell)
	wire.Check(o.t, err)
	for _, line := range want {
		if !strings.Contains(string(output), line+"\n") {
			o.t.Errorf("%s printed no %q:\n%s", name, line, output)
		}
	}
}

func TestThePagesForALoneNodeWork(t *testing.T) {
	o := newOperator(t, 1)
	o.start()
	o.runPage("README.md", "hello")
	o.runPage("docs/cli.md", "hello")
	wire.Expect(t, "the copy", o.troupe("", "consume", "orders-copy", "-n", "1", "--from-beginning"), "hello\n")
}

func TestTheClusteringPageWorks(t *testing.T) {
	newOperator(t, 4).runPage("docs/clustering.md", "balanced over 4 nodes.", "Restored node 3 into data-3", "hello")
}

func TestTheSecurityPageWorks(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("the page needs openssl")
	}
	newOperator(t, 3).runPage("docs/security.md", "hello", "alice may not delete it")
}
