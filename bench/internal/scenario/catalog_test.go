package scenario

import (
	"slices"
	"strings"
	"testing"
)

func mustSelect(t *testing.T, patterns string, options Options) []Scenario {
	t.Helper()
	selected, err := Select(strings.Fields(patterns), options)
	if err != nil {
		t.Fatal(err)
	}
	return selected
}

func namesOf(scenarios []Scenario) string {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.Name)
	}
	return strings.Join(names, " ")
}

func TestSelectMatchesPartsOfNamesInRunningOrder(t *testing.T) {
	for patterns, want := range map[string]string{
		"failover/kill":                    "failover/kill",
		"1-node/keyed":                     "keyed/cached/1-node keyed/synced/1-node",
		"large/synced/3-nodes startup":     "startup large/synced/3-nodes",
		"large/1-node large/cached/1-node": "large/cached/1-node large/synced/1-node",
		"standard/stored":                  "restart/stored/1-node",
		"tailing/synced/1-node":            "keyed/synced/1-node tailing/synced/1-node",
	} {
		if got := namesOf(mustSelect(t, patterns, Options{})); got != want {
			t.Errorf("%s selects %s, want %s", patterns, got, want)
		}
	}
}

func TestAGivenRateNeedsNoPeak(t *testing.T) {
	const name = "tailing/synced/1-node"
	if got := namesOf(mustSelect(t, name, Options{Rate: 100})); got != name {
		t.Errorf("got %s", got)
	}
}

func TestSelectTakesTheStandardScenariosByDefault(t *testing.T) {
	all := mustSelect(t, "all", Options{})
	if len(all) != len(All(0)) {
		t.Errorf("all selects %d of %d", len(all), len(All(0)))
	}
	want := namesOf(slices.DeleteFunc(all, func(s Scenario) bool { return !s.Standard }))
	if got := namesOf(mustSelect(t, "", Options{})); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSelectRefusesAPatternThatMatchesNothing(t *testing.T) {
	if _, err := Select([]string{"startup", "key"}, Options{}); err == nil {
		t.Error("got no error")
	}
}

func TestAScenarioThatStartsItsClusterIsFirstOnIt(t *testing.T) {
	all := All(0)
	for i, s := range all[1:] {
		if s.startsCluster && all[i].setup == s.setup {
			t.Errorf("%s would get the cluster that %s started", s.Name, all[i].Name)
		}
	}
}

func TestEverySeedDrawsAShapeThatCanRun(t *testing.T) {
	shapes := map[string]bool{}
	for seed := range uint64(1000) {
		w := untuned(seed)
		s := w.shape
		if s.Producers < 1 || s.InFlight < 1 || s.RecordBytes < 16 || s.BatchBytes < 2*s.RecordBytes || s.BatchBytes > mib {
			t.Fatalf("seed %d draws %+v", seed, s)
		}
		if again := untuned(seed); again.about != w.about {
			t.Fatalf("got %s, then %s", w.about, again.about)
		}
		_, shape, _ := strings.Cut(w.about, ":")
		shapes[shape] = true
	}
	if len(shapes) < 990 {
		t.Errorf("1,000 seeds draw only %d shapes", len(shapes))
	}
}
