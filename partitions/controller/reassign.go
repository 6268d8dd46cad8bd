package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/fault"
)

// Reassign moves a partition to other brokers. The old replicas stay until the
// new ones are in sync. No replicas at all cancels a move that is under way.
type Reassign struct {
	PartitionID
	Replicas []int32
	// KeepFactor refuses a change to the number of replicas.
	KeepFactor bool `json:",omitempty"`
}

func (c *Reassign) apply(d *draft) error {
	settled := without(d.Replicas, d.Adding...)
	target := c.Replicas
	if target == nil {
		if d.Target == nil {
			return kerr.NoReassignmentInProgress
		}
		target = settled
	} else if err := d.image.checkReplicas(target); err != nil {
		return err
	}
	if c.KeepFactor && len(target) != len(settled) && len(target) != len(d.Target) {
		return fault.New(kerr.InvalidReplicationFactor, "the replication factor would change from %d to %d", len(settled), len(target))
	}
	d.moveTo(target)
	return nil
}

func (d *draft) moveTo(target []int32) {
	settled := without(d.Replicas, d.Adding...)
	// A replica that was being added may be the only one in sync, so it too
	// stays until the new target is reached.
	d.Replicas = union(target, d.Replicas)
	d.Target, d.Adding = target, without(d.Replicas, settled...)
}

// grow adds replicas to a partition that has fewer than the default.
func (d *draft) grow() {
	have := d.Target
	if have == nil {
		have = d.Replicas
	}
	if want := d.image.defaultFactor(); len(have) < want {
		target := d.image.placer().extend(have, int(d.index), want)
		// Every partition of a node that began alone prefers that node. Spread them.
		turn := int(d.index) % len(target)
		d.moveTo(slices.Concat(target[turn:], target[:turn]))
	}
}

func (d *draft) finishReassignment() {
	if d.Target == nil {
		return
	}
	leaving := without(d.Replicas, d.Target...)
	isr := without(d.ISR, leaving...)
	awaited := without(without(d.Adding, leaving...), isr...)
	// Dropping replicas must not leave fewer in sync than there have to be.
	if len(awaited) > 0 || len(isr) == 0 || len(isr) < min(len(d.ISR), len(d.Target), d.minISR()) {
		return
	}
	d.Replicas, d.Target, d.Adding = d.Target, nil, nil
	d.renew = d.renew || len(leaving) > 0 // Their logs go, so their late acks must not count if they return.
	d.ISR, d.Eligible, d.Crashed = isr, without(d.Eligible, leaving...), without(d.Crashed, leaving...)
}

// Removing lists the replicas that a reassignment will drop.
func (p *Partition) Removing() []int32 {
	if p.Target == nil {
		return nil
	}
	return without(p.Replicas, p.Target...)
}
