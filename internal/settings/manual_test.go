package settings

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/configuration.md")

const (
	manualPath   = "../../docs/configuration.md"
	manualMarker = "<!-- The rest is generated: go test ./internal/settings -update -->\n"
)

func TestTheManualMatchesTheTable(t *testing.T) {
	manual, err := os.ReadFile(manualPath)
	if err != nil {
		t.Fatal(err)
	}
	prose, tables, _ := strings.Cut(strings.ReplaceAll(string(manual), "\r\n", "\n"), manualMarker)
	want := manualTables()
	if *update {
		if err := os.WriteFile(manualPath, []byte(prose+manualMarker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if tables != want {
		t.Error("docs/configuration.md is out of date: run go test ./internal/settings -update")
	}
}

func manualTables() string {
	var out strings.Builder
	var unused []string
	for _, section := range []struct {
		title, other string
		rows         []setting
	}{
		{"Topic settings", "Broker default", new(Topic).table()},
		{"Group settings", "Broker default", new(Group).table()},
		{"Broker settings", "Older name", new(Node).table()},
	} {
		fmt.Fprintf(&out, "\n## %s\n\n| Setting | Default | Meaning | %s |\n|---|---|---|---|\n", section.title, section.other)
		for _, row := range section.rows {
			var names []string
			for _, synonym := range row.inherits {
				names = append(names, "`"+synonym.name+"`")
			}
			if row.set == nil {
				unused = append(unused, "`"+row.name+"`")
				continue
			} else if row.dynamic {
				row.doc += " Can change while running."
			}
			fallback := strings.Replace(cmp.Or(row.fallback, "unset"), fmt.Sprint(int64(forever)), "no limit", 1)
			fmt.Fprintf(&out, "| `%s` | %s | %s | %s |\n", row.name, fallback, row.doc, strings.Join(names, ", "))
		}
	}
	tuning := strings.Fields(kafkaTuning)
	for i, name := range tuning {
		if strings.HasSuffix(name, ".") {
			name += "*"
		}
		tuning[i] = "`" + name + "`"
	}
	fmt.Fprintf(&out, "\n## Accepted, with no effect\n\nFor topics, with their broker defaults: %s.\n\nFor brokers: %s.\n", strings.Join(unused, ", "), strings.Join(tuning, ", "))
	return out.String()
}
