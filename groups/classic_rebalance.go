package groups

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/groups/internal/records"
)

func (cg *classicGroup) gathering() bool { return !cg.gatherUntil.IsZero() }

// gather holds back an empty group's first generation until no newcomer has
// arrived for the initial delay, since members tend to start together.
func (c *Coordinator) gather(g *group) {
	cg := g.classic
	delay := c.config.InitialRebalanceDelay()
	if cg.state == empty {
		cg.state = preparingRebalance
		cg.gatherUntil = c.now.Add(max(delay, cg.rebalanceTimeout()))
	}
	if wait := min(delay, cg.gatherUntil.Sub(c.now)); wait > 0 {
		c.timers.Set(timer{kind: joinTimer, group: g}, c.now.Add(wait))
	} else {
		c.completeJoin(g)
	}
}

// rebalance calls on all members to rejoin, unless it has already.
func (c *Coordinator) rebalance(g *group) {
	if cg := g.classic; cg.state != preparingRebalance {
		cg.state = preparingRebalance
		for _, m := range inOrder(cg.members) {
			if m.sync != nil {
				c.refuseParked(g, m, kerr.RebalanceInProgress)
				c.touch(g, m)
			}
		}
		c.timers.Cancel(timer{kind: syncTimer, group: g})
		c.awaitMembers(g, joinTimer)
	}
	c.completeJoinIfReady(g)
}

func (c *Coordinator) awaitMembers(g *group, kind timerKind) {
	c.timers.Set(timer{kind: kind, group: g}, c.now.Add(max(g.classic.rebalanceTimeout(), time.Millisecond)))
}

func (c *Coordinator) completeJoinIfReady(g *group) {
	cg := g.classic
	allHere := cg.joined == len(cg.members) && len(cg.promised) == 0 && !cg.gathering()
	if cg.state == preparingRebalance && (allHere || len(cg.members) == 0) {
		c.completeJoin(g)
	}
}

// completeJoin starts the next generation. Of the members that have not
// rejoined, only static ones stay, until their sessions end.
func (c *Coordinator) completeJoin(g *group) {
	cg := g.classic
	c.timers.Cancel(timer{kind: joinTimer, group: g})
	cg.gatherUntil = time.Time{}
	var present []*classicMember
	for id, m := range inOrder(cg.members) {
		if m.join != nil {
			present = append(present, m)
		} else if m.instanceID == nil {
			c.removeClassicMember(g, id)
		}
	}
	switch {
	case len(cg.members) == 0:
		cg.generation++
		cg.state, cg.protocol, cg.leader = empty, "", ""
		c.writeSnapshot(g)
	case len(present) == 0:
		c.awaitMembers(g, joinTimer) // Nobody is here to lead.
	default:
		c.startGeneration(g, present)
	}
}

func (c *Coordinator) startGeneration(g *group, present []*classicMember) {
	cg := g.classic
	cg.generation++
	cg.state, cg.protocol, cg.joined = completingRebalance, cg.electProtocol(), 0
	if !slices.Contains(present, cg.members[cg.leader]) {
		cg.leader = present[0].id
	}
	c.logReplacedInstances(g)
	for _, m := range cg.members {
		m.owesSync = m.join != nil
	}
	for _, m := range present {
		c.out.Reply(m.join.Ticket, cg.joinResponse(m.join.Request, m.id))
		m.join, m.newcomer = nil, false
		c.touch(g, m)
	}
	c.awaitMembers(g, syncTimer)
}

// logReplacedInstances writes new ids of static members into the last snapshot
// before their owners learn them. Otherwise a coordinator that loads before the
// leader has synced would fence those members, which is fatal to a client.
func (c *Coordinator) logReplacedInstances(g *group) {
	snapshot := orZero(g.snapshot)
	snapshot.Members = slices.Clone(snapshot.Members)
	replaced := false
	for i, m := range snapshot.Members {
		if id := g.holderOf(m.InstanceID); id != "" && id != m.MemberID {
			snapshot.Members[i].MemberID, replaced = id, true
		}
	}
	if replaced {
		snapshot.Leader = nil // The rebalance in progress is then not forgotten.
		c.write(g.key(records.KindClassicGroup), snapshot.AppendTo(nil))
	}
}

// evictUnsynced removes the members that never asked for their assignment.
func (c *Coordinator) evictUnsynced(g *group) {
	var late []string
	for id, m := range inOrder(g.classic.members) {
		if m.owesSync {
			late = append(late, id)
		}
	}
	c.expel(g, late...)
}
