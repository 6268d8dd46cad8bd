package tests

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/tests/wire"
)

// keepForever stops retention from deleting records that are dated long ago.
const keepForever = "retention.ms=-1"

func TestAWrongMaxTimestampIsCorrected(t *testing.T) {
	c := connect(t)
	for _, codec := range []wire.Codec{wire.None, wire.LZ4} {
		for _, claimed := range []int64{-1, 9000} {
			p := c.newPartition(keepForever)
			batch := wire.Timestamps(1000, 3000, 2000).Compressed(codec)
			batch.MaxTimestamp = claimed

			wire.Expect(t, "log append time", c.ProduceOne(p.Write(batch)).LogAppendTime, -1)
			wire.Expect(t, "max timestamp", c.Batches(p)[0].MaxTimestamp, 3000)
			wire.Expect(t, "lookup", c.lookUp(p, 2500), found{Offset: 1, Timestamp: 3000})
		}
	}
}

func TestTimestampsFarFromTheBrokersClockAreRefused(t *testing.T) {
	c := connect(t)
	now := time.Now()
	batchWith := func(skew time.Duration) wire.Batch {
		return wire.Timestamps(now.UnixMilli(), now.Add(skew).UnixMilli())
	}

	strict := c.newPartition("message.timestamp.before.max.ms=600000", "message.timestamp.after.max.ms=600000")
	for _, minute := range []time.Duration{-time.Minute, time.Minute} {
		c.expectBatchRefused(strict, batchWith(15*minute), kerr.InvalidTimestamp)
		c.expectBatchRefused(strict, batchWith(15*minute).Compressed(wire.Gzip), kerr.InvalidTimestamp)
		c.Append(strict, batchWith(5*minute))
	}
	c.Append(strict, wire.Timestamps(-1)) // No timestamp is not a wrong one.

	// By default any past will do, but only an hour of future.
	lenient := c.newPartition()
	c.Append(lenient, batchWith(-10_000*time.Hour))
	c.Append(lenient, batchWith(50*time.Minute))
	c.expectBatchRefused(lenient, batchWith(70*time.Minute), kerr.InvalidTimestamp)
}

func TestLogAppendTimeIsTheBrokersClockInReplyAndLog(t *testing.T) {
	c := connect(t)
	for _, codec := range wire.Codecs() {
		p := c.newPartition("message.timestamp.type=LogAppendTime")
		sent := wire.Timestamps(1000, 2000).Compressed(codec)

		before := time.Now().UnixMilli()
		appended := c.ProduceOne(p.Write(sent)).LogAppendTime
		if after := time.Now().UnixMilli(); appended < before || appended > after {
			t.Fatalf("log append time %d is not between %d and %d", appended, before, after)
		}

		stored := c.Batches(p)[0]
		wire.Expect(t, "attributes", stored.Attributes, sent.Attributes|wire.LogAppendTimeBit)
		wire.Expect(t, "max timestamp", stored.MaxTimestamp, appended)
		wire.Expect(t, "payload", stored.Records, sent.Records)
		wire.Expect(t, "lookup", c.lookUp(p, 1500), found{Offset: 0, Timestamp: appended})
	}
}
