// Package assign shares out partitions among the members of a consumer group.
package assign

// Topic is a topic that some member subscribes to.
type Topic struct {
	ID         [16]byte
	Partitions int32
}

// Member is what an assignor knows of a group member.
type Member struct {
	// Topics is its subscription, as distinct indexes into the assignor's topics.
	Topics []int
	// Previous is its share of the last assignment.
	Previous Set
}

// Assignor gives every partition of each subscribed topic to exactly one of
// its subscribers. The result lines up with members, whose order breaks ties.
type Assignor func(topics []Topic, members []Member) []Set

// Default names the assignor of a group whose members ask for none.
const Default = "uniform"

// ByName returns the assignor that clients know by name, or nil.
func ByName(name string) Assignor {
	switch name {
	case Default:
		return Uniform
	case "range":
		return Range
	}
	return nil
}

// Range cuts each topic into one run of partitions per subscriber. Topics of
// equal size and audience are cut alike, which lets a member join them by key.
func Range(topics []Topic, members []Member) []Set {
	shares := make([]Set, len(members))
	for t, audience := range audiences(topics, members) {
		size, next := int(topics[t].Partitions), int32(0)
		for rank, m := range audience {
			count := size / len(audience)
			if rank < size%len(audience) {
				count++
			}
			for range count {
				shares[m] = append(shares[m], Partition{topics[t].ID, next})
				next++
			}
		}
	}
	for m, share := range shares {
		shares[m] = NewSet(share)
	}
	return shares
}

// audiences lists, for each topic, the indexes of its subscribers in order.
func audiences(topics []Topic, members []Member) [][]int {
	lists := make([][]int, len(topics))
	for m, member := range members {
		for _, t := range member.Topics {
			lists[t] = append(lists[t], m)
		}
	}
	return lists
}
