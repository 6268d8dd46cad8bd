// Bench measures Troupe and Apache Kafka in turn with one load generator, and
// prints their figures side by side.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
)

func main() {
	// Consuming makes much garbage and keeps little. Collecting it seldom
	// leaves the cores to the broker.
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(1 << 30)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}
