package groups

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAFullCoordinatorServesOnlyTheGroupsItHas(t *testing.T) {
	h := newHarness(t)
	commit := commitRequest(identity{generation: -1}, 7, 0)
	h.wantCommit(commit, nil)
	for i := 1; i < MaxGroups; i++ {
		h.machine.groups[strconv.Itoa(i)] = h.machine.groups[testGroup]
	}
	h.wantCommit(commit, nil)
	commit.Group = "one too many"
	h.wantCommit(commit, kerr.PolicyViolation)
}
