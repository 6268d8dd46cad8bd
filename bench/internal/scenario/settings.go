package scenario

import (
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/troupe-broker/troupe/internal/testbed"
)

// This file holds every setting that either broker is given.

// groupHeartbeat is short so that a rebalance is mostly work, not waiting.
const groupHeartbeat = 100 * time.Millisecond

// A setup is a kind of cluster.
type setup int

const (
	defaultNode setup = iota
	tunedNode
	defaultTrio
	tunedTrio
	retainingNode
)

// nodes returns the cluster's size, which is also its topics' replication factor.
func (s setup) nodes() int {
	if s == defaultTrio || s == tunedTrio {
		return 3
	}
	return 1
}

func (s setup) config(broker testbed.Broker) testbed.Config {
	config := testbed.Config{Broker: broker, Nodes: s.nodes(), JVMOptions: testbed.ProductionJVMOptions()}
	if s == defaultNode || s == defaultTrio {
		return config
	}
	if s == retainingNode { // At full speed, the default of five minutes would be 100 GB.
		config.Settings = map[string]string{"log.retention.check.interval.ms": "500"}
		return config
	}
	heartbeat := fmt.Sprint(groupHeartbeat.Milliseconds())
	config.Settings = map[string]string{
		"group.initial.rebalance.delay.ms":         "0",
		"group.consumer.heartbeat.interval.ms":     heartbeat,
		"group.consumer.min.heartbeat.interval.ms": heartbeat,
	}
	if broker == testbed.Kafka {
		maps.Copy(config.Settings, map[string]string{
			// Troupe always syncs offsets and transaction state. Other topics override this.
			"log.flush.interval.messages": "1",
			// The system tunes the socket buffers, in place of a fixed 64 or 100 KiB.
			"socket.send.buffer.bytes":            "-1",
			"socket.receive.buffer.bytes":         "-1",
			"replica.socket.receive.buffer.bytes": "-1",
			"num.replica.fetchers":                "2",
			// Assign as soon as members change, not at most once a second.
			"group.consumer.assignment.interval.ms": "0",
			// Free the disk as soon as a scenario's topic is deleted.
			"log.segment.delete.delay.ms": "0",
		})
	}
	return config
}

// A durability says when a write is acknowledged.
type durability string

const (
	synced durability = "synced" // Once it is on disk: Troupe's default.
	cached durability = "cached" // Once it is in the page cache: Kafka's default.
)

// durabilities has the faster mode first, as it warms a JVM sooner.
func durabilities() []durability { return []durability{cached, synced} }

func (d durability) topicSettings(broker testbed.Broker) map[string]string {
	switch {
	case broker == testbed.Kafka && d == synced:
		return map[string]string{"flush.messages": "1"}
	case broker == testbed.Kafka:
		return map[string]string{"flush.messages": fmt.Sprint(int64(math.MaxInt64))}
	case d == cached:
		return map[string]string{"write.caching": "true"}
	default:
		return map[string]string{}
	}
}
