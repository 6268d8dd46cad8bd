package controller

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/fault"
)

// Register announces that a node has started. It runs no replica before it has
// seen this applied, so whatever it lost, it cannot lead or count as in sync.
type Register struct {
	Registration
	// LostCache is set if it may have lost writes that were never synced.
	LostCache bool `json:",omitempty"`
	// Damaged is set if it found synced data unreadable.
	Damaged bool `json:",omitempty"`
}

// SetFenced declares one run of a broker down, or up again.
type SetFenced struct {
	Node   int32
	Epoch  int64
	Fenced bool
}

// Unregister forgets a broker that is down and holds no replica.
type Unregister struct{ Node int32 }

func (e *Editor) register(c *Register) error {
	before, old := *e.Image, e.Brokers[c.ID]
	if old != nil && old.Session == c.Session {
		return nil
	}
	e.putBroker(&Broker{Registration: c.Registration, Epoch: int64(e.Index)})
	wiped := old != nil && old.DirectoryID != c.DirectoryID && !c.Damaged // A restored copy is new too.
	e.changeAll(func(d *draft) {
		if d.topic.Grows && old == nil {
			d.grow()
		}
		if !slices.Contains(d.Replicas, c.ID) {
			return
		}
		d.Ends = slices.DeleteFunc(slices.Clone(d.Ends), func(end LogEnd) bool { return end.Node == c.ID })
		switch {
		case wiped:
			d.distrust(c.ID)
			d.Crashed = without(d.Crashed, c.ID)
		case c.Damaged || c.LostCache && before.IsCaching(d.topic, c.ID):
			d.distrust(c.ID)
		case d.Leader == c.ID:
			d.renew = true
		}
	})
	return nil
}

func (e *Editor) setFenced(c *SetFenced) error {
	old := e.Brokers[c.Node]
	if old == nil || old.Epoch != c.Epoch {
		return kerr.StaleBrokerEpoch
	}
	if old.Fenced == c.Fenced {
		return nil
	}
	b := *old
	b.Fenced = c.Fenced
	e.putBroker(&b)
	e.changeAll(func(d *draft) {
		if c.Fenced {
			d.setISR(without(d.ISR, c.Node))
		}
	})
	return nil
}

func (e *Editor) unregister(c *Unregister) error {
	if e.Brokers[c.Node] == nil {
		return fault.New(kerr.BrokerIDNotRegistered, "broker %d is not registered", c.Node)
	}
	if e.IsLive(c.Node) {
		return fault.New(kerr.InvalidRequest, "broker %d is running: stop it first", c.Node)
	}
	for _, t := range e.SortedTopics() {
		if slices.ContainsFunc(t.Partitions, func(p Partition) bool { return slices.Contains(p.Replicas, c.Node) }) {
			return fault.New(kerr.InvalidRequest, "broker %d still holds replicas of %s: reassign them first", c.Node, t.Name)
		}
	}
	e.Brokers = maps.Clone(e.Brokers)
	delete(e.Brokers, c.Node)
	return nil
}

func (e *Editor) putBroker(b *Broker) {
	e.Brokers = maps.Clone(e.Brokers)
	e.Brokers[b.ID] = b
}

// Refound prepares metadata that may be out of date for a new life, after the
// controller's majority was lost. Epochs and producer ids leap ahead of any that
// the lost part of the log could have given out.
func (m *Image) Refound(index uint64) *Image {
	const epochLeap, producerIDLeap = 1 << 12, 1 << 32
	e := m.Edit()
	e.Index, e.NextProducerID = index, e.NextProducerID+producerIDLeap
	for _, t := range m.Topics {
		for i := range e.own(t).Partitions {
			p := &e.Topics[t.ID].Partitions[i]
			p.LeaderEpoch, p.Version = p.LeaderEpoch+epochLeap, p.Version+epochLeap
		}
	}
	return e.Image
}
