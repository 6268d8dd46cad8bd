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

// deleteDelay is how often Kafka looks for deleted topics. At zero it would do little else.
const deleteDelay = 100 * time.Millisecond

// A setup is a kind of cluster.
type setup int

const (
	defaultNode setup = iota
	tunedNode
	defaultTrio
	tunedTrio
	retainingNode
	storingNode // A tuned node of its own, for it is filled.
	scalingNode // A tuned node of its own, for it is wiped.
	failingTrio // A tuned trio of its own, for its nodes are killed.
)

// nodes returns the cluster's size, which is also its topics' replication factor.
func (s setup) nodes() int {
	if s == defaultTrio || s == tunedTrio || s == failingTrio {
		return 3
	}
	return 1
}

func (s setup) size() string {
	if s.nodes() == 1 {
		return "1-node"
	}
	return fmt.Sprintf("%d-nodes", s.nodes())
}

// disposable reports whether each run needs a new cluster.
func (s setup) disposable() bool { return s == defaultNode || s == defaultTrio || s == retainingNode }

func (s setup) config(broker testbed.Broker) testbed.Config {
	config := testbed.Config{Broker: broker, Nodes: s.nodes(), JVMOptions: testbed.ProductionJVMOptions()}
	if s == defaultNode || s == defaultTrio {
		return config
	}
	// On few cores, a JVM's lone optimising compiler gets too small a share of them to warm it in minutes.
	config.JVMOptions = append(config.JVMOptions, "-XX:CICompilerCount=4", "-XX:-UseDynamicNumberOfCompilerThreads")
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
			// The system tunes the socket buffers, in place of a fixed 64 or 100 KiB.
			"socket.send.buffer.bytes":            "-1",
			"socket.receive.buffer.bytes":         "-1",
			"replica.socket.receive.buffer.bytes": "-1",
			"num.replica.fetchers":                "2",
			// Assign as soon as members change, not at most once a second.
			"group.consumer.assignment.interval.ms": "0",
			// Free the disk as soon as a scenario's topic is deleted.
			"log.segment.delete.delay.ms": fmt.Sprint(deleteDelay.Milliseconds()),
			"log.initial.task.delay.ms":   "1000",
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
	if broker == testbed.Kafka {
		return map[string]string{"flush.messages": d.flushInterval()}
	}
	return map[string]string{"write.caching": fmt.Sprint(d == cached)}
}

// flushInterval returns after how many records Kafka syncs a partition.
func (d durability) flushInterval() string {
	if d == synced {
		return "1"
	}
	return fmt.Sprint(int64(math.MaxInt64))
}
