package monitor

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/partitions"
)

// Health is what a node's metadata says of the cluster right now.
type Health struct {
	HasController                                     bool
	Nodes                                             int
	Down                                              []int32
	Partitions, UnderReplicated, UnderMinISR, Offline int
}

// CheckHealth asks no other node, so it works however many are gone.
func CheckHealth(node *actors.Node) Health {
	image := node.Image()
	h := Health{HasController: node.ControllerID() >= 0, Nodes: len(image.Brokers)}
	for _, b := range image.SortedBrokers() {
		if b.Fenced {
			h.Down = append(h.Down, b.ID)
		}
	}
	for _, t := range image.Topics {
		h.Partitions += len(t.Partitions)
		for i := range t.Partitions {
			if p := &t.Partitions[i]; p.Leader == partitions.NoLeader {
				h.Offline++
			} else if p.IsUnderReplicated() {
				if h.UnderReplicated++; len(p.ISR) < image.MinISR(t, p) {
					h.UnderMinISR++
				}
			}
		}
	}
	return h
}

// Failing reports whether some clients cannot be served.
func (h Health) Failing() bool { return !h.HasController || h.Offline > 0 || h.UnderMinISR > 0 }

// Degraded reports whether the cluster can survive fewer failures than it should.
func (h Health) Degraded() bool { return len(h.Down) > 0 || h.UnderReplicated > 0 }

// String is one sentence.
func (h Health) String() string {
	var clauses, down []string
	for _, id := range h.Down {
		down = append(down, strconv.Itoa(int(id)))
	}
	if len(down) > 0 {
		clauses = append(clauses, fmt.Sprintf(english.PluralWord(len(down), "Node %s is down", "Nodes %s are down"), english.WordSeries(down, "and")))
	}
	switch {
	case !h.HasController:
		return "This node cannot reach a majority of the controller, so what it shows may be out of date."
	case h.Offline > 0:
		clauses = append(clauses, counted(h.Offline, "partition has", "partitions have")+" no leader")
	case h.UnderMinISR > 0:
		clauses = append(clauses, counted(h.UnderMinISR, "partition has", "partitions have")+" too few replicas in sync to take writes")
	case h.UnderReplicated > 0:
		clauses = append(clauses, counted(h.UnderReplicated, "partition is", "partitions are")+" under-replicated")
	case len(down) == 0 && h.Nodes == 1:
		return "The node is up and every partition is available."
	case len(down) == 0:
		return fmt.Sprintf("All %d nodes are up and every replica is in sync.", h.Nodes)
	}
	return english.WordSeries(clauses, "and") + "."
}
