package wire

// A Topic has both a name and an id, as requests use one or the other by version.
type Topic struct {
	Name string
	ID   [16]byte
}

// NoSuchTopic returns a name and an id that no broker knows.
func NoSuchTopic() Topic { return Topic{Name: "no-such-topic", ID: [16]byte{0: 0x40, 15: 0x04}} }

// A Partition is one of a topic's partitions, existing or not.
type Partition struct {
	Topic Topic
	Index int32
}

// Partition returns the topic's partition with the given index.
func (t Topic) Partition(index int32) Partition { return Partition{t, index} }

// A Write is bytes to produce to a partition.
type Write struct {
	Partition
	Records []byte
}

// Write returns the writing of b to p.
func (p Partition) Write(b Batch) Write { return Write{p, b.Bytes()} }

// A Position is an offset, a timestamp or a leader epoch within a partition.
type Position struct {
	Partition
	Value int64
}

// At returns the position of value within p.
func (p Partition) At(value int64) Position { return Position{p, value} }

func (p Partition) topic() Topic { return p.Topic }

// byTopic nests items as requests do: neighbours that share a topic go together.
func byTopic[I interface{ topic() Topic }, P, T any](items []I, partition func(I) P, topic func(Topic, []P) T) []T {
	var (
		topics     []T
		partitions []P
	)
	for i, item := range items {
		partitions = append(partitions, partition(item))
		if i+1 == len(items) || items[i+1].topic() != item.topic() {
			topics, partitions = append(topics, topic(item.topic(), partitions)), nil
		}
	}
	return topics
}
