// Package controller is the cluster's metadata and the rules that change it:
// brokers, topics, placement, leaders, in-sync replicas and settings.
//
// It is a deterministic state machine. Raft gives every node the same commands
// in the same order, so every node computes the same Image.
package controller

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/partitions"
)

// Image is the metadata at one point of the controller's log. It never changes,
// so any goroutine may read it; unchanged parts are shared between images.
type Image struct {
	ClusterID string
	// Index is the last log entry applied.
	Index   uint64
	Brokers map[int32]*Broker
	Topics  map[TopicID]*Topic
	// Settings holds the dynamic settings of brokers and groups.
	Settings map[Resource]map[string]string

	Users map[string]auth.User `json:",omitempty"`
	// Administrator is the first user, whom ACLs do not restrict.
	Administrator string                           `json:",omitempty"`
	ACLs          auth.ACLs                        `json:",omitzero"`
	Quotas        map[QuotaEntity]map[string]int64 `json:",omitempty"`

	// Deleted names the most recently deleted topics. A node deletes a log only
	// on this evidence, never because it cannot find the topic.
	Deleted        []TopicID
	NextProducerID int64
	// Placed counts partitions ever placed, so that each starts on the next broker.
	Placed int
	// Batches holds each node's last applied batch, which makes resending safe.
	Batches map[int32]BatchID

	byName map[string]*Topic
}

// Broker is a node's registration.
type Broker struct {
	Registration
	// Epoch is new each time the node starts.
	Epoch int64
	// A Fenced broker is thought to be down: it neither leads nor is in sync.
	Fenced bool `json:",omitempty"`
}

// Registration is what a node says of itself when it starts.
type Registration struct {
	ID          int32
	DirectoryID uint32
	// Session is random, and tells a node its own registration from an older one.
	Session        uint64
	Endpoints      []Endpoint
	ClusterAddress string `json:",omitempty"`
	Rack           string `json:",omitempty"`
	// TopicDefaults are the settings in its configuration that topics inherit.
	TopicDefaults map[string]string `json:",omitempty"`
}

// Endpoint is where clients of one listener reach a broker.
type Endpoint struct {
	Listener string
	Host     string
	Port     int32
}

// TopicID identifies a topic for good, whereas its name may be used again.
type TopicID [16]byte

// String is the form in which Kafka's tools print an id.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText implements encoding.TextMarshaler.
func (id TopicID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *TopicID) UnmarshalText(text []byte) error {
	raw, err := base64.RawURLEncoding.DecodeString(string(text))
	if err != nil || len(raw) != len(id) {
		return errors.New("malformed topic id")
	}
	*id = TopicID(raw)
	return nil
}

// Topic is a named set of partitions.
type Topic struct {
	ID       TopicID
	Name     string
	Settings map[string]string `json:",omitempty"`
	// Grows is set if nobody chose its replication factor, so that it rises to
	// DefaultReplicas as nodes join.
	Grows      bool `json:",omitempty"`
	Partitions []Partition
}

// Partition is the placement and leadership of one log. Its slices are shared
// between images, and so are replaced, never edited.
type Partition struct {
	// Replicas are in order of preference for leading.
	Replicas []int32
	ISR      []int32
	// Eligible replicas left the ISR while it was too small to commit anything,
	// so they still hold every committed record.
	Eligible []int32 `json:",omitempty"`
	// Crashed replicas were in one of those two, and may have lost records since.
	Crashed []int32 `json:",omitempty"`
	// Ends are the logs that replicas have reported while there is no leader.
	Ends []LogEnd `json:",omitempty"`

	// Target is what Replicas becomes once those being added are in sync.
	Target []int32 `json:",omitempty"`
	Adding []int32 `json:",omitempty"`

	Leader      int32
	LeaderEpoch int32
	Version     int32
}

// IsUnderReplicated reports whether a replica is out of sync, not counting those
// that a reassignment is adding.
func (p *Partition) IsUnderReplicated() bool { return len(p.ISR) < len(p.Replicas)-len(p.Adding) }

// LogEnd is how far one replica's log reaches.
type LogEnd struct {
	Node  int32
	Epoch int32
	End   int64
}

// NewImage is the metadata before any command.
func NewImage() *Image {
	return &Image{
		Brokers:  map[int32]*Broker{},
		Topics:   map[TopicID]*Topic{},
		Settings: map[Resource]map[string]string{},
		Batches:  map[int32]BatchID{},
		byName:   map[string]*Topic{},
	}
}

// Encode returns the image as a Raft snapshot holds it.
func (m *Image) Encode() ([]byte, error) { return json.Marshal(m) }

// DecodeImage is the inverse of Encode.
func DecodeImage(data []byte) (*Image, error) {
	m := NewImage()
	if err := json.Unmarshal(data, m); err != nil {
		return nil, err
	}
	for _, t := range m.Topics {
		m.byName[t.Name] = t
	}
	return m, nil
}

// Topic finds a topic by name, or returns nil.
func (m *Image) Topic(name string) *Topic { return m.byName[name] }

// SortedTopics lists the topics by name.
func (m *Image) SortedTopics() []*Topic {
	return slices.SortedFunc(maps.Values(m.Topics), func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
}

// SortedBrokers lists the brokers by id, fenced ones too.
func (m *Image) SortedBrokers() []*Broker {
	return slices.SortedFunc(maps.Values(m.Brokers), func(a, b *Broker) int { return cmp.Compare(a.ID, b.ID) })
}

// IsLive reports whether a node is registered and not fenced.
func (m *Image) IsLive(node int32) bool {
	b := m.Brokers[node]
	return b != nil && !b.Fenced
}

// Partition finds a partition, or returns nil. The topic may be nil.
func (t *Topic) Partition(index int32) *Partition {
	if t == nil || index < 0 || int(index) >= len(t.Partitions) {
		return nil
	}
	return &t.Partitions[index]
}

// Assignment is what a partition's replicas need to know.
func (m *Image) Assignment(t *Topic, p *Partition) partitions.Assignment {
	a := partitions.Assignment{Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Version: p.Version, MinISR: m.MinISR(t, p)}
	for _, node := range p.Replicas {
		member := partitions.Member{
			Live: m.IsLive(node), InSync: slices.Contains(p.ISR, node), Eligible: slices.Contains(p.Eligible, node), Adding: slices.Contains(p.Adding, node),
		}
		if member.Node = node; m.Brokers[node] != nil {
			member.BrokerEpoch = m.Brokers[node].Epoch
		}
		a.Members = append(a.Members, member)
	}
	return a
}

// NearestReplica is the in-sync replica in a rack, the leader if that is one, or -1.
func (m *Image) NearestReplica(id PartitionID, rack string) int32 {
	p, nearest := m.Topics[id.Topic].Partition(id.Partition), partitions.NoLeader
	for i := 0; p != nil && i < len(p.ISR); i++ {
		if node := p.ISR[i]; m.Brokers[node].Rack == rack && (nearest == partitions.NoLeader || node == p.Leader) {
			nearest = node
		}
	}
	return nearest
}
