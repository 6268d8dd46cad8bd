package groups

import "github.com/twmb/franz-go/pkg/kmsg"

// MaxGroups limits the groups of one coordinator.
const MaxGroups = 100_000

// hasNoRoomFor reports whether a request could found one group too many.
func (c *Coordinator) hasNoRoomFor(request kmsg.Request) bool {
	if len(c.groups) < MaxGroups {
		return false
	}
	switch req := request.(type) {
	case *kmsg.OffsetCommitRequest:
		return c.groups[req.Group] == nil
	case *kmsg.TxnOffsetCommitRequest:
		return c.groups[req.Group] == nil
	case *kmsg.JoinGroupRequest:
		return c.groups[req.Group] == nil
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return c.groups[req.Group] == nil
	}
	return false
}
