package frontend

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestEveryAPIHasAnAuthorizationRule(t *testing.T) {
	for _, r := range routes() {
		if r.needs == (needs{}) {
			t.Errorf("%s has no rule", r.key.Name())
		}
		if r.needs.cluster != 0 {
			refuse(r.key.Request(), kerr.ClusterAuthorizationFailed) // It panics if it does not know the API.
		}
	}
}
