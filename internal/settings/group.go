package settings

import "time"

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
