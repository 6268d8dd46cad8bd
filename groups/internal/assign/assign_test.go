package assign

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func topicsOf(sizes ...int32) (topics []Topic) {
	for i, size := range sizes {
		topic := Topic{Partitions: size}
		binary.BigEndian.PutUint16(topic.ID[:], uint16(i))
		topics = append(topics, topic)
	}
	return topics
}

func topicOf(p Partition) int { return int(binary.BigEndian.Uint16(p.Topic[:])) }

// randomGroup has members that each want a topic with the given chance, and
// that hold any partitions at all: unwanted, contested and missing ones too.
func randomGroup(random *rand.Rand, interest float64) ([]Topic, []Member) {
	sizes := make([]int32, 1+random.IntN(6))
	for i := range sizes {
		sizes[i] = 1 + random.Int32N(20)
	}
	topics, members := topicsOf(sizes...), make([]Member, 1+random.IntN(9))
	for m := range members {
		for t, topic := range topics {
			if random.Float64() < interest {
				members[m].Topics = append(members[m].Topics, t)
			}
			for range random.IntN(2) * random.IntN(12) {
				members[m].Previous = append(members[m].Previous, Partition{topic.ID, random.Int32N(22) - 1})
			}
		}
		members[m].Previous = NewSet(members[m].Previous)
	}
	return topics, members
}

func adopt(members []Member, shares []Set) {
	for m := range members {
		members[m].Previous = shares[m]
	}
}

func checkEachPartitionHasOneSubscriber(t *testing.T, topics []Topic, members []Member, shares []Set) {
	t.Helper()
	got, want := make(map[Partition]int), make(map[Partition]int)
	for m, member := range members {
		for _, p := range shares[m] {
			if got[p]++; !slices.Contains(member.Topics, topicOf(p)) {
				t.Fatalf("member %d does not subscribe to %v", m, p)
			}
		}
		for _, topic := range member.Topics {
			for index := range topics[topic].Partitions {
				want[Partition{topics[topic].ID, index}] = 1
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("owners per partition (-want +got):\n%s", diff)
	}
}

func TestUniformIsCompleteBalancedAndStable(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		topics, members := randomGroup(random, 0.2+random.Float64())
		shares := Uniform(topics, members)
		checkEachPartitionHasOneSubscriber(t, topics, members, shares)
		for _, share := range shares {
			for m, lighter := range members {
				couldTake := func(p Partition) bool { return slices.Contains(lighter.Topics, topicOf(p)) }
				if len(share) >= len(shares[m])+2 && slices.ContainsFunc(share, couldTake) {
					t.Fatalf("seed %d: member %d could relieve one with %d partitions", seed, m, len(share))
				}
			}
		}
		adopt(members, shares)
		if !slices.EqualFunc(Uniform(topics, members), shares, slices.Equal) {
			t.Fatalf("seed %d: partitions moved though nothing changed", seed)
		}
	}
}

func TestUniformMovesTheFewestPartitionsAmongEqualSubscribers(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		topics, members := randomGroup(random, 1)
		total := 0
		adopt(members, make([]Set, len(members)))
		for _, topic := range topics {
			for index := range topic.Partitions {
				total++
				if m := random.IntN(1 + random.IntN(len(members)+1)); m < len(members) {
					members[m].Previous = append(members[m].Previous, Partition{topic.ID, index})
				}
			}
		}
		moved, fewest, spare := 0, 0, total%len(members)
		for m, share := range Uniform(topics, members) {
			moved += len(members[m].Previous.Without(share))
			surplus := max(len(members[m].Previous)-total/len(members), 0)
			if surplus > 0 && spare > 0 {
				surplus, spare = surplus-1, spare-1
			}
			fewest += surplus
		}
		if moved != fewest {
			t.Fatalf("seed %d: moved %d partitions where %d would do", seed, moved, fewest)
		}
	}
}

func TestRangeCutsEachTopicIntoEvenRuns(t *testing.T) {
	for seed := range uint64(300) {
		topics, members := randomGroup(rand.New(rand.NewPCG(seed, 0)), 0.7)
		shares := Range(topics, members)
		checkEachPartitionHasOneSubscriber(t, topics, members, shares)
		next := make([]int32, len(topics))
		for m, share := range shares {
			for id, run := range share.ByTopic() {
				topic := topicOf(Partition{Topic: id})
				extra := len(run) - int(topics[topic].Partitions)/len(audiences(topics, members)[topic])
				if run[0] != next[topic] || extra < 0 || extra > 1 {
					t.Fatalf("seed %d: member %d got %v of topic %d", seed, m, run, topic)
				}
				next[topic] += int32(len(run))
			}
		}
	}
}

func BenchmarkUniform(b *testing.B) {
	for name, interest := range map[string]float64{"alike": 1, "differing": 0.1} {
		b.Run(name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 0))
			topics, members := topicsOf(slices.Repeat([]int32{100}, 100)...), make([]Member, 1000)
			for m := range members {
				for t := range topics {
					if random.Float64() < interest {
						members[m].Topics = append(members[m].Topics, t)
					}
				}
			}
			adopt(members[:500], Uniform(topics, members[:500]))
			for b.Loop() {
				Uniform(topics, members)
			}
		})
	}
}
