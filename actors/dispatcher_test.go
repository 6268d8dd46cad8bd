package actors

import (
	"sync"
	"testing"
	"testing/synctest"
)

// The test also fails if a worker is left once it ends.
func TestMailboxesThatBlockHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		var d dispatcher
		defer d.stop()
		for _, count := range []int{1, 5, 10 * maxIdleWorkers, 5} {
			var begun sync.WaitGroup
			begun.Add(count)
			for range count {
				d.Schedule(func() {
					begun.Done()
					begun.Wait()
				})
			}
			begun.Wait()
			synctest.Wait()
		}
	})
}
