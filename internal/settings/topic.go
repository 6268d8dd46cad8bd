package settings

import (
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/batch"
)

// Topic is a topic's settings in force on one broker. Times are in milliseconds.
type Topic struct {
	// Rules are checked on every batch produced.
	Rules batch.Rules

	Delete, Compact                 bool
	RetentionMillis, RetentionBytes int64
	SegmentMillis                   int64
	SegmentBytes                    int32

	DeleteRetentionMillis                          int64
	MinCompactionLagMillis, MaxCompactionLagMillis int64
	MinCleanableRatio                              float64
}

// These settings are read by the controller too, one at a time and often.
const (
	minISRName       = "min.insync.replicas"
	uncleanName      = "unclean.leader.election.enable"
	cachingName      = "write.caching"
	flushRecordsName = "flush.messages"
	flushMillisName  = "flush.ms"

	brokerCachingName      = "log.write.caching"
	brokerFlushRecordsName = "log.flush.interval.messages"
	brokerFlushMillisName  = "log.flush.interval.ms"
)

const (
	day     = 24 * hours
	forever = math.MaxInt64
)

func (t *Topic) table() []setting {
	var maxBytes int32
	maxBytesRow := number(&maxBytes, "max.message.bytes", 1048588, 0, "Largest batch that a producer may send, as compressed.")
	parseMaxBytes := maxBytesRow.set
	maxBytesRow.set = func(text string) error {
		err := parseMaxBytes(text)
		t.Rules.MaxBytes = int(maxBytes)
		return err
	}
	return []setting{
		list(t.setPolicy, "cleanup.policy", "delete", "`delete` drops old segments; `compact` keeps each key's last record. Either, both or neither.").from("log.cleanup.policy"),
		choice(func(i int) { t.Rules.Codec = batch.AsProduced + batch.Codec(i) }, "compression.type",
			batch.CodecNames(),
			"`producer` stores batches as they came; `uncompressed`, `gzip`, `snappy`, `lz4` or `zstd` converts them.").from("compression.type"),
		number(&t.DeleteRetentionMillis, "delete.retention.ms", day, 0, "How long compaction keeps a tombstone or a spent transaction marker.").from("log.cleaner.delete.retention.ms"),
		number(new(int64), flushRecordsName, forever, 1, "Any limit turns `write.caching` off, so that every write is synced.").from(brokerFlushRecordsName),
		number(new(int64), flushMillisName, forever, 0, "Any limit turns `write.caching` off, so that every write is synced.").from(brokerFlushMillisName),
		number(&t.MaxCompactionLagMillis, "max.compaction.lag.ms", forever, 1, "Age at which a record is compacted whatever the dirty ratio.").from("log.cleaner.max.compaction.lag.ms"),
		maxBytesRow.from("message.max.bytes"),
		number(&t.Rules.MaxAfter, "message.timestamp.after.max.ms", hours, 0, "How far a record's timestamp may lie in the future.").from("log.message.timestamp.after.max.ms"),
		number(&t.Rules.MaxBefore, "message.timestamp.before.max.ms", forever, 0, "How far a record's timestamp may lie in the past.").from("log.message.timestamp.before.max.ms"),
		choice(func(i int) { t.Rules.LogAppendTime = i == 1 }, "message.timestamp.type", []string{"CreateTime", "LogAppendTime"},
			"`CreateTime` keeps the producer's timestamps; `LogAppendTime` uses the leader's clock.").from("log.message.timestamp.type"),
		ratio(&t.MinCleanableRatio, "min.cleanable.dirty.ratio", "0.5", "Share of a log that must be uncompacted before it is compacted again.").from("log.cleaner.min.cleanable.ratio"),
		number(&t.MinCompactionLagMillis, "min.compaction.lag.ms", 0, 0, "Age below which a record is never compacted.").from("log.cleaner.min.compaction.lag.ms"),
		optional(new(int32), minISRName, 1, "Replicas that must be in sync for anything to commit. Unset, it is 2 with three or more replicas, else 1.").from(minISRName),
		number(&t.RetentionBytes, "retention.bytes", -1, math.MinInt64, "Size to which each partition is cut, by whole segments; -1 for no limit.").from("log.retention.bytes"),
		number(&t.RetentionMillis, "retention.ms", 7*day, -1, "Age of its newest record at which a segment is dropped; -1 for no limit.").
			from("log.retention.ms").scaledFrom("log.retention.minutes", minutes).scaledFrom("log.retention.hours", hours),
		number(&t.SegmentBytes, "segment.bytes", 1<<30, 1<<20, "Size at which a segment ends. It also ends with its volume.").from("log.segment.bytes"),
		number(&t.SegmentMillis, "segment.ms", 7*day, 1, "Age at which a segment ends.").from("log.roll.ms").scaledFrom("log.roll.hours", hours),
		boolean(new(bool), uncleanName, false, "Lets a replica that may lack committed records lead, when no other can.").from(uncleanName),
		boolean(new(bool), cachingName, false, "Acknowledges writes from the page cache, as Kafka does. A power cut on all replicas can then lose them.").from(brokerCachingName),
		fixed("remote.storage.enable", "false", "There is no tiered storage."),

		inert("compression.gzip.level", kmsg.ConfigTypeInt, "-1").from("compression.gzip.level"),
		inert("compression.lz4.level", kmsg.ConfigTypeInt, "9").from("compression.lz4.level"),
		inert("compression.zstd.level", kmsg.ConfigTypeInt, "3").from("compression.zstd.level"),
		inert("file.delete.delay.ms", kmsg.ConfigTypeLong, "60000").from("log.segment.delete.delay.ms"),
		inert("follower.replication.throttled.replicas", kmsg.ConfigTypeList, ""),
		inert("index.interval.bytes", kmsg.ConfigTypeInt, "4096").from("log.index.interval.bytes"),
		inert("leader.replication.throttled.replicas", kmsg.ConfigTypeList, ""),
		inert("local.retention.bytes", kmsg.ConfigTypeLong, "-2").from("log.local.retention.bytes"),
		inert("local.retention.ms", kmsg.ConfigTypeLong, "-2").from("log.local.retention.ms"),
		inert("preallocate", kmsg.ConfigTypeBoolean, "false").from("log.preallocate"),
		inert("remote.log.copy.disable", kmsg.ConfigTypeBoolean, "false"),
		inert("remote.log.delete.on.disable", kmsg.ConfigTypeBoolean, "false"),
		inert("segment.index.bytes", kmsg.ConfigTypeInt, "10485760").from("log.index.size.max.bytes"),
		inert("segment.jitter.ms", kmsg.ConfigTypeLong, "0").from("log.roll.jitter.ms").scaledFrom("log.roll.jitter.hours", hours),
	}
}

func (t *Topic) setPolicy(policies []string) error {
	if slices.ContainsFunc(policies, func(p string) bool { return p != "delete" && p != "compact" }) {
		return errors.New("holds something other than delete and compact")
	}
	t.Delete, t.Compact = slices.Contains(policies, "delete"), slices.Contains(policies, "compact")
	t.Rules.RequireKeys = t.Compact
	return nil
}
