package interop

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func offsetScenarios() []scenario {
	return []scenario{
		{kmsg.ListOffsets, "lookups", listOffsets},
		{kmsg.OffsetForLeaderEpoch, "epochs", offsetForLeaderEpoch},
		{kmsg.DeleteRecords, "offsets", deleteRecords},
	}
}

func listOffsets(s *session) {
	p, empty, emptied := s.filledPartition(), s.partition("empty"), s.partition("emptied")
	s.DeleteBefore(emptied.At(s.Append(emptied, wire.Timestamps(1000)) + 1))
	for _, timestamp := range []int64{-7, -6, -5, -4, -3, -2, -1, 0, 2000, 2001, 4000, 9000, 9001} {
		ask(s, fmt.Sprint("timestamp ", timestamp), wire.ListOffsets(p.At(timestamp), empty.At(timestamp), emptied.At(timestamp)))
	}
	ask(s, "missing", wire.ListOffsets(missingPartitions(p.Topic, wire.LatestOffset)...))
	ask(s, "twice", wire.ListOffsets(p.At(wire.LatestOffset), p.At(wire.EarliestOffset), empty.At(wire.LatestOffset)))
	ask(s, "nothing", wire.ListOffsets())

	req := wire.ListOffsets(p.At(wire.LatestOffset))
	req.IsolationLevel = 1
	ask(s, "committed", req)
	req.Topics[0].Partitions[0].CurrentLeaderEpoch = 1
	ask(s, "future leader epoch", req)
}

func offsetForLeaderEpoch(s *session) {
	p, empty := s.filledPartition(), s.partition("empty")
	for _, epoch := range []int64{-2, -1, 0, 1} {
		ask(s, fmt.Sprint("epoch ", epoch), wire.OffsetForLeaderEpoch(p.At(epoch), empty.At(epoch)))
	}
	ask(s, "missing", wire.OffsetForLeaderEpoch(missingPartitions(p.Topic, 0)...))
	req := wire.OffsetForLeaderEpoch(p.At(0))
	req.Topics[0].Partitions[0].CurrentLeaderEpoch = 1
	ask(s, "future leader epoch", req)
}

func deleteRecords(s *session) {
	p := s.filledPartition()
	for _, offset := range []int64{3, 2, 0, 8, -2, -1, 7} {
		ask(s, fmt.Sprint("before ", offset), wire.DeleteRecords(p.At(offset)))
	}
	ask(s, "missing", wire.DeleteRecords(missingPartitions(p.Topic, 0)...))
	ask(s, "compacted", wire.DeleteRecords(s.partition("compacted", "cleanup.policy=compact").At(0)))
	ask(s, "nothing", wire.DeleteRecords())
	ask(s, "result", wire.Fetch(p.At(7)))
}
