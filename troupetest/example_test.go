package troupetest_test

import (
	"testing"

	"github.com/troupe-broker/troupe/client"
	"github.com/troupe-broker/troupe/troupetest"
)

func ExampleStartCluster() {
	_ = func(t *testing.T) { // A test of your own.
		t.Parallel()
		cluster := troupetest.StartCluster(t, troupetest.Setting("num.partitions", "3"))
		if err := (client.Topic[string, string]{Name: "orders"}).Ensure(t.Context(), cluster); err != nil {
			t.Fatal(err)
		}
		// Start the code under test with cluster.Addrs(), and then make it cope.
		leader := cluster.Leader("orders", 0)
		cluster.Isolate(leader)
		cluster.Leader("orders", 0) // This waits for a successor.
		cluster.Heal(leader)
		cluster.MoveLeader("orders", 0, leader)
	}
}
