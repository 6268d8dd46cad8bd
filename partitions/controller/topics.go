package controller

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/internal/settings"
)

// The topics in which coordinators keep their state.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
)

// Limits on topics.
const (
	MaxNewPartitions     = 10_000 // In one command.
	MaxClusterPartitions = 200_000
	maxNameLength        = 249
	maxDeletedTopics     = 10_000
)

// IsInternal reports whether only coordinators may write to a topic.
func IsInternal(name string) bool { return name == OffsetsTopic || name == TransactionsTopic }

// CreateTopic adds a topic, with either Placement or Partitions and Factor.
type CreateTopic struct {
	ID         TopicID
	Name       string
	Partitions int32 `json:",omitempty"`
	// Factor is zero for the default, which then grows with the cluster.
	Factor    int16             `json:",omitempty"`
	Placement [][]int32         `json:",omitempty"`
	Settings  map[string]string `json:",omitempty"`
}

// DeleteTopic removes a topic and its records.
type DeleteTopic struct{ ID TopicID }

// AddPartitions grows a topic to Total partitions.
type AddPartitions struct {
	Name      string
	Total     int32
	Placement [][]int32 // Nil lets the controller choose.
}

// CheckTopicName applies Kafka's rules for names.
func CheckTopicName(name string) error {
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
	}
	if name == "" || name == "." || name == ".." || len(name) > maxNameLength || strings.ContainsFunc(name, illegal) {
		return fault.New(kerr.InvalidTopicException,
			"topic name %.260q is not 1 to %d ASCII letters, digits, '.', '_' and '-', other than \".\" and \"..\"", name, maxNameLength)
	}
	return nil
}

func (e *Editor) createTopic(c *CreateTopic) Result {
	if err := e.checkNewTopic(c); err != nil {
		return Result{Err: err}
	}
	count, factor := int(c.Partitions), int(c.Factor)
	if len(c.Placement) > 0 {
		count, factor = len(c.Placement), len(c.Placement[0])
	} else if factor == 0 {
		factor = e.defaultFactor()
	}
	created, err := e.newPartitions(count, factor, c.Placement)
	if err != nil {
		return Result{Err: err}
	}
	return Result{Topic: e.own(&Topic{ID: c.ID, Name: c.Name, Settings: c.Settings, Grows: len(c.Placement) == 0 && c.Factor == 0, Partitions: created})}
}

func (e *Editor) checkNewTopic(c *CreateTopic) (err error) {
	if err := CheckTopicName(c.Name); err != nil {
		return err
	}
	if e.Topic(c.Name) != nil {
		return fault.New(kerr.TopicAlreadyExists, "topic %s already exists", c.Name)
	}
	// Kafka's metrics do not tell '.' from '_', so neither may names.
	if strings.ContainsAny(c.Name, "._") {
		plain := strings.ReplaceAll(c.Name, ".", "_")
		for name := range e.byName {
			if len(name) == len(plain) && strings.ReplaceAll(name, ".", "_") == plain {
				return fault.New(kerr.InvalidTopicException, "topic %s differs from the existing %s only in '.' and '_'", c.Name, name)
			}
		}
	}
	if c.Settings, err = settings.CheckTopic(c.Settings); err != nil {
		return err
	}
	switch {
	case c.Factor < 0:
		return fault.New(kerr.InvalidReplicationFactor, "the replication factor must be at least 1, or -1 for the default")
	case len(c.Placement) == 0 && c.Partitions < 1:
		return fault.New(kerr.InvalidPartitions, "the number of partitions must be at least 1, or -1 for the default")
	}
	return nil
}

func (e *Editor) addPartitions(c *AddPartitions) Result {
	t := e.Topic(c.Name)
	if t == nil {
		return Result{Err: kerr.UnknownTopicOrPartition}
	}
	count := int(c.Total) - len(t.Partitions)
	switch {
	case IsInternal(t.Name):
		return Result{Err: fault.New(kerr.InvalidTopicException, "more partitions would part groups and transactions from their state in %s", t.Name)}
	case count <= 0:
		return Result{Err: fault.New(kerr.InvalidPartitions, "topic %s already has %d partitions", t.Name, len(t.Partitions))}
	case c.Placement != nil && len(c.Placement) != count:
		return Result{Err: fault.New(kerr.InvalidReplicaAssignment, "%d partitions are to be added, but %d are assigned", count, len(c.Placement))}
	}
	added, err := e.newPartitions(count, t.Factor(), c.Placement)
	if err != nil {
		return Result{Err: err}
	}
	t = e.own(t)
	t.Partitions = append(t.Partitions, added...)
	return Result{Topic: t}
}

// Factor is the number of replicas that the topic's first partition has or is
// moving to.
func (t *Topic) Factor() int {
	if p := &t.Partitions[0]; p.Target != nil {
		return len(p.Target)
	}
	return len(t.Partitions[0].Replicas)
}

func (e *Editor) newPartitions(count, factor int, placement [][]int32) (created []Partition, err error) {
	total := count
	for _, t := range e.Topics {
		total += len(t.Partitions)
	}
	if count > MaxNewPartitions || total > MaxClusterPartitions {
		return nil, fault.New(kerr.PolicyViolation, "at most %d partitions can be added at once, and %d in all", MaxNewPartitions, MaxClusterPartitions)
	}
	if len(placement) == 0 {
		if placement, err = e.place(count, factor); err != nil {
			return nil, err
		}
	}
	for _, replicas := range placement {
		if err := e.checkReplicas(replicas); err != nil {
			return nil, err
		}
		isr := slices.DeleteFunc(slices.Clone(replicas), func(node int32) bool { return !e.IsLive(node) })
		if len(replicas) != factor || len(isr) == 0 {
			return nil, fault.New(kerr.InvalidReplicaAssignment, "each partition needs %d replicas, of which at least one is up", factor)
		}
		created = append(created, Partition{Replicas: replicas, ISR: isr, Leader: isr[0]})
	}
	return created, nil
}

func (e *Editor) deleteTopic(c *DeleteTopic) Result {
	t := e.Topics[c.ID]
	if t == nil {
		return Result{Err: kerr.UnknownTopicID}
	}
	if IsInternal(t.Name) {
		return Result{Err: fault.New(kerr.InvalidTopicException, "%s holds the state of groups or transactions, and cannot be deleted", t.Name)}
	}
	e.ownTopics()
	delete(e.Topics, t.ID)
	delete(e.byName, t.Name)
	e.Deleted = append(slices.Clip(e.Deleted[max(0, len(e.Deleted)+1-maxDeletedTopics):]), t.ID)
	return Result{Topic: t}
}
