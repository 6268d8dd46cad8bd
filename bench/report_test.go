package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReportComparesBrokersThatWereMeasuredApart(t *testing.T) {
	t.Chdir(t.TempDir())
	for broker, rate := range map[string]int{"Kafka": 100, "Troupe": 600} {
		saved := fmt.Sprintf(`{"brokers": [%[1]q], "rows": [{"scenario": "keyed/synced/1-node",
			"metric": "throughput", "unit": "records/s", "better": "higher", "runs": {%[1]q: [%d]}}]}`, broker, rate)
		if err := os.WriteFile(broker+".json", []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	command := newCommand()
	command.SetOut(t.Output())
	command.SetArgs([]string{"report", "--out", "merged", "Kafka.json", "Troupe.json"})
	if err := command.Execute(); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{
		"results.md": "6.00x in keyed/synced/1-node", "results.json": `"verdict": "met"`, "report.html": `<span class="pill good">6.00x</span>`,
	} {
		if got, err := os.ReadFile(filepath.Join("merged", file)); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%s lacks %s: %v\n%s", file, want, err, got)
		}
	}
}
