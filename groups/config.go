package groups

import (
	"cmp"
	"math"
	"time"

	"github.com/troupe-broker/troupe/groups/internal/records"
)

// Config tunes a Coordinator. A zero field takes Kafka's default.
type Config struct {
	// Seed is the source of member ids, together with the time of Resume.
	Seed uint64

	// InitialRebalanceDelay is group.initial.rebalance.delay.ms (3 s). It is
	// asked each time, because the best value changes as a cluster grows.
	InitialRebalanceDelay func() time.Duration
	// MinSessionTimeout is group.min.session.timeout.ms (6 s).
	MinSessionTimeout time.Duration
	// MaxSessionTimeout is group.max.session.timeout.ms (30 min).
	MaxSessionTimeout time.Duration
	// MaxSize is group.max.size (no limit), for classic groups.
	MaxSize int

	// ConsumerTiming is asked at each heartbeat, because a group's settings can
	// change while it runs.
	ConsumerTiming func(group string) Timing
	// ConsumerMaxSize is group.consumer.max.size (no limit).
	ConsumerMaxSize int

	// OffsetsRetention is offsets.retention.minutes (7 days).
	OffsetsRetention time.Duration
	// OffsetsRetentionCheckInterval is offsets.retention.check.interval.ms (10 min).
	OffsetsRetentionCheckInterval time.Duration
	// OffsetMetadataMaxBytes is offset.metadata.max.bytes (4096, at most 32767).
	OffsetMetadataMaxBytes int
}

// Timing paces the members of one consumer group.
type Timing struct {
	// HeartbeatInterval is consumer.heartbeat.interval.ms (5 s). A group that
	// has changed lately is told a shorter one.
	HeartbeatInterval time.Duration
	// SessionTimeout is consumer.session.timeout.ms (45 s).
	SessionTimeout time.Duration
}

func (c Config) withDefaults() Config {
	if c.InitialRebalanceDelay == nil {
		c.InitialRebalanceDelay = func() time.Duration { return 3 * time.Second }
	}
	c.MinSessionTimeout = positiveOr(c.MinSessionTimeout, 6*time.Second)
	c.MaxSessionTimeout = positiveOr(c.MaxSessionTimeout, 30*time.Minute)
	c.MaxSize = positiveOr(c.MaxSize, math.MaxInt32)
	if c.ConsumerTiming == nil {
		c.ConsumerTiming = func(string) Timing { return Timing{5 * time.Second, 45 * time.Second} }
	}
	c.ConsumerMaxSize = positiveOr(c.ConsumerMaxSize, math.MaxInt32)
	c.OffsetsRetention = positiveOr(c.OffsetsRetention, 7*24*time.Hour)
	c.OffsetsRetentionCheckInterval = positiveOr(c.OffsetsRetentionCheckInterval, 10*time.Minute)
	c.OffsetMetadataMaxBytes = min(positiveOr(c.OffsetMetadataMaxBytes, 4096), records.MaxString)
	return c
}

func positiveOr[T ~int | ~int32 | ~int64](value, fallback T) T {
	return cmp.Or(max(value, 0), fallback)
}
