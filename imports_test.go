package troupe_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/troupe-broker/troupe"

// goList maps each package that go list names to the words of the given field.
// This module's packages are named by their directories, and its root by ".".
func goList(t *testing.T, field string, pattern string) map[string][]string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, pattern).Output()
	if err != nil {
		t.Fatal(err)
	}
	listed := make(map[string][]string)
	for line := range strings.Lines(strings.ReplaceAll(string(output), module, ".")) {
		words := strings.Fields(line)
		listed[words[0]] = words[1:]
	}
	return listed
}

// under returns the first of the trees that holds a package, or "".
func under(path string, trees ...string) string {
	for _, tree := range trees {
		if path == tree || tree != "." && strings.HasPrefix(path, tree+"/") {
			return tree
		}
	}
	return ""
}

func TestImportsRunOneWay(t *testing.T) {
	// A tree may import those of later layers, and none of its own layer.
	layers := [][]string{{"."}, {"./internal/frontend"}, {"./actors"}, {"./partitions", "./groups", "./transactions", "./storage"}}
	place := func(path string) (layer int, tree string) {
		for layer, trees := range layers {
			if tree := under(path, trees...); tree != "" {
				return layer, tree
			}
		}
		return len(layers), path // A leaf.
	}
	imports := goList(t, "Imports", "./...")
	for _, path := range append(goList(t, "Deps", ".")["."], ".") {
		layer, tree := place(path)
		for _, imported := range imports[path] {
			if itsLayer, itsTree := place(imported); itsTree != tree && itsLayer <= layer && itsLayer < len(layers) {
				t.Errorf("%s imports %s", path, imported)
			}
		}
	}
}

func TestStateMachinesImportNoMeansOfIO(t *testing.T) {
	for path, imports := range goList(t, "Imports", "./...") {
		if under(path, "./partitions", "./groups", "./transactions") == "" {
			continue
		}
		for _, imported := range imports {
			if under(imported, "os", "net", "sync", "context", "log", "syscall", "crypto/rand", "github.com/asynkron", "github.com/nats-io", "github.com/dgraph-io") != "" {
				t.Errorf("%s imports %s", path, imported)
			}
		}
	}
}

func TestTheLibraryLinksNoTools(t *testing.T) {
	linked := goList(t, "Deps", ".")["."]
	if !slices.Contains(linked, "./actors") {
		t.Fatalf("go list gave %v", linked)
	}
	for _, path := range linked {
		if under(path, "./cmd", "./bench", "./internal/cli", "./internal/console", "./internal/collector", "./internal/testbed", "github.com/spf13/cobra") != "" {
			t.Errorf("the root package links %s", path)
		}
	}
}
