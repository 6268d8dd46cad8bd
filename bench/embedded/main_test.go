package main

import (
	"os"
	"strings"
	"testing"
)

// TestMain lets the test binary be a trial's process.
func TestMain(m *testing.M) {
	if os.Getenv(trialVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestEveryBrokerIsMeasured(t *testing.T) {
	var table strings.Builder
	if err := run(t.Context(), []string{"-runs", "1", "-records", "50", "-quiet", "1ms", "-dir", t.TempDir()}, &table); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{troupeName, kfakeName, jetStreamName, "after a restart", "produce to consume p50"} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("no %q in:\n%s", want, &table)
		}
	}
}
