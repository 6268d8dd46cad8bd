package settings

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
)

// Group is a broker-assigned consumer group's settings.
type Group struct {
	HeartbeatInterval, SessionTimeout time.Duration
}

func (g *Group) table() []setting {
	return []setting{
		shortMillis(&g.HeartbeatInterval, "consumer.heartbeat.interval.ms", 5000, "How often the members of a settled group send heartbeats.").from("group.consumer.heartbeat.interval.ms"),
		shortMillis(&g.SessionTimeout, "consumer.session.timeout.ms", 45_000, "Silence after which a member is removed.").from("group.consumer.session.timeout.ms"),
	}
}

// shortMillis is a positive duration that must fit the protocol's 32 bits.
func shortMillis(field *time.Duration, name string, fallback int32, doc string) setting {
	s, short := millis(field, name, int64(fallback), 1, doc), number(new(int32), name, fallback, 1, doc)
	parse := s.set
	s.kind, s.set = short.kind, func(text string) error { return cmp.Or(short.set(text), parse(text)) }
	return s
}

// GroupBounds limit the settings of one group, though not a broker's defaults.
type GroupBounds struct{ Min, Max Group }

// Check refuses an edit that would set a value outside the bounds. Whatever else
// is wrong with it is for Alter to find.
func (b GroupBounds) Check(edits []Edit) error {
	given := b.Min
	for _, edit := range edits {
		row := find(given.table(), edit.Name)
		if row != nil && edit.Op == kmsg.IncrementalAlterConfigOpSet && row.parse(edit.Name, edit.Value) != nil {
			return nil
		}
	}
	return cmp.Or(
		checkBounds("heartbeat.interval.ms", given.HeartbeatInterval, b.Min.HeartbeatInterval, b.Max.HeartbeatInterval),
		checkBounds("session.timeout.ms", given.SessionTimeout, b.Min.SessionTimeout, b.Max.SessionTimeout))
}

func checkBounds(name string, value, least, most time.Duration) error {
	if value < least || value > most {
		return fault.New(kerr.InvalidConfig, "consumer.%s must be from %d to %d, as set by group.consumer.min.%[1]s and group.consumer.max.%[1]s",
			name, least.Milliseconds(), most.Milliseconds())
	}
	return nil
}
