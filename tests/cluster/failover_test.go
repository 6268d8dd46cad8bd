package cluster_test

import (
	"slices"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
)

func (r *rig) leader(topic string, replicas int) *testbed.Node {
	r.t.Helper()
	return r.Node(r.awaitInSync(topic, replicas).Partitions[0].Leader)
}

func TestNothingIsLostOrDoubledWhen(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*stream){
		"the leader is killed":     func(s *stream) { s.outage(s.leader(s.topic, 3)) },
		"the controller is killed": func(s *stream) { s.outage(s.awaitVoters()[0]) },
		"the leader is paused": func(s *stream) {
			leader := s.leader(s.topic, 3)
			s.must(leader.Pause())
			s.awaitProgress()
			s.must(leader.Resume())
		},
		"the leader is wiped and back at once": func(s *stream) {
			leader := s.leader(s.topic, 3)
			s.must(leader.Wipe(s.context()))
			s.start(leader)
		},
		"all are killed at once": func(s *stream) {
			for _, n := range s.Nodes {
				s.must(n.Pause())
			}
			for _, n := range s.Nodes {
				s.must(n.Kill())
			}
			s.start(s.Nodes...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, 3, nil)
			r.createTopic("events", 3, 3)
			s := r.startStream("events", 3)
			r.awaitVoters()
			fault(s)
			s.verify(3)
		})
	}
}

// outage kills a node, sees that writes go on without it, and brings it back.
func (s *stream) outage(n *testbed.Node) {
	s.t.Helper()
	s.must(n.Kill())
	s.awaitProgress()
	s.start(n)
}

func TestTwoReplicasTakeWritesAfterEitherDies(t *testing.T) {
	r := start(t, 3, nil)
	r.createTopic("events", 1, 2)
	s := r.startStream("events", 1)
	for _, id := range r.awaitInSync("events", 2).Partitions[0].Replicas {
		r.awaitVoters()
		s.outage(r.Node(id))
		r.awaitInSync("events", 2)
	}
	s.verify(2)
}

func TestARollingRestartFailsNoSend(t *testing.T) {
	r := start(t, 3, nil)
	r.createTopic("events", 3, 3)
	s := r.startStream("events", 3)
	for _, n := range r.Nodes {
		r.awaitVoters()
		r.stop(n)
		described, err := describe(r.context(), r.running()[0], "events")
		r.must(err)
		if slices.ContainsFunc(described.Partitions, func(p partition) bool { return p.Leader == n.ID || p.Leader < 0 }) {
			t.Fatalf("node %d stopped without handing over: %+v", n.ID, described.Partitions)
		}
		r.start(n)
		r.awaitInSync("events", 3)
	}
	s.verify(3)
}

func TestPreferredLeadersReturn(t *testing.T) {
	r := start(t, 3, map[string]string{"leader.imbalance.check.interval.seconds": "1"})
	r.createTopic("events", 3, 3)
	s := r.startStream("events", 3)
	r.awaitVoters()
	s.outage(r.Node(2))
	r.awaitPartitions("events", "led by its first replica", func(p partition) bool { return p.Leader == p.Replicas[0] })
	s.verify(3)
}

func TestTheClusterRecoversFromALostMajority(t *testing.T) {
	r := start(t, 3, nil)
	r.createTopic("events", 3, 3)
	s := r.startStream("events", 3)
	survivor := r.awaitVoters()[1]
	r.awaitInSync("events", 3)
	lost := slices.DeleteFunc(slices.Clone(r.Nodes), func(n *testbed.Node) bool { return n == survivor })
	for _, n := range lost {
		r.must(n.Pause())
	}
	for _, n := range lost {
		r.must(n.Wipe(r.context()))
	}
	r.must(survivor.Kill())

	binary, err := bed.TroupeBinary()
	r.must(err)
	_, err = testbed.Output(testbed.Command(r.context(), binary, "storage", "recover-quorum", "--data-dir", survivor.DataDir))
	r.must(err)
	r.start(survivor)
	r.start(lost...)
	r.awaitVoters()
	s.verify(3)
}
