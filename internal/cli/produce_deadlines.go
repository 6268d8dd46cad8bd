package cli

import (
	"context"
	"sync/atomic"
	"time"
)

// deadlines time records out. The client's own timeout counts from a record's
// timestamp, and so would fail at once any that is copied from another topic.
type deadlines struct {
	timeout time.Duration
	current context.Context
	stale   *atomic.Bool
}

// next returns a context that is cancelled about a timeout from now. Records that
// come close together share one.
func (d *deadlines) next() context.Context {
	const sharedFor = 100 * time.Millisecond
	if d.current == nil || d.stale.Load() {
		ctx, cancel := context.WithCancel(context.Background())
		stale := new(atomic.Bool)
		time.AfterFunc(sharedFor, func() { stale.Store(true) })
		time.AfterFunc(sharedFor+d.timeout, cancel)
		d.current, d.stale = ctx, stale
	}
	return d.current
}
