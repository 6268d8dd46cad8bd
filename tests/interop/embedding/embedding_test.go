// Package embedding follows docs/embedding.md as a new user would: in a module
// outside the checkout, against a git clone of the last commit, with cgo off.
package embedding

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/loopback"
)

// debugHandlers checks the manual's warning, and its remedy.
const debugHandlers = `package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
)

func status(path string) int {
	server := httptest.NewServer(nil)
	defer server.Close()
	response, err := http.Get(server.URL + path)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func Example() {
	fmt.Println(status("/debug/vars"), status("/debug/pprof/"))
	%s
	fmt.Println(status("/debug/vars"), status("/debug/pprof/"))
	// Output:
	// 200 200
	// 404 404
}
`

// module is a user's directory.
type module struct {
	*testing.T
	dir string
}

func (m module) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m module) command(name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(m.Context(), name, args...)
	command.Dir, command.Env = m.dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-buildvcs=false")
	return command
}

func (m module) run(name string, args ...string) string {
	m.Helper()
	output, err := m.command(name, args...).CombinedOutput()
	if err != nil {
		m.Fatalf("%s %v: %v\n%s", name, args, err, output)
	}
	return string(output)
}

func (m module) read(path string) string {
	m.Helper()
	text, err := os.ReadFile(filepath.Join(m.dir, path))
	m.must(err)
	return string(text)
}

func (m module) write(path, text string) {
	m.Helper()
	path = filepath.Join(m.dir, path)
	m.must(os.MkdirAll(filepath.Dir(path), 0o700))
	m.must(os.WriteFile(path, []byte(text), 0o600))
}

// find returns what the pattern's group first matches.
func (m module) find(text, pattern string) string {
	m.Helper()
	match := regexp.MustCompile("(?s)" + pattern).FindStringSubmatch(text)
	if match == nil {
		m.Fatalf("nothing matches %s", pattern)
	}
	return match[1]
}

func TestANewModuleCanFollowTheManual(t *testing.T) {
	home := t.TempDir()
	checkout, err := filepath.Abs("../../..")
	module{t, home}.must(err)
	module{t, home}.run("git", "clone", "--quiet", checkout, "troupe")
	m := module{t, filepath.Join(home, "shop")}
	m.must(os.Mkdir(m.dir, 0o700))
	manual := m.read("../troupe/docs/embedding.md")

	m.write("main.go", m.find(manual, "```go\n(package main.*?)```"))
	if output, want := m.run("sh", "-ec", m.find(manual, "```sh\n(.*?)```")), m.find(manual, "It prints `(.*?)`"); !strings.HasSuffix(output, want+"\n") {
		t.Errorf("the first program printed:\n%s", output)
	}

	m.write("debug_test.go", fmt.Sprintf(debugHandlers, m.find(manual, "begin `main` with `(.*?)`")))
	m.write("failover_test.go", "package main\nimport (\"testing\"; \"github.com/troupe-broker/troupe/troupetest\")\n"+m.find(manual, "```go\n(func Test.*?)```"))
	for _, link := range regexp.MustCompile(`\(examples/([\w-]+)/main.go\)`).FindAllStringSubmatch(manual, -1) {
		files := []string{"main.go", "main_test.go"}
		if link[1] == "cluster" { // It is run below, as three processes.
			files = files[:1]
		}
		for _, file := range files {
			m.write(filepath.Join(link[1], file), m.read(filepath.Join("../troupe/docs/examples", link[1], file)))
		}
	}
	m.run("go", "mod", "edit", "-require=modernc.org/sqlite@"+m.find(m.read("../troupe/docs/examples/sql-offsets/go.mod"), `modernc.org/sqlite (\S+)`))
	m.run("go", "mod", "tidy")
	if output := m.run("go", "test", "-vet=off", "-ldflags=-s", "./..."); strings.Count(output, "ok  \t") != 6 {
		t.Errorf("want the tests of the manual and of five examples, and got:\n%s", output)
	}
	m.runCluster()
}

func (m module) runCluster() {
	m.run("go", "build", "-ldflags=-s", "-o", "instance", "./cluster")
	output, input, err := os.Pipe()
	m.must(err)
	defer func() { _, _ = output.Close(), input.Close() }()
	peers, secret := strings.Join([]string{loopback.Reserve(m), loopback.Reserve(m), loopback.Reserve(m)}, ","), rand.Text()
	for _, id := range []string{"1", "2", "3"} {
		instance := m.command("./instance", "-id", id, "-peers", peers)
		instance.Env, instance.Stdout, instance.Stderr = append(instance.Env, "TROUPE_CLUSTER_SECRET="+secret), input, m.Output()
		m.must(instance.Start())
		m.Cleanup(func() { _ = instance.Wait() }) // The end of the test's context kills it.
	}
	m.must(output.SetReadDeadline(time.Now().Add(2 * time.Minute)))
	heard := make(map[string]bool)
	for lines := bufio.NewScanner(output); len(heard) < 9; heard[lines.Text()] = true {
		if !lines.Scan() {
			m.Fatalf("the instances printed only %v: %v", heard, lines.Err())
		}
	}
}
