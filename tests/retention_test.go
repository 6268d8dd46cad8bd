package tests

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/tests/wire"
)

func (c client) awaitLogStart(p wire.Partition, atLeast int64) {
	c.t.Helper()
	wire.Await(c.t, "retention to delete records", func() bool { return c.LogStart(p) >= atLeast })
}

func TestDeleteRecordsMovesTheLogStartForwardOnly(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.Append(p, wire.Values("a", "b", "c", "d"))

	const highWatermark = -1
	for _, step := range []struct {
		offset, want int64
		err          *kerr.Error
	}{
		{offset: 2, want: 2},
		{offset: 1, want: 2},
		{offset: 5, want: -1, err: kerr.OffsetOutOfRange},
		{offset: highWatermark, want: 4},
	} {
		reply := wire.Do(c.Conn, wire.DeleteRecords(p.At(step.offset))).Topics[0].Partitions[0]
		wire.ExpectCode(t, reply.ErrorCode, step.err)
		wire.Expect(t, "low watermark", reply.LowWatermark, step.want)
	}

	reply := c.ProduceOne(p.Write(wire.Values("e")))
	wire.Expect(t, "offset and log start", []int64{reply.BaseOffset, reply.LogStartOffset}, []int64{4, 4})
}

func TestDeleteRecordsNeedsTheDeletePolicy(t *testing.T) {
	c := connect(t)
	for policy, want := range map[string]*kerr.Error{"compact": kerr.PolicyViolation, "compact,delete": nil} {
		p := c.newPartition("cleanup.policy=" + policy)
		wire.ExpectCode(t, wire.Do(c.Conn, wire.DeleteRecords(p.At(0))).Topics[0].Partitions[0].ErrorCode, want)
	}
}

func TestALogEmptiedByRetentionKeepsItsEnd(t *testing.T) {
	c := connect(t)
	p := c.newPartition("retention.ms=100")
	c.Append(p, wire.Values("a", "b"))

	c.awaitLogStart(p, 2)
	wire.ExpectCode(t, c.FetchOne(p.At(0)).ErrorCode, kerr.OffsetOutOfRange)
	wire.Expect(t, "next offset", c.Append(p, wire.Values("c")), 2)
}

func TestRetentionGoesByRecordTimeAndSparesNewerSegments(t *testing.T) {
	c := connect(t)
	p := c.newPartition("retention.ms=3600000", "segment.ms=60000")
	c.Append(p, wire.Timestamps(time.Now().Add(-2*time.Hour).UnixMilli()))
	c.Append(p, wire.Values("recent")) // Dated more than segment.ms later, so in a new segment.

	c.awaitLogStart(p, 1)
	c.expectValues(p, "recent")
}

func TestRetentionBySizeKeepsAtLeastThatManyBytes(t *testing.T) {
	c := connect(t)
	// Each batch takes a segment, and three are the fewest that make up retention.bytes.
	p := c.newPartition("segment.bytes=1048576", "retention.bytes=1500000")
	for range 6 {
		c.Append(p, batchOfSize(600_000))
	}

	c.awaitLogStart(p, 3)
	wire.Expect(t, "batches kept", len(c.Batches(p)), 3)
}

func TestRetentionSparesCompactedAndUnlimitedTopics(t *testing.T) {
	c := connect(t)
	ancient := wire.NewBatch(wire.Record{Timestamp: 1000, Key: []byte("k"), Value: []byte("kept")})
	spared := []wire.Partition{c.newPartition("cleanup.policy=compact"), c.newPartition(keepForever)}
	for _, p := range spared {
		c.Append(p, ancient)
	}

	// Two deletions elsewhere show that a whole round of checks has passed.
	canary := c.newPartition()
	for range 2 {
		c.awaitLogStart(canary, c.Append(canary, ancient)+1)
	}
	for _, p := range spared {
		c.expectValues(p, "kept")
	}
}
