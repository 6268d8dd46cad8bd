package groups

import (
	"bytes"
	"slices"

	"github.com/troupe-broker/troupe/groups/internal/assign"
	"github.com/troupe-broker/troupe/groups/internal/records"
)

// report is what a member says of itself in a heartbeat or a join.
type report struct {
	epoch int32
	owned assign.Set
	// silent is set if it did not say what it owns.
	silent bool
}

func (r report) mayOwnAny(of assign.Set) bool {
	return len(of) > 0 && (r.silent || of.Overlaps(r.owned))
}

// updateConsumer logs what a member says of itself, if that is news, and bumps
// the epoch if it bears on the targets.
func (c *Coordinator) updateConsumer(g *group, id string, next *records.Member) {
	previous, value := g.consumer.members[id], next.Encode()
	if previous != nil && bytes.Equal(previous.Encode(), value) {
		return
	}
	c.write(g.memberKey(records.KindMember, id), value)
	if previous == nil || !slices.Equal(previous.Topics, next.Topics) || previous.Regex != next.Regex ||
		orZero(previous.Assignor) != orZero(next.Assignor) {
		c.bumpEpoch(g)
	}
}

// transferInstance moves a static member's place and partitions to a new id.
func (c *Coordinator) transferInstance(g *group, from, to string) {
	cg := g.consumer
	member, target, held := cg.members[from], cg.targets[from], cg.assignments[from]
	held.Epoch, held.PreviousEpoch = joinEpoch, joinEpoch
	c.removeConsumer(g, from)
	c.addConsumer(g, to, member, target, held)
}

// reconcile moves a member one step towards its target. It reaches the target's
// epoch only after giving up what it must, and gains only what nobody holds:
// together, these keep a partition from having two owners.
func (c *Coordinator) reconcile(g *group, id string, r report) {
	cg := g.consumer
	held := cg.assignments[id]
	if cg.reconciled(id) || r.mayOwnAny(held.Revoking) {
		return
	}
	next := cg.nextAssignment(id, r)
	if next.Progress == records.Waiting && held.Progress == records.Waiting &&
		next.Epoch == held.Epoch && slices.Equal(next.Assigned, held.Assigned) {
		return
	}
	c.write(g.memberKey(records.KindAssignment, id), next.Encode())
	cg.changedAt = c.now
	c.relax(g, id)
	if next.Progress == records.Revoking {
		c.hurry(g, id)
	}
}

func (cg *consumerGroup) nextAssignment(id string, r report) records.Assignment {
	held, target := cg.assignments[id], cg.targets[id]
	next := held
	if surplus := held.Assigned.Without(target); r.mayOwnAny(surplus) {
		next.Progress, next.Assigned, next.Revoking = records.Revoking, held.Assigned.Without(surplus), surplus
		return next
	}

	next = records.Assignment{
		Epoch: cg.targetEpoch.Number,
		// The member's own word, so that it survives any number of lost replies.
		PreviousEpoch: r.epoch,
		Since:         make(map[assign.Partition]int32, len(target)),
	}
	for _, p := range target {
		switch _, its := held.Since[p]; {
		case held.Assigned.Contains(p):
			next.Since[p] = held.Since[p]
		case cg.holders[p] == 0 || its && cg.holders[p] == 1:
			next.Since[p] = next.Epoch
		default:
			next.Progress = records.Waiting
			continue
		}
		next.Assigned = append(next.Assigned, p)
	}
	return next
}
