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
		millis(&g.HeartbeatInterval, "consumer.heartbeat.interval.ms", 5000, 1, "How often the members of a settled group send heartbeats.").from("group.consumer.heartbeat.interval.ms"),
		millis(&g.SessionTimeout, "consumer.session.timeout.ms", 45_000, 1, "Silence after which a member is removed.").from("group.consumer.session.timeout.ms"),
	}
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
