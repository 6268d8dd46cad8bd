// Package private defines what Troupe adds to Kafka's protocol for its own
// command line. A request asks for an addition by carrying an empty tagged
// field, which Kafka ignores; the reply carries it as JSON under the same tag.
// So it needs no port of its own, and passes the checks of the request it rides on.
package private

import (
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// tag is far above any that Kafka has assigned.
const tag = 10_001

// Segment is listed on each partition of a DescribeLogDirs reply. Times are in
// Unix milliseconds.
type Segment struct {
	Base, End, Bytes int64
	Volume           uint64
	MaxTimestamp     int64
}

// Gossip is on a DescribeCluster reply.
type Gossip struct {
	// Alive lists the nodes that the one answering believes to be running.
	Alive []int32
}

// Ask marks a request.
func Ask(request *kmsg.Tags) { request.Set(tag, []byte{}) }

// Asked reports whether a request is marked.
func Asked(request *kmsg.Tags) (asked bool) {
	request.Each(func(key uint32, _ []byte) { asked = asked || key == tag })
	return asked
}

// Answer attaches an addition to a reply.
func Answer[T Gossip | []Segment](reply *kmsg.Tags, addition T) {
	data, _ := json.Marshal(addition) // Plain fields cannot fail.
	reply.Set(tag, data)
}

// Read returns the addition on a reply. One from Kafka has none.
func Read[T Gossip | []Segment](reply *kmsg.Tags) (addition T, ok bool) {
	reply.Each(func(key uint32, data []byte) { ok = ok || key == tag && json.Unmarshal(data, &addition) == nil })
	return addition, ok
}
