package interop

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func fetchScenarios() []scenario {
	return []scenario{
		{kmsg.Fetch, "offsets", fetchOffsets},
		{kmsg.Fetch, "limits", fetchLimits},
		{kmsg.Fetch, "zstd", fetchZstd},
		{kmsg.Fetch, "sessions", fetchSessions},
	}
}

// filledPartition returns a log that starts at offset 1, inside its first
// batch, and ends at 7. Its timestamps are out of order.
func (s *session) filledPartition() wire.Partition {
	s.t.Helper()
	p := s.partition("log")
	s.Append(p, wire.Timestamps(1000, 2000))
	s.Append(p, wire.Timestamps(3000, 9000, 4000).Compressed(wire.Gzip))
	s.Append(p, wire.Timestamps(9000, 5000))
	s.DeleteBefore(p.At(1))
	return p
}

// missingPartitions returns the ways to miss a topic that has one partition.
func missingPartitions(topic wire.Topic, value int64) []wire.Position {
	return []wire.Position{topic.Partition(1).At(value), topic.Partition(-1).At(value), wire.NoSuchTopic().Partition(0).At(value)}
}

func fetchOffsets(s *session) {
	p := s.filledPartition()
	for _, offset := range []int64{-1, 0, 1, 3, 7, 8} {
		ask(s, fmt.Sprint("offset ", offset), wire.Fetch(p.At(offset)))
	}
	ask(s, "missing", wire.Fetch(missingPartitions(p.Topic, 0)...))
	ask(s, "nothing", wire.Fetch())
	ask(s, "twice", wire.Fetch(p.At(1), p.At(6)))

	for _, offset := range []int64{6, 7, 8} {
		committed := wire.Fetch(p.At(offset))
		committed.IsolationLevel = 1
		ask(s, fmt.Sprint("committed at ", offset), committed)
	}
	for _, epoch := range []int32{-2, 0, 1} {
		req := wire.Fetch(p.At(7))
		req.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch
		ask(s, fmt.Sprint("leader epoch ", epoch), req)
	}
	for _, epoch := range []int32{0, 1} {
		req := wire.Fetch(p.At(9))
		req.Topics[0].Partitions[0].LastFetchedEpoch = epoch
		ask(s, fmt.Sprint("beyond the end of epoch ", epoch), req)
	}
}

func fetchLimits(s *session) {
	topic, batch := s.topic("log", 2), wire.Timestamps(1000)
	for _, index := range []int32{0, 0, 0, 1, 1} {
		s.Append(topic.Partition(index), batch)
	}
	size := len(batch.Bytes())
	for _, limits := range [][2]int{{0, 0}, {1, 1}, {9 * size, 0}, {9 * size, size}, {3 * size, 9 * size}, {4 * size, 2 * size}} {
		req := wire.Fetch(topic.Partition(1).At(0), topic.Partition(0).At(0))
		ask(s, fmt.Sprint("limits ", limits), wire.WithLimits(limits[0], limits[1], req))
	}
}

func fetchZstd(s *session) {
	byProducer, byTopic := s.partition("by-producer"), s.partition("by-topic", "compression.type=zstd")
	s.Append(byProducer, wire.Timestamps(1000).Compressed(wire.Zstd))
	s.Append(byTopic, wire.Timestamps(1000))
	ask(s, "both", wire.Fetch(byProducer.At(0), byTopic.At(0)))
}

func fetchSessions(s *session) {
	if s.version < 7 {
		return
	}
	topic := s.topic("log", 2)
	first, second := topic.Partition(0), topic.Partition(1)
	id := ask(s, "open", wire.SessionFetch(0, 0, first.At(0), second.At(0))).SessionID
	ask(s, "no news", wire.SessionFetch(id, 1))
	s.Append(second, wire.Timestamps(1000))
	ask(s, "news", wire.SessionFetch(id, 2))
	ask(s, "moved on", wire.SessionFetch(id, 3, second.At(1)))
	ask(s, "wrong epoch", wire.SessionFetch(id, 9))
	ask(s, "unknown session", wire.SessionFetch(id^1<<20, 1, first.At(0)))
	ask(s, "missing partition joins", wire.SessionFetch(id, 4, topic.Partition(2).At(0)))
	ask(s, "missing partition leaves", wire.Forgetting(topic.Partition(2), wire.SessionFetch(id, 5)))
	ask(s, "all leave", wire.Forgetting(first, wire.Forgetting(second, wire.SessionFetch(id, 6))))
	ask(s, "after all left", wire.SessionFetch(id, 7))

	ask(s, "open with nothing", wire.SessionFetch(0, 0))
	old := ask(s, "open another", wire.SessionFetch(0, 0, first.At(0))).SessionID
	id = ask(s, "replace", wire.SessionFetch(old, 0, first.At(0))).SessionID
	ask(s, "after replacement", wire.SessionFetch(old, 1))
	wire.Do(s.Conn, wire.DeleteTopics(topic.Name))
	s.settle()
	ask(s, "topic deleted", wire.SessionFetch(id, 1))
	ask(s, "close", wire.SessionFetch(id, -1))
}
