package telemetry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// maxLagSeries bounds the groups that one node reports. Those furthest behind are kept.
const maxLagSeries = 1000

// Vitals is the state of one node at one moment.
type Vitals struct {
	Traffic
	Started             time.Time
	Ready, IsController bool

	// These are about the whole cluster, as this node knows it.
	NodesUp, NodesDown, Offline int64
	// These are about the partitions that this node leads.
	Led, UnderReplicated, UnderMinISR int64

	Replicas                      int64
	LogBytes, DiskBytes, DiskFree int64
	Syncs                         int64
	SyncTime                      time.Duration

	// Groups and transactions are those that this node coordinates.
	Groups            []GroupProgress
	OpenTransactions  int64
	OldestTransaction time.Duration

	// Actors is keyed by kind: replica, coordinator and so on.
	Actors map[string]ActorLoad
}

// GroupProgress is how far a consumer group has got, summed over the partitions
// for which it has committed an offset.
type GroupProgress struct {
	Name, State    string
	Committed, Lag int64
	// Partial is set if the end of some partition could not be learnt.
	Partial bool `json:",omitempty"`
}

// ActorLoad sums up the actors of one kind.
type ActorLoad struct{ Running, Mailbox, Restarts int64 }

type instrumentKind bool

const gauge, counter instrumentKind = false, true

// An observation is one instrument, and how to read it from Vitals.
type observation struct {
	kind                    instrumentKind
	name, unit, description string
	read                    func(*Vitals, reporter)
}

type reporter func(value float64, labels ...attribute.KeyValue)

func observations() []observation {
	const actorKey, stateKey, changeKey = attribute.Key("actor"), attribute.Key("state"), attribute.Key("change")
	one := func(read func(*Vitals) int64) func(*Vitals, reporter) {
		return func(v *Vitals, report reporter) { report(float64(read(v))) }
	}
	flag := func(read func(*Vitals) bool) func(*Vitals, reporter) {
		return one(func(v *Vitals) int64 { return map[bool]int64{true: 1}[read(v)] })
	}
	byActor := func(read func(ActorLoad) int64) func(*Vitals, reporter) {
		return func(v *Vitals, report reporter) {
			for kind, load := range v.Actors {
				report(float64(read(load)), actorKey.String(kind))
			}
		}
	}
	return []observation{
		{gauge, "troupe.ready", "", "1 if the node can serve.", flag(func(v *Vitals) bool { return v.Ready })},
		{gauge, "troupe.controller.active", "", "1 on the node that leads the controller.", flag(func(v *Vitals) bool { return v.IsController })},
		{gauge, "troupe.nodes", "{node}", "Registered nodes.", func(v *Vitals, report reporter) {
			report(float64(v.NodesUp), stateKey.String("up"))
			report(float64(v.NodesDown), stateKey.String("down"))
		}},
		{gauge, "troupe.connections", "{connection}", "Open client connections.", one(func(v *Vitals) int64 { return v.Connections })},
		{counter, "troupe.produced.records", "{record}", "Records accepted from producers.", one(func(v *Vitals) int64 { return v.ProducedRecords })},
		{counter, "troupe.produced", "By", "Bytes of batches accepted from producers.", one(func(v *Vitals) int64 { return v.ProducedBytes })},
		{counter, "troupe.fetched", "By", "Bytes of batches sent to consumers.", one(func(v *Vitals) int64 { return v.FetchedBytes })},
		{counter, "troupe.syncs", "{sync}", "Syncs of record data.", one(func(v *Vitals) int64 { return v.Syncs })},
		{counter, "troupe.sync.time", "s", "Time spent in those syncs.", func(v *Vitals, report reporter) { report(v.SyncTime.Seconds()) }},
		{gauge, "troupe.replicas", "{replica}", "Replicas on this node.", one(func(v *Vitals) int64 { return v.Replicas })},
		{gauge, "troupe.partitions.led", "{partition}", "Partitions that this node leads.", one(func(v *Vitals) int64 { return v.Led })},
		{gauge, "troupe.partitions.under_replicated", "{partition}", "Led partitions with a replica out of sync.", one(func(v *Vitals) int64 { return v.UnderReplicated })},
		{gauge, "troupe.partitions.under_min_isr", "{partition}", "Led partitions that refuse acks=all.", one(func(v *Vitals) int64 { return v.UnderMinISR })},
		{gauge, "troupe.partitions.offline", "{partition}", "Partitions of the cluster that have no leader.", one(func(v *Vitals) int64 { return v.Offline })},
		{counter, "troupe.isr.changes", "{change}", "Changes in the size of a led partition's ISR.", func(v *Vitals, report reporter) {
			report(float64(v.ISRShrinks), changeKey.String("shrink"))
			report(float64(v.ISRExpansions), changeKey.String("expand"))
		}},
		{gauge, "troupe.consumer.lag", "{record}", "Records that a group has yet to commit.", reportLags},
		{gauge, "troupe.transactions.open", "{transaction}", "Transactions under way.", one(func(v *Vitals) int64 { return v.OpenTransactions })},
		{gauge, "troupe.transactions.oldest", "s", "Age of the oldest of them.", func(v *Vitals, report reporter) { report(v.OldestTransaction.Seconds()) }},
		{gauge, "troupe.log.size", "By", "Size of this node's replicas.", one(func(v *Vitals) int64 { return v.LogBytes })},
		{gauge, "troupe.disk.size", "By", "Size of the disk under the data directory.", one(func(v *Vitals) int64 { return v.DiskBytes })},
		{gauge, "troupe.disk.free", "By", "Free space on that disk.", one(func(v *Vitals) int64 { return v.DiskFree })},
		{gauge, "troupe.actors", "{actor}", "Running actors.", byActor(func(l ActorLoad) int64 { return l.Running })},
		{gauge, "troupe.actor.mailbox.depth", "{message}", "Messages waiting in mailboxes.", byActor(func(l ActorLoad) int64 { return l.Mailbox })},
		{counter, "troupe.actor.restarts", "{restart}", "Failures after which an actor was restarted.", byActor(func(l ActorLoad) int64 { return l.Restarts })},
	}
}

func reportLags(v *Vitals, report reporter) {
	slices.SortFunc(v.Groups, func(a, b GroupProgress) int { return cmp.Compare(b.Lag, a.Lag) })
	for _, g := range v.Groups[:min(len(v.Groups), maxLagSeries)] {
		report(float64(g.Lag), groupKey.String(g.Name))
	}
}

// Observe has read called at each collection, until the result is unregistered.
func (m *Meters) Observe(read func(context.Context) Vitals) (metric.Registration, error) {
	list := observations()
	instruments, errs := make([]metric.Observable, len(list)), make([]error, len(list))
	for i, o := range list {
		if unit, description := metric.WithUnit(o.unit), metric.WithDescription(o.description); o.kind == counter {
			instruments[i], errs[i] = m.meter.Float64ObservableCounter(o.name, unit, description)
		} else {
			instruments[i], errs[i] = m.meter.Float64ObservableGauge(o.name, unit, description)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return m.meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		vitals := read(ctx)
		for i, o := range list {
			o.read(&vitals, func(value float64, labels ...attribute.KeyValue) {
				observer.ObserveFloat64(instruments[i].(metric.Float64Observable), value, metric.WithAttributes(labels...))
			})
		}
		return nil
	}, instruments...)
}
