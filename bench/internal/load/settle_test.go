package load

import "testing"

func TestOwnershipSettlesOnEvenDisjointShares(t *testing.T) {
	owners := newOwnership(2, 4)
	expect := func(state string, want bool) {
		t.Helper()
		if got := len(owners.settled) > 0; got != want {
			t.Fatalf("%s: settled = %v, want %v", state, got, want)
		}
	}
	owners.assign(0, []int32{0, 1, 2, 3})
	expect("one member owns all", false)
	owners.revoke(0, []int32{2, 3})
	expect("two partitions have no owner", false)
	owners.assign(1, []int32{1, 2})
	expect("a partition has two owners", false)
	owners.revoke(1, []int32{1})
	owners.assign(1, []int32{3})
	expect("even shares", true)
}
