package groups

import (
	"regexp"
	"time"

	"github.com/troupe-broker/troupe/groups/internal/assign"
	"github.com/troupe-broker/troupe/groups/internal/records"
)

// consumerGroup is the membership of a group whose coordinator assigns.
type consumerGroup struct {
	// These mirror the log, one field per kind of record. The epoch rises with
	// each change that calls for new targets; targetEpoch catches up with it.
	epoch       records.Epoch
	targetEpoch records.Epoch
	members     map[string]*records.Member
	targets     map[string]assign.Set
	assignments map[string]records.Assignment

	// These are derived from the above, in whatever order records arrive.
	instances map[string]string
	topics    tally[string]
	patterns  map[string]*pattern
	holders   tally[assign.Partition]
	guests    int
	support   protocolSupport

	// changedAt is when an epoch or a member's assignment last changed.
	changedAt time.Time
	// hurried holds the members whose rebalance timer is running.
	hurried map[string]bool
	// told holds the members that this coordinator has sent their assignment.
	told map[string]bool
}

func newConsumerGroup() *consumerGroup {
	return &consumerGroup{
		members:     make(map[string]*records.Member),
		targets:     make(map[string]assign.Set),
		assignments: make(map[string]records.Assignment),
		instances:   make(map[string]string),
		topics:      make(tally[string]),
		patterns:    make(map[string]*pattern),
		holders:     make(tally[assign.Partition]),
		support:     make(protocolSupport),
		hurried:     make(map[string]bool),
		told:        make(map[string]bool),
	}
}

func (cg *consumerGroup) apply(key records.Key, value []byte) (err error) {
	switch key.Kind {
	case records.KindGroupEpoch:
		cg.epoch, err = records.ParseEpoch(value)
	case records.KindTargetEpoch:
		cg.targetEpoch, err = records.ParseEpoch(value)
	case records.KindTarget:
		cg.targets[key.Member], err = records.ParseTarget(value)
	case records.KindAssignment:
		cg.countHoldings(key.Member, -1)
		cg.assignments[key.Member], err = records.ParseAssignment(value)
		cg.countHoldings(key.Member, 1)
	default:
		err = cg.applyMember(key.Member, value)
	}
	return err
}

func (cg *consumerGroup) applyMember(id string, value []byte) error {
	m, err := records.ParseMember(value)
	if err != nil {
		return err
	}
	if m.Regex != "" && cg.patterns[m.Regex] == nil {
		regex, err := regexp.Compile(m.Regex)
		if err != nil {
			return err
		}
		cg.patterns[m.Regex] = newPattern(regex)
	}
	cg.countMember(m, 1) // First, so that a pattern it keeps is never unused.
	cg.forgetMember(id)
	cg.members[id] = m
	if m.InstanceID != nil {
		cg.instances[*m.InstanceID] = id
	}
	return nil
}

func (cg *consumerGroup) applyTombstone(key records.Key) {
	switch key.Kind {
	case records.KindGroupEpoch:
		cg.epoch = records.Epoch{}
	case records.KindTargetEpoch:
		cg.targetEpoch = records.Epoch{}
	case records.KindTarget:
		delete(cg.targets, key.Member)
	case records.KindAssignment:
		cg.countHoldings(key.Member, -1)
		delete(cg.assignments, key.Member)
		delete(cg.told, key.Member)
	default:
		cg.forgetMember(key.Member)
	}
}

// erased reports whether no record of the group is left. No one tombstone can
// stand for that, because compaction removes them one by one.
func (cg *consumerGroup) erased() bool {
	return cg.epoch == records.Epoch{} && cg.targetEpoch == records.Epoch{} && len(cg.members)+len(cg.targets)+len(cg.assignments) == 0
}

func (cg *consumerGroup) forgetMember(id string) {
	m := cg.members[id]
	if m == nil {
		return
	}
	cg.countMember(m, -1)
	delete(cg.members, id)
	if m.InstanceID != nil && cg.instances[*m.InstanceID] == id {
		delete(cg.instances, *m.InstanceID)
	}
}

func (cg *consumerGroup) countMember(m *records.Member, delta int) {
	for _, topic := range m.Topics {
		cg.topics.add(topic, delta)
	}
	if p := cg.patterns[m.Regex]; p != nil {
		if p.users += delta; p.users == 0 {
			delete(cg.patterns, m.Regex)
		}
	}
	if m.Classic != nil {
		cg.guests += delta
		cg.support.count(m.Classic.Protocols, delta)
	}
}

func (cg *consumerGroup) countHoldings(id string, delta int) {
	for p := range cg.assignments[id].Since {
		cg.holders.add(p, delta)
	}
}

// state is spelled as clients see it.
func (cg *consumerGroup) state() string {
	switch {
	case len(cg.members) == 0:
		return "Empty"
	case cg.targetsAreStale():
		return "Assigning"
	}
	for id := range cg.members {
		if !cg.reconciled(id) {
			return "Reconciling"
		}
	}
	return "Stable"
}

func (cg *consumerGroup) targetsAreStale() bool { return cg.targetEpoch.Number < cg.epoch.Number }

func (cg *consumerGroup) reconciled(id string) bool {
	held := cg.assignments[id]
	return held.Progress == records.Stable && held.Epoch == cg.targetEpoch.Number
}

func (c *Coordinator) resumeConsumerGroup(g *group) {
	for id := range inOrder(g.consumer.members) {
		c.extendConsumerSession(g, id)
		if g.consumer.assignments[id].Progress == records.Revoking {
			c.hurry(g, id)
		}
	}
}

func (c *Coordinator) extendConsumerSession(g *group, id string) {
	timeout := c.config.ConsumerTiming(g.id).SessionTimeout
	if classic := g.consumer.members[id].Classic; classic != nil {
		timeout = millis(classic.SessionTimeoutMillis)
	}
	c.extendSession(g, id, timeout)
}

// hurry starts a member's rebalance timer, unless it is running.
func (c *Coordinator) hurry(g *group, id string) {
	if !g.consumer.hurried[id] {
		g.consumer.hurried[id] = true
		c.timers.Set(timer{rebalanceTimer, g, id}, c.now.Add(millis(g.consumer.members[id].RebalanceTimeoutMillis)))
	}
}

// relax stops a member's rebalance timer.
func (c *Coordinator) relax(g *group, id string) {
	delete(g.consumer.hurried, id)
	c.timers.Cancel(timer{rebalanceTimer, g, id})
}

// bumpEpoch marks the targets as stale.
func (c *Coordinator) bumpEpoch(g *group) {
	next := g.consumer.epoch
	next.Number++
	c.write(g.key(records.KindGroupEpoch), next.Encode())
	g.consumer.changedAt = c.now
}

// addConsumer logs a member that already has partitions.
func (c *Coordinator) addConsumer(g *group, id string, m *records.Member, target assign.Set, held records.Assignment) {
	c.write(g.memberKey(records.KindMember, id), m.Encode())
	c.write(g.memberKey(records.KindTarget, id), records.EncodeTarget(target))
	c.write(g.memberKey(records.KindAssignment, id), held.Encode())
}

// removeConsumer erases a member, which frees its partitions.
func (c *Coordinator) removeConsumer(g *group, id string) {
	c.relax(g, id)
	c.timers.Cancel(timer{sessionTimer, g, id})
	for _, kind := range []records.Kind{records.KindAssignment, records.KindTarget, records.KindMember} {
		c.write(g.memberKey(kind, id), nil)
	}
}

// consumersLeft follows removals.
func (c *Coordinator) consumersLeft(g *group) {
	if c.downgradeIfOnlyGuests(g) {
		return
	}
	c.bumpEpoch(g)
	if g.empty() {
		c.assignTargets(g) // Its time stamp starts the offsets' retention.
	}
}

// dissolveConsumerGroup erases the membership, if it is a consumer group's.
func (c *Coordinator) dissolveConsumerGroup(g *group) {
	if g.consumer == nil {
		return
	}
	for id := range inOrder(g.consumer.members) {
		c.removeConsumer(g, id)
	}
	c.write(g.key(records.KindTargetEpoch), nil)
	c.write(g.key(records.KindGroupEpoch), nil)
}
