package controller

import (
	"errors"
	"maps"
	"slices"

	"github.com/troupe-broker/troupe/internal/auth"
)

// Command is one change to the metadata. Exactly one field is set. Its JSON form
// is the format of the controller's log, so fields keep their names.
type Command struct {
	Register   *Register   `json:",omitempty"`
	SetFenced  *SetFenced  `json:",omitempty"`
	Unregister *Unregister `json:",omitempty"`

	CreateTopic   *CreateTopic   `json:",omitempty"`
	DeleteTopic   *DeleteTopic   `json:",omitempty"`
	AddPartitions *AddPartitions `json:",omitempty"`
	Reassign      *Reassign      `json:",omitempty"`
	Elect         *Elect         `json:",omitempty"`
	FromReplica   *FromReplica   `json:",omitempty"`
	Resign        *Resign        `json:",omitempty"`

	AlterSettings      *AlterSettings      `json:",omitempty"`
	ReserveProducerIDs *ReserveProducerIDs `json:",omitempty"`

	Appoint    *Appoint    `json:",omitempty"`
	AlterUser  *AlterUser  `json:",omitempty"`
	CreateACLs *CreateACLs `json:",omitempty"`
	DeleteACLs *DeleteACLs `json:",omitempty"`
	AlterQuota *AlterQuota `json:",omitempty"`
}

// Result is the outcome of a Command. One that fails has changed nothing.
type Result struct {
	Err error
	// Topic is the topic as created, grown or deleted.
	Topic *Topic
	// FirstProducerID begins the block that was reserved.
	FirstProducerID int64
	// ACLs are those that were deleted.
	ACLs []auth.ACL
}

// Batch is one entry of the controller's log. A node has one under way at a
// time, and sends it until it sees it applied.
type Batch struct {
	Node int32
	BatchID
	Commands []Command
}

// BatchID numbers the batches of one run of a node's controller.
type BatchID struct {
	Session  uint64
	Sequence uint64
}

// Editor applies commands to a copy of an image, copying only what they touch.
type Editor struct {
	*Image
	ownsTopics, ownsUsers, ownsQuotas bool
	owned                             map[*Topic]struct{}
}

// Edit starts a change that leaves m as it is.
func (m *Image) Edit() *Editor {
	next := *m
	next.Batches = maps.Clone(m.Batches)
	return &Editor{Image: &next, owned: make(map[*Topic]struct{})}
}

// Apply carries out a log entry, unless it repeats one that was applied before.
func (e *Editor) Apply(index uint64, b *Batch) (results []Result, fresh bool) {
	if e.Index = index; e.HasApplied(b.Node, b.BatchID) {
		return nil, false
	}
	e.Batches[b.Node] = b.BatchID
	for _, c := range b.Commands {
		results = append(results, e.Do(c))
	}
	return results, true
}

// HasApplied reports whether a node's batch has taken effect.
func (m *Image) HasApplied(node int32, id BatchID) bool {
	last := m.Batches[node]
	return last.Session == id.Session && last.Sequence >= id.Sequence
}

// Do carries out one command. On an Editor that is then thrown away, it shows
// what the command would do.
func (e *Editor) Do(c Command) Result {
	switch {
	case c.Register != nil:
		return Result{Err: e.register(c.Register)}
	case c.SetFenced != nil:
		return Result{Err: e.setFenced(c.SetFenced)}
	case c.Unregister != nil:
		return Result{Err: e.unregister(c.Unregister)}
	case c.CreateTopic != nil:
		return e.createTopic(c.CreateTopic)
	case c.DeleteTopic != nil:
		return e.deleteTopic(c.DeleteTopic)
	case c.AddPartitions != nil:
		return e.addPartitions(c.AddPartitions)
	case c.Reassign != nil:
		return Result{Err: e.change(c.Reassign.PartitionID, c.Reassign.apply)}
	case c.Elect != nil:
		return Result{Err: e.change(c.Elect.PartitionID, c.Elect.apply)}
	case c.FromReplica != nil:
		return Result{Err: e.change(c.FromReplica.PartitionID, c.FromReplica.apply)}
	case c.Resign != nil:
		return Result{Err: e.change(c.Resign.PartitionID, c.Resign.apply)}
	case c.AlterSettings != nil:
		return Result{Err: e.alterSettings(c.AlterSettings)}
	case c.ReserveProducerIDs != nil:
		e.NextProducerID += c.ReserveProducerIDs.Count
		return Result{FirstProducerID: e.NextProducerID - c.ReserveProducerIDs.Count}
	case c.Appoint != nil:
		e.appoint(c.Appoint)
		return Result{}
	case c.AlterUser != nil:
		return Result{Err: e.alterUser(c.AlterUser)}
	case c.CreateACLs != nil:
		return Result{Err: e.createACLs(c.CreateACLs)}
	case c.DeleteACLs != nil:
		return e.deleteACLs(c.DeleteACLs)
	case c.AlterQuota != nil:
		return Result{Err: e.alterQuota(c.AlterQuota)}
	}
	return Result{Err: errors.New("the command is unknown to this version of Troupe")}
}

// ReserveProducerIDs takes a block of ids that nobody else will ever get.
type ReserveProducerIDs struct{ Count int64 }

// own returns a copy of t that may be changed, and puts it in the image.
func (e *Editor) own(t *Topic) *Topic {
	if _, ok := e.owned[t]; ok {
		return t
	}
	e.ownTopics()
	mine := *t
	mine.Partitions = slices.Clone(t.Partitions)
	e.Topics[mine.ID], e.byName[mine.Name], e.owned[&mine] = &mine, &mine, struct{}{}
	return &mine
}

func (e *Editor) ownTopics() {
	if !e.ownsTopics {
		e.Topics, e.byName, e.ownsTopics = maps.Clone(e.Topics), maps.Clone(e.byName), true
	}
}
