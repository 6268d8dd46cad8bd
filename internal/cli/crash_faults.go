//go:build faults

package cli

import (
	"context"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/actors"
)

// crashOnSignal makes SIGUSR1 panic some of the node's actors.
func crashOnSignal(ctx context.Context, node *troupe.Node) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		defer signal.Stop(signals)
		for {
			select {
			case <-signals:
				crashSome(node.Actors())
			case <-ctx.Done():
				return
			}
		}
	}()
}

// crashSome picks the controller, or half of the replicas or of the
// coordinators. A single one of those would most likely be idle.
func crashSome(node *actors.Node) {
	crash := (*actors.Replica).Crash
	switch rand.IntN(3) {
	case 0:
		node.CrashController()
		return
	case 1:
		crash = (*actors.Replica).CrashCoordinator
	}
	for _, replica := range node.Replicas() {
		if rand.IntN(2) == 0 {
			crash(replica)
		}
	}
}
