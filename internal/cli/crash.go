//go:build !faults

package cli

import (
	"context"

	"github.com/troupe-broker/troupe"
)

// crashOnSignal does nothing outside the fault tests' own build.
func crashOnSignal(context.Context, *troupe.Node) {}
