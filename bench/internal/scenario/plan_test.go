package scenario

import (
	"fmt"
	"strings"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
)

// describePlan brackets the life of each cluster.
func describePlan(t *testing.T, patterns string) string {
	t.Helper()
	scenarios := mustSelect(t, patterns, Options{})
	targets := append([]Target{Started(testbed.Troupe), Started(testbed.Kafka)}, Baselines(scenarios)...)
	var words []string
	for _, s := range plan(scenarios, targets, 2) {
		word := fmt.Sprintf("%s:%c%d", s.family(), s.target.Label[0], s.round)
		if s.first {
			word = "[" + word
		}
		if s.last {
			word += "]"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestPlanAlternatesAndKeepsClustersThatNeedWarming(t *testing.T) {
	for patterns, want := range map[string]string{
		"commits settle":       "[commits:T1 [commits:K1 commits:T2 commits:K2 settle:T1 settle:K1 settle:T2] settle:K2]",
		"startup first-group":  "[startup:T1 first-group:T1] [startup:K1 first-group:K1] [startup:T2 first-group:T2] [startup:K2 first-group:K2]",
		"large/synced/1-node":  "[large:T1 [large:K1 [large:J1 [large:F1 large:T2] large:K2] large:J2] large:F2]",
		"large/synced/3-nodes": "[large:T1 [large:K1 large:T2] large:K2]",
		"commits tools/kcat":   "[commits:T1 [commits:K1 commits:T2 commits:K2] tools:T1 tools:T2]",
	} {
		if got := describePlan(t, patterns); got != want {
			t.Errorf("%s:\n got %s\nwant %s", patterns, got, want)
		}
	}
}
