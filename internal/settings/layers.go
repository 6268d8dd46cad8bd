package settings

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Layers are the sources of a broker's settings, strongest first.
type Layers struct {
	// Broker and Cluster were set through the API, for one node or for all.
	Broker, Cluster Values
	// Static is the node's configuration.
	Static Values
}

// Origin is one place where a setting has a value.
type Origin struct {
	Name, Value string
	Source      kmsg.ConfigSource
}

func (l Layers) origins(name string) (found []Origin) {
	for _, layer := range []struct {
		values Values
		source kmsg.ConfigSource
	}{
		{l.Broker, kmsg.ConfigSourceDynamicBrokerConfig},
		{l.Cluster, kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{l.Static, kmsg.ConfigSourceStaticBrokerConfig},
	} {
		if value, ok := layer.values[name]; ok {
			found = append(found, Origin{name, value, layer.source})
		}
	}
	return found
}

// lookup returns the value in force for a row, and "" or its default if none is given.
func (l Layers) lookup(row *setting, own Values) string {
	if value, ok := own[row.name]; ok {
		return value
	}
	for _, synonym := range row.inherits {
		for _, layer := range [...]Values{l.Broker, l.Cluster, l.Static} {
			if value, ok := layer[synonym.name]; ok {
				return synonym.convert(value)
			}
		}
	}
	return row.fallback
}

func fill(table []setting, own Values, inherited Layers) error {
	for i := range table {
		if err := table[i].parse(table[i].name, inherited.lookup(&table[i], own)); err != nil {
			return err
		}
	}
	return nil
}

// Topic resolves a topic's settings. Every value was checked when it was set.
func (l Layers) Topic(own Values) *Topic {
	t := new(Topic)
	_ = fill(t.table(), own, l)
	return t
}

// Group resolves a group's settings. Every value was checked when it was set.
func (l Layers) Group(own Values) Group {
	var g Group
	_ = fill(g.table(), own, l)
	return g
}

func (l Layers) given(topic Values, name, brokerName string) string {
	return strings.TrimSpace(l.lookup(&setting{name: name, inherits: []synonym{{brokerName, 1}}}, topic))
}

func (l Layers) givenNumber(topic Values, name, brokerName string, fallback int64) int64 {
	if text := l.given(topic, name, brokerName); text != "" {
		fallback, _ = strconv.ParseInt(text, 10, 64) // Checked when it was set.
	}
	return fallback
}

// MinISR is a topic's min.insync.replicas, or 0 if nobody has set it.
func (l Layers) MinISR(topic Values) int { return int(l.givenNumber(topic, minISRName, minISRName, 0)) }

// UncleanElection is a topic's unclean.leader.election.enable.
func (l Layers) UncleanElection(topic Values) bool {
	return strings.EqualFold(l.given(topic, uncleanName, uncleanName), "true")
}

// WriteCaching reports whether a topic's writes are acknowledged unsynced.
func (l Layers) WriteCaching(topic Values) bool {
	return strings.EqualFold(l.given(topic, cachingName, brokerCachingName), "true") &&
		l.givenNumber(topic, flushRecordsName, brokerFlushRecordsName, forever) == forever &&
		l.givenNumber(topic, flushMillisName, brokerFlushMillisName, forever) == forever
}

// Throttles are the broker's limits, in bytes per second, on what it sends to
// replicas that are being added, and on what it is sent as one.
func (l Layers) Throttles() (sending, receiving int64) {
	return l.givenNumber(nil, "", "leader.replication.throttled.rate", DefaultThrottle),
		l.givenNumber(nil, "", "follower.replication.throttled.rate", forever)
}
