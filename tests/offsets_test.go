package tests

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/tests/wire"
)

// found is the outcome of a ListOffsets lookup.
type found struct{ Offset, Timestamp int64 }

func (c client) lookUp(p wire.Partition, timestamp int64) found {
	c.t.Helper()
	reply := c.ListOffset(p.At(timestamp))
	return found{reply.Offset, reply.Timestamp}
}

func (c client) leaderEpoch(p wire.Partition) int32 {
	c.t.Helper()
	return wire.Do(c.Conn, wire.Metadata(p.Topic.Name)).Topics[0].Partitions[0].LeaderEpoch
}

func TestSpecialTimestampsNamePlacesInTheLog(t *testing.T) {
	c := connect(t)
	empty, p := c.newPartition(), c.newPartition(keepForever)
	c.Append(p, wire.Timestamps(100, 200))
	c.Append(p, wire.Timestamps(300, 900, 900, 400).Compressed(wire.Zstd))
	c.Append(p, wire.Timestamps(900, 500))
	c.DeleteBefore(p.At(1))

	for _, test := range []struct {
		timestamp       int64
		want, whenEmpty found
	}{
		{wire.LatestOffset, found{8, -1}, found{0, -1}},
		{wire.EarliestOffset, found{1, -1}, found{0, -1}},
		{wire.MaxTimestampOffset, found{3, 900}, found{-1, -1}},
		{wire.EarliestLocalOffset, found{1, -1}, found{0, -1}},
		{wire.LatestTieredOffset, found{-1, -1}, found{-1, -1}},
		{wire.EarliestPendingUploadOffset, found{-1, -1}, found{-1, -1}},
	} {
		wire.Expect(t, fmt.Sprint("lookup of ", test.timestamp), c.lookUp(p, test.timestamp), test.want)
		wire.Expect(t, fmt.Sprint("lookup in an empty log of ", test.timestamp), c.lookUp(empty, test.timestamp), test.whenEmpty)
	}
}

func TestAPartitionListedTwiceIsRefused(t *testing.T) {
	c := connect(t)
	p := c.newPartition()

	replies := wire.Do(c.Conn, wire.ListOffsets(p.At(wire.EarliestOffset), p.At(wire.LatestOffset))).Topics[0].Partitions
	wire.Expect(t, "entries", len(replies), 1)
	wire.ExpectCode(t, replies[0].ErrorCode, kerr.InvalidRequest)
	wire.Expect(t, "lookup", found{replies[0].Offset, replies[0].Timestamp}, found{-1, -1})
}

func TestTimeLookupAgreesWithALinearScan(t *testing.T) {
	c := connect(t)
	p := c.newPartition(keepForever)
	const count, batchSize, jitter = 60, 4, 80
	random := rand.New(rand.NewPCG(1, 2))
	timestamps := make([]int64, count)
	for i := range timestamps {
		timestamps[i] = int64(10*i) + random.Int64N(jitter) // Rising, but far from sorted.
	}
	for i, batch := range slices.Collect(slices.Chunk(timestamps, batchSize)) {
		c.Append(p, wire.Timestamps(batch...).Compressed(wire.Codecs()[i%len(wire.Codecs())]))
	}

	for _, logStart := range []int64{0, 5*batchSize + 2} {
		c.DeleteBefore(p.At(logStart))
		for _, timestamp := range timestamps {
			for _, target := range []int64{timestamp, timestamp + 1} {
				want := found{-1, -1}
				if i := slices.IndexFunc(timestamps[logStart:], func(ts int64) bool { return ts >= target }); i >= 0 {
					want = found{logStart + int64(i), timestamps[logStart+int64(i)]}
				}
				wire.Expect(t, fmt.Sprintf("lookup of %d from offset %d", target, logStart), c.lookUp(p, target), want)
			}
		}
	}
}

func TestTheCurrentEpochEndsWhereTheLogDoes(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.Append(p, wire.Values("a", "b"))
	epoch := int64(c.leaderEpoch(p))

	wire.Expect(t, "end of this epoch", c.epochEnd(p.At(epoch)), 2)
	wire.Expect(t, "end of a future epoch", c.epochEnd(p.At(epoch+1)), -1)
}

func (c client) epochEnd(epoch wire.Position) int64 {
	c.t.Helper()
	reply := wire.Do(c.Conn, wire.OffsetForLeaderEpoch(epoch)).Topics[0].Partitions[0]
	wire.ExpectCode(c.t, reply.ErrorCode, nil)
	return reply.EndOffset
}

// expectEpochCheck ends the test unless each API that takes the client's idea
// of the leader epoch answers it with want.
func (c client) expectEpochCheck(p wire.Partition, believed int32, want *kerr.Error) {
	c.t.Helper()
	fetch, list, end := wire.Fetch(p.At(0)), wire.ListOffsets(p.At(wire.LatestOffset)), wire.OffsetForLeaderEpoch(p.At(0))
	fetch.Topics[0].Partitions[0].CurrentLeaderEpoch = believed
	list.Topics[0].Partitions[0].CurrentLeaderEpoch = believed
	end.Topics[0].Partitions[0].CurrentLeaderEpoch = believed

	wire.ExpectCode(c.t, wire.Do(c.Conn, fetch).Topics[0].Partitions[0].ErrorCode, want)
	wire.ExpectCode(c.t, wire.Do(c.Conn, list).Topics[0].Partitions[0].ErrorCode, want)
	wire.ExpectCode(c.t, wire.Do(c.Conn, end).Topics[0].Partitions[0].ErrorCode, want)
}

func TestALeaderEpochFromTheFutureIsRefused(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.expectEpochCheck(p, c.leaderEpoch(p), nil)
	c.expectEpochCheck(p, c.leaderEpoch(p)+1, kerr.UnknownLeaderEpoch)
}
