package transactions

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAFullCoordinatorServesOnlyTheIDsItHas(t *testing.T) {
	f := newFixture(t)
	f.ok(takeOver())
	for i := 1; i < MaxIDs; i++ {
		f.machine.transactions[strconv.Itoa(i)] = f.machine.transactions[testID]
	}
	f.ok(takeOver())
	f.refused(initRequest("one too many", nobody(), testTimeout), kerr.PolicyViolation)
}
