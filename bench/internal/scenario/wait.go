package scenario

import (
	"context"
	"fmt"
	"time"
)

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// poll calls check until it succeeds. It pauses for a hundredth of the time
// waited so far, which keeps a short wait exact and a long one cheap.
func poll(ctx context.Context, check func() error) error {
	for start := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		}
		if cause := sleep(ctx, max(time.Millisecond, time.Since(start)/100)); cause != nil {
			return fmt.Errorf("%w: %w", cause, err)
		}
	}
}
