package groups

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"maps"
	"regexp"
	"slices"

	"github.com/troupe-broker/troupe/groups/internal/assign"
	"github.com/troupe-broker/troupe/groups/internal/records"
	"github.com/troupe-broker/troupe/internal/coordinator"
)

// pattern is a subscription by regular expression. What it matches is not
// logged, since it follows from the topics.
type pattern struct {
	regex *regexp.Regexp
	users int
	// matched caches the names of the matching topics. It is nil when stale.
	matched []string
}

func newPattern(regex *regexp.Regexp) *pattern {
	regex.Longest() // So that a match of the whole name is never passed over.
	return &pattern{regex: regex}
}

func (p *pattern) matches(topic string) bool { return p.regex.FindString(topic) == topic }

func (p *pattern) resolve(topics coordinator.Topics) []string {
	if p.matched == nil {
		p.matched = []string{}
		for topic := range topics.All() {
			if p.matches(topic.Name) {
				p.matched = append(p.matched, topic.Name)
			}
		}
	}
	return p.matched
}

func (cg *consumerGroup) subscribesTo(topic string) bool {
	for _, p := range cg.patterns {
		if p.matches(topic) {
			return true
		}
	}
	return cg.topics[topic] > 0
}

// subscribedTopics lists the existing topics that any member wants, by name.
func (c *Coordinator) subscribedTopics(cg *consumerGroup) (topics []coordinator.Topic) {
	names := slices.Collect(maps.Keys(cg.topics))
	for _, p := range cg.patterns {
		names = append(names, p.resolve(c.topics)...)
	}
	for _, name := range sortedSet(names) {
		if topic, ok := c.topics.ByName(name); ok {
			topics = append(topics, topic)
		}
	}
	return topics
}

func sortedSet[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// fingerprint is logged with the epoch, so that a coordinator can tell whether
// the targets still fit the topics even if they changed while it was down.
func fingerprint(topics []coordinator.Topic) int64 {
	var data []byte
	for _, topic := range topics {
		data = binary.BigEndian.AppendUint32(append(data, topic.ID[:]...), uint32(topic.Partitions))
	}
	hash := fnv.New64a()
	_, _ = hash.Write(data) // It never fails.
	return int64(hash.Sum64())
}

func (c *Coordinator) noticeTopics(g *group) {
	cg := g.consumer
	for _, p := range cg.patterns {
		p.matched = nil
	}
	if !cg.targetsAreStale() && fingerprint(c.subscribedTopics(cg)) != cg.epoch.Stamp {
		c.bumpEpoch(g)
	}
}

// assignor is the one that most members ask for.
func (cg *consumerGroup) assignor() string {
	votes := make(map[string]int)
	for _, m := range cg.members {
		if m.Assignor != nil && assign.ByName(*m.Assignor) != nil {
			votes[*m.Assignor]++
		}
	}
	winner := assign.Default
	for name, count := range inOrder(votes) {
		if count > votes[winner] {
			winner = name
		}
	}
	return winner
}

// assignmentIsDue spaces assignments out in proportion to the group's size, so
// that a burst of joins does not cost one assignment each.
func (c *Coordinator) assignmentIsDue(cg *consumerGroup) bool {
	const membersPerMillisecond = 4
	elapsed := c.now.UnixMilli() - cg.targetEpoch.Stamp
	clockWentBack := elapsed < 0
	return clockWentBack || elapsed >= int64(len(cg.members)/membersPerMillisecond)
}

// assignTargets brings the targets up to the group's epoch.
func (c *Coordinator) assignTargets(g *group) {
	cg := g.consumer
	if !cg.targetsAreStale() {
		return
	}
	topics, ids := c.subscribedTopics(cg), cg.assignmentOrder()
	for i, target := range c.runAssignor(cg, topics, ids) {
		if previous, ok := cg.targets[ids[i]]; !ok || !slices.Equal(previous, target) {
			c.write(g.memberKey(records.KindTarget, ids[i]), records.EncodeTarget(target))
		}
	}
	if epoch := (records.Epoch{Number: cg.epoch.Number, Stamp: fingerprint(topics)}); epoch != cg.epoch {
		c.write(g.key(records.KindGroupEpoch), epoch.Encode())
	}
	c.write(g.key(records.KindTargetEpoch), records.Epoch{Number: cg.epoch.Number, Stamp: c.now.UnixMilli()}.Encode())
}

// assignmentOrder sorts static members by instance id, so that they keep their
// ranges across restarts, and the others after them by member id.
func (cg *consumerGroup) assignmentOrder() (ids []string) {
	for _, id := range inOrder(cg.instances) {
		ids = append(ids, id)
	}
	for id, m := range inOrder(cg.members) {
		if m.InstanceID == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func (c *Coordinator) runAssignor(cg *consumerGroup, subscribed []coordinator.Topic, ids []string) []assign.Set {
	topics := make([]assign.Topic, len(subscribed))
	indexOf := make(map[string]int, len(subscribed))
	for i, topic := range subscribed {
		topics[i], indexOf[topic.Name] = assign.Topic{ID: topic.ID, Partitions: topic.Partitions}, i
	}
	members := make([]assign.Member, len(ids))
	for i, id := range ids {
		names := cg.members[id].Topics
		if p := cg.patterns[cg.members[id].Regex]; p != nil {
			names = sortedSet(slices.Concat(names, p.resolve(c.topics)))
		}
		members[i].Previous = cg.targets[id]
		for _, name := range names {
			if index, exists := indexOf[name]; exists {
				members[i].Topics = append(members[i].Topics, index)
			}
		}
	}
	return assign.ByName(cg.assignor())(topics, members)
}
