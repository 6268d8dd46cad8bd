package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/partitions"
)

// FromReplica carries a replica's proposal.
type FromReplica struct {
	PartitionID
	partitions.Proposal
}

func (c *FromReplica) apply(d *draft) error {
	if !d.image.isCurrent(c.From) {
		return kerr.StaleBrokerEpoch
	}
	if c.LeaderEpoch != d.LeaderEpoch || !slices.Contains(d.Replicas, c.From.Node) {
		return kerr.FencedLeaderEpoch
	}
	switch c.Kind {
	case partitions.RenewEpoch:
		d.renew = true
	case partitions.ReportDamage:
		if len(without(union(d.ISR, d.Eligible), c.From.Node)) > 0 {
			d.distrust(c.From.Node)
			d.renew = true
		}
	case partitions.ReportEnd:
		if !slices.ContainsFunc(d.Ends, func(end LogEnd) bool { return end.Node == c.From.Node }) {
			d.Ends = append(slices.Clip(d.Ends), LogEnd{c.From.Node, c.LastEpoch, c.End})
		}
	case partitions.ChangeISR:
		if c.Version != d.Version {
			return kerr.InvalidUpdateVersion
		}
		// The version rises even if the change is refused. That is the leader's
		// answer, and it voids any copy of the proposal that is still on its way.
		d.touched = true
		var isr []int32
		for _, member := range c.ISR {
			if !d.image.isCurrent(member) || !d.image.IsLive(member.Node) {
				return nil
			}
			isr = append(isr, member.Node)
		}
		d.setISR(isr)
	}
	return nil
}

func (m *Image) isCurrent(run partitions.Incarnation) bool {
	b := m.Brokers[run.Node]
	return b != nil && b.Epoch == run.BrokerEpoch
}

// Resign takes a replica that keeps failing out of the ISR, and so out of the
// lead, unless there is nobody to take over.
type Resign struct {
	PartitionID
	From partitions.Incarnation
}

func (c *Resign) apply(d *draft) error {
	if !d.image.isCurrent(c.From) {
		return kerr.StaleBrokerEpoch
	}
	if others := without(d.ISR, c.From.Node); len(others) > 0 {
		d.setISR(others)
	}
	return nil
}

// Elect gives a partition back to its first replica. If Unclean is set, it
// instead finds a leader for one that has none, even at the cost of records.
type Elect struct {
	PartitionID
	Unclean bool `json:",omitempty"`
}

func (c *Elect) apply(d *draft) error {
	switch preferred := d.Replicas[0]; {
	case c.Unclean && d.Leader != partitions.NoLeader, !c.Unclean && d.Leader == preferred:
		return kerr.ElectionNotNeeded
	case c.Unclean:
		if d.unclean = true; d.electLongest() == partitions.NoLeader {
			return kerr.EligibleLeadersNotAvailable
		}
	case !slices.Contains(d.ISR, preferred):
		return kerr.PreferredLeaderNotAvailable
	default:
		d.Leader = preferred
	}
	return nil
}

// Rebalancing lists the elections that would return partitions to their
// preferred leaders.
func (m *Image) Rebalancing() (commands []Command) {
	for _, t := range m.SortedTopics() {
		for i, p := range t.Partitions {
			if p.Leader != p.Replicas[0] && slices.Contains(p.ISR, p.Replicas[0]) {
				commands = append(commands, Command{Elect: &Elect{PartitionID: PartitionID{t.ID, int32(i)}}})
			}
		}
	}
	return commands
}
