package partitions_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

const topicName = "simulated"

// cluster is the nodes and their controller. Raft is taken on trust: commands
// apply in one order, and each node learns of them late but never out of order.
type cluster struct {
	nodes   []*node
	image   *controller.Image
	caching bool
}

// node is one broker, with at most one replica.
type node struct {
	id        int32
	disk      disk
	directory uint32
	session   uint64
	up        bool
	// unconfessed is set from a loss of data until the controller knows of it.
	unconfessed, lostCache bool

	pausedUntil, isolatedUntil time.Time

	image      *controller.Image
	actor      *actor
	spentEpoch int32
}

func (w *world) found() {
	w.image, w.caching = controller.NewImage(), w.chance(0.3)
	for id := range pick[int32](w, 3, 3, 4, 5) {
		n := &node{id: id, up: true, session: 1, image: w.image, spentEpoch: partitions.NoEpoch}
		w.nodes = append(w.nodes, n)
		w.apply(n.registration())
	}
	factor := pick(w, 1, 2, 2, 3, 3, 3, 3, len(w.nodes))
	settings := map[string]string{"write.caching": fmt.Sprint(w.caching)}
	if w.chance(0.3) {
		settings["min.insync.replicas"] = fmt.Sprint(1 + w.random.IntN(factor))
	}
	w.logf("%d nodes, %d replicas, %v", len(w.nodes), factor, settings)
	w.apply(controller.Command{CreateTopic: &controller.CreateTopic{Name: topicName, Partitions: 1, Factor: int16(factor), Settings: settings}})
	w.every(time.Second, w.watchBrokers)
}

func (w *world) partition() *controller.Partition { return w.image.Topic(topicName).Partition(0) }

func (w *world) apply(command controller.Command) {
	before, editor := w.image, w.image.Edit()
	editor.Index++
	err := editor.Do(command).Err
	image := editor.Image
	w.image = image
	if c := command.Register; c != nil && w.nodes[c.ID].session == c.Session && w.nodes[c.ID].up {
		w.nodes[c.ID].unconfessed = false
	}
	if before.Topic(topicName) != nil {
		w.logf("controller: %s: %v → %+v", asJSON{command}, err, *w.partition())
		w.checkElection(before.Topic(topicName).Partition(0), command)
	}
	for _, n := range w.nodes {
		w.after(w.latency(), func() { w.on(n, func() { w.learn(n, image) }) })
	}
}

// submit sends a command that is delayed, but not lost.
func (w *world) submit(command controller.Command) { w.after(w.latency(), func() { w.apply(command) }) }

// on runs something on a node: later if it is paused, and never if it is down.
func (w *world) on(n *node, do func()) {
	if wait := n.pausedUntil.Sub(w.now); wait > 0 {
		w.after(wait, func() { w.on(n, do) })
	} else if n.up {
		do()
	}
}

func (w *world) learn(n *node, image *controller.Image) {
	if image.Index <= n.image.Index {
		return
	}
	n.image = image
	topic := image.Topic(topicName)
	if topic == nil || image.Brokers[n.id].Session != n.session {
		return
	}
	n.lostCache = false
	switch {
	case !slices.Contains(topic.Partition(0).Replicas, n.id):
		w.halt(n)
		w.history.noteLoss(n.disk.batches)
		n.disk, n.spentEpoch = disk{}, partitions.NoEpoch
	case n.actor == nil:
		w.launch(n)
	default:
		n.actor.assign()
	}
}

func (n *node) registration() controller.Command {
	return controller.Command{Register: &controller.Register{
		Registration: controller.Registration{ID: n.id, DirectoryID: n.directory, Session: n.session}, LostCache: n.lostCache,
	}}
}

func (w *world) reachable(n *node) bool {
	return n.up && !w.now.Before(n.pausedUntil) && !w.now.Before(n.isolatedUntil)
}

// watchBrokers fences the silent and lifts the fences of the others. If every
// copy that could be trusted is gone, it does what an operator would have to.
func (w *world) watchBrokers() {
	for _, n := range w.nodes {
		if b := w.image.Brokers[n.id]; b.Fenced == w.reachable(n) && (!b.Fenced || b.Session == n.session) {
			w.setFenced(n, !b.Fenced)
		}
	}
	if p := w.partition(); len(p.ISR)+len(p.Eligible)+len(p.Crashed) == 0 && len(p.Ends) == len(p.Replicas) &&
		!slices.ContainsFunc(p.Replicas, func(id int32) bool { return !w.image.IsLive(id) }) {
		w.apply(controller.Command{Elect: &controller.Elect{Unclean: true}})
	}
}

func (w *world) setFenced(n *node, fenced bool) {
	w.submit(controller.Command{SetFenced: &controller.SetFenced{Node: n.id, Epoch: w.image.Brokers[n.id].Epoch, Fenced: fenced}})
}

// crash kills a node, of whose log the first so many batches survive.
func (w *world) crash(n *node, surviving int) {
	if n.actor != nil {
		n.actor.dead, n.actor = true, nil
	}
	w.history.noteLoss(n.disk.batches[surviving:n.disk.durable(w.caching, surviving)])
	n.unconfessed = n.unconfessed || w.caching
	n.disk.recover(surviving)
	n.up, n.lostCache, n.spentEpoch = false, true, partitions.NoEpoch
	n.session++
	session := n.session
	w.after(w.upTo(pick(w, 20*time.Millisecond, 3*time.Second)), func() {
		if n.session == session {
			w.boot(n)
		}
	})
}

func (w *world) boot(n *node) {
	n.up = true
	session := n.session
	w.after(w.latency(), func() {
		if n.session == session {
			w.apply(n.registration())
		}
	})
}

// calm ends the faults. Nodes that are down or away come back by themselves.
func (w *world) calm() {
	w.logf("calm")
	w.stormy = false
}
