package controller

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/partitions"
)

// PartitionID names a partition.
type PartitionID struct {
	Topic     TopicID
	Partition int32
}

// draft is a partition being changed. Commands say what happened to it; settle
// then draws the consequences, so that there is one place where leaders are chosen.
type draft struct {
	Partition
	image *Image
	topic *Topic
	index int32

	renew   bool // The leader needs a new epoch even if it stays.
	touched bool // The version must rise even if nothing else changes.
	unclean bool // An operator allows an unclean election.
}

// change edits one partition.
func (e *Editor) change(id PartitionID, edit func(*draft) error) error {
	t := e.Topics[id.Topic]
	p := t.Partition(id.Partition)
	if p == nil {
		return kerr.UnknownTopicOrPartition
	}
	d := draft{Partition: *p, image: e.Image, topic: t, index: id.Partition}
	if err := edit(&d); err != nil {
		return err
	}
	d.settle()
	if d.renew || d.Leader != p.Leader {
		d.LeaderEpoch, d.Ends = d.LeaderEpoch+1, nil
	}
	if d.touched || !d.equal(p) {
		d.Version++
		e.own(t).Partitions[id.Partition] = d.Partition
	}
	return nil
}

// changeAll edits every partition. Each is independent of the others, so the
// order of the map does not matter.
func (e *Editor) changeAll(edit func(*draft)) {
	for _, t := range e.Topics {
		e.changeTopic(t, edit)
	}
}

func (e *Editor) changeTopic(t *Topic, edit func(*draft)) {
	for i := range t.Partitions {
		_ = e.change(PartitionID{t.ID, int32(i)}, func(d *draft) error { // It exists, and edit cannot fail.
			edit(d)
			return nil
		})
	}
}

func (p *Partition) equal(q *Partition) bool {
	return p.Leader == q.Leader && p.LeaderEpoch == q.LeaderEpoch &&
		slices.Equal(p.Replicas, q.Replicas) && slices.Equal(p.ISR, q.ISR) &&
		slices.Equal(p.Eligible, q.Eligible) && slices.Equal(p.Crashed, q.Crashed) &&
		slices.Equal(p.Target, q.Target) && slices.Equal(p.Adding, q.Adding) && slices.Equal(p.Ends, q.Ends)
}

// setISR replaces the in-sync replicas. If too few remain to commit anything
// more, those that leave stay eligible to lead.
func (d *draft) setISR(isr []int32) {
	if len(isr) < d.minISR() {
		d.Eligible = union(d.Eligible, d.ISR)
	}
	d.ISR, d.Eligible, d.Crashed = isr, without(d.Eligible, isr...), without(d.Crashed, isr...)
}

// distrust stops counting on a replica that may have lost committed records.
func (d *draft) distrust(node int32) {
	if slices.Contains(d.ISR, node) || slices.Contains(d.Eligible, node) {
		d.Crashed = union(d.Crashed, []int32{node})
	}
	d.ISR, d.Eligible = without(d.ISR, node), without(d.Eligible, node)
	d.renew = d.renew || d.Leader == node
}

func (d *draft) minISR() int { return d.image.MinISR(d.topic, &d.Partition) }

func (d *draft) settle() {
	d.finishReassignment()
	if !slices.Contains(d.ISR, d.Leader) {
		d.Leader = d.elect()
	}
	if len(d.ISR) >= d.minISR() {
		d.Eligible = nil
	}
}

// elect picks a leader that holds every committed record, if one is up.
func (d *draft) elect() int32 {
	for _, candidates := range [][]int32{d.ISR, d.Eligible} {
		for _, node := range d.Replicas {
			if slices.Contains(candidates, node) && d.image.IsLive(node) {
				d.setISR(union(d.ISR, []int32{node}))
				return node
			}
		}
	}
	node := d.electLongest()
	if node != partitions.NoLeader {
		d.ISR, d.Eligible, d.Crashed = []int32{node}, nil, nil
	}
	return node
}

// electLongest is the last resort. If all that held every committed record have
// crashed, it waits for them all and takes the one that lost least. An unclean
// election settles for the best of whichever replicas are up.
func (d *draft) electLongest() int32 {
	var candidates []int32
	switch {
	case len(d.Replicas) == 1:
		if d.image.IsLive(d.Replicas[0]) {
			return d.Replicas[0]
		}
	case d.unclean || d.image.allowsUncleanElection(d.topic, &d.Partition):
		candidates = slices.DeleteFunc(slices.Clone(d.Replicas), func(node int32) bool { return !d.image.IsLive(node) })
	case len(d.Eligible) == 0:
		candidates = d.Crashed
	}
	best := LogEnd{Node: partitions.NoLeader, Epoch: partitions.NoEpoch - 1}
	for _, node := range candidates {
		at := slices.IndexFunc(d.Ends, func(end LogEnd) bool { return end.Node == node })
		if at < 0 {
			return partitions.NoLeader
		}
		if end := d.Ends[at]; cmp.Or(cmp.Compare(end.Epoch, best.Epoch), cmp.Compare(end.End, best.End)) > 0 {
			best = end
		}
	}
	if !d.image.IsLive(best.Node) {
		return partitions.NoLeader
	}
	return best.Node
}

// without and union leave their arguments alone, which other images share.

func without(nodes []int32, drop ...int32) []int32 {
	dropped := func(node int32) bool { return slices.Contains(drop, node) }
	if !slices.ContainsFunc(nodes, dropped) {
		return nodes
	}
	return slices.DeleteFunc(slices.Clone(nodes), dropped)
}

func union(a, b []int32) []int32 { return append(slices.Clip(a), without(b, a...)...) }
