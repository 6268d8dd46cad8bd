package tests

import (
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
)

func TestRepeatedKillsLoseAndDoubleNothing(t *testing.T) {
	kills := 8
	if broker == testbed.Kafka {
		kills = 1 // Kafka takes many seconds to come back.
	}
	node := newNode(t, nil)
	c := node.start()
	stream := startStream(c, node.Addr)

	for range kills {
		stream.awaitProgress()
		node.kill()
		c = node.start()
	}
	stream.awaitProgress()
	stream.finish(c)
}
