package controller

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/internal/settings"
)

// Resource names something other than a topic that has dynamic settings.
type Resource string

// AllBrokers holds the defaults of the whole cluster.
const AllBrokers Resource = "broker/"

// BrokerResource names one broker.
func BrokerResource(node int32) Resource { return AllBrokers + Resource(strconv.Itoa(int(node))) }

// GroupResource names a consumer group.
func GroupResource(group string) Resource { return groupPrefix + Resource(group) }

const groupPrefix = "group/"

// ConfiguredGroups lists the groups that have settings of their own.
func (m *Image) ConfiguredGroups() (groups []string) {
	for _, resource := range slices.Sorted(maps.Keys(m.Settings)) {
		if group, ok := strings.CutPrefix(string(resource), groupPrefix); ok {
			groups = append(groups, group)
		}
	}
	return groups
}

// AlterSettings changes the settings of Topic or, if that is empty, of Resource.
type AlterSettings struct {
	Topic    string   `json:",omitempty"`
	Resource Resource `json:",omitempty"`
	// Replace drops every setting that the edits do not name.
	Replace bool `json:",omitempty"`
	Edits   []settings.Edit
}

func (e *Editor) alterSettings(c *AlterSettings) error {
	t, values, scope := e.Topic(c.Topic), e.Settings[c.Resource], settings.GroupScope
	switch {
	case c.Topic != "" && t == nil:
		return fault.New(kerr.UnknownTopicOrPartition, "topic %s does not exist", c.Topic)
	case t != nil:
		values, scope = t.Settings, settings.TopicScope
	case strings.HasPrefix(string(c.Resource), string(AllBrokers)):
		scope = settings.BrokerScope
	}
	if c.Replace {
		values = nil
	}
	values, err := settings.Alter(scope, values, c.Edits)
	if err != nil {
		return err
	}
	if t != nil {
		t = e.own(t)
		t.Settings = values
		e.changeTopic(t, func(*draft) {})
		return nil
	}
	e.Settings = maps.Clone(e.Settings)
	if e.Settings[c.Resource] = values; len(values) == 0 {
		delete(e.Settings, c.Resource)
	}
	if scope == settings.BrokerScope {
		e.changeAll(func(*draft) {})
	}
	return nil
}

// Layers are the settings that topics inherit on one broker.
func (m *Image) Layers(node int32) settings.Layers {
	var layers settings.Layers
	if len(m.Settings) > 0 {
		layers.Broker, layers.Cluster = m.Settings[BrokerResource(node)], m.Settings[AllBrokers]
	}
	if b := m.Brokers[node]; b != nil {
		layers.Static = b.TopicDefaults
	}
	return layers
}

// MinISR is how many replicas must be in sync for the partition to commit. Where
// its brokers are set up differently, the strictest wins. Replicas that are still
// being added do not count, so that growing a partition never stops its writes.
func (m *Image) MinISR(t *Topic, p *Partition) (least int) {
	for _, node := range p.Replicas {
		least = max(least, m.Layers(node).MinISR(t.Settings))
	}
	settled := len(p.Replicas) - len(p.Adding)
	if least == 0 {
		return DefaultMinISR(settled)
	}
	return max(1, min(least, settled))
}

// DefaultMinISR keeps two copies of every record wherever that still lets one
// replica fail.
func DefaultMinISR(replicas int) int {
	if replicas >= DefaultReplicas {
		return 2
	}
	return 1
}

// IsCaching reports whether a broker acknowledges a topic's writes unsynced.
func (m *Image) IsCaching(t *Topic, node int32) bool {
	return !IsInternal(t.Name) && m.Layers(node).WriteCaching(t.Settings)
}

func (m *Image) allowsUncleanElection(t *Topic, p *Partition) bool {
	return !slices.ContainsFunc(p.Replicas, func(node int32) bool { return !m.Layers(node).UncleanElection(t.Settings) })
}
