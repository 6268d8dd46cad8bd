package actors

import (
	"testing"

	"github.com/troupe-broker/troupe/partitions/controller"
)

func TestABacklogHoldsEachProposalOnceAndInOrder(t *testing.T) {
	var b backlog
	propose := func(partition int32) bool {
		return b.add(&controller.FromReplica{PartitionID: controller.PartitionID{Partition: partition}})
	}
	for i := range int32(30) {
		if first := propose(i % 3); first != (i == 0) {
			t.Fatalf("proposal %d woke the controller: %v", i, first)
		}
	}
	taken := b.take(2)
	propose(0) // What was taken may be lost, so its repeat counts.
	if taken = append(taken, b.take(10)...); len(taken) != 4 {
		t.Fatalf("it held %d proposals, want 4", len(taken))
	}
	for i, c := range taken {
		if got := c.FromReplica.Partition; got != int32(i%3) {
			t.Errorf("proposal %d is of partition %d", i, got)
		}
	}
}
