package scenario

import (
	"strings"
	"testing"
)

func TestSelectMatchesPartsOfNamesInRunningOrder(t *testing.T) {
	for patterns, want := range map[string]string{
		"failover/kill":          "failover/kill",
		"throughput/100B":        "throughput/cached/100B throughput/synced/100B",
		"latency/synced startup": "startup latency/synced",
		"latency latency/cached": "latency/cached latency/synced",
		"1KiB/synced/replicated": "replicated/synced/1KiB",
	} {
		selected, err := Select(strings.Fields(patterns))
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, s := range selected {
			names = append(names, s.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s selects %s, want %s", patterns, got, want)
		}
	}
}

func TestSelectRefusesAPatternThatMatchesNothing(t *testing.T) {
	if _, err := Select([]string{"startup", "through"}); err == nil {
		t.Error("got no error")
	}
}

func TestAScenarioThatStartsItsClusterIsFirstOnIt(t *testing.T) {
	all := All()
	for i, s := range all[1:] {
		if s.startsCluster && all[i].setup == s.setup {
			t.Errorf("%s would get the cluster that %s started", s.Name, all[i].Name)
		}
	}
}
