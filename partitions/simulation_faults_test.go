package partitions_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

type fault struct {
	name   string
	inject func(*world, *node)
}

func allFaults() []fault {
	return []fault{
		{"kill", func(w *world, n *node) { w.crash(n, n.disk.written) }},
		{"cut power", (*world).cutPower},
		{"cut all power", func(w *world, _ *node) {
			for _, n := range w.nodes {
				w.cutPower(n)
			}
		}},
		{"wipe", func(w *world, n *node) {
			w.crash(n, 0)
			n.disk, n.directory, n.unconfessed = disk{}, n.directory+1, true
		}},
		{"pause", func(w *world, n *node) { n.pausedUntil = w.now.Add(w.upTo(4 * time.Second)) }},
		{"isolate", func(w *world, n *node) { n.isolatedUntil = w.now.Add(w.upTo(4 * time.Second)) }},
		{"fence falsely", func(w *world, n *node) { w.setFenced(n, true) }},
		{"panic", onActor(func(a *actor) {
			a.world.halt(a.node)
			a.world.launch(a.node)
		})},
		{"checkpoint", onActor(func(a *actor) { a.node.disk.checkpoint(a.replica.Ledger()) })},
		{"delete records", onActor(func(a *actor) {
			view := a.replica.View()
			before := max(0, view.HighWatermark-a.world.random.Int64N(6))
			a.step(func(out *partitions.Effects) {
				a.replica.DeleteRecords(a.caller(func(partitions.Answer) {}), before, out)
			})
		})},
		{"damage", onActor(func(a *actor) {
			if batches := a.node.disk.batches; len(batches) > 0 {
				offset := pick(a.world, batches...).BaseOffset()
				a.step(func(out *partitions.Effects) { a.replica.Damaged(offset, out) })
			}
		})},
		{"reassign", func(w *world, _ *node) {
			var target []int32 // None cancels a move.
			for _, i := range w.random.Perm(len(w.nodes))[:pick(w, 0, 1, 2, 3, 3, 3)] {
				target = append(target, int32(i))
			}
			w.apply(controller.Command{Reassign: &controller.Reassign{Replicas: target}})
		}},
		{"elect preferred", func(w *world, _ *node) { w.submit(controller.Command{Elect: new(controller.Elect)}) }},
		{"resign", func(w *world, n *node) {
			w.submit(controller.Command{Resign: &controller.Resign{From: partitions.Incarnation{Node: n.id, BrokerEpoch: w.image.Brokers[n.id].Epoch}}})
		}},
		{"change the floor", func(w *world, _ *node) {
			edit := settings.Edit{Name: "min.insync.replicas", Value: fmt.Sprint(pick(w, 1, 2, 3))}
			w.apply(controller.Command{AlterSettings: &controller.AlterSettings{Topic: topicName, Edits: []settings.Edit{edit}}})
		}},
	}
}

// injectFaults uses only some kinds for each seed, since all at once would
// leave the cluster no time to get anywhere.
func (w *world) injectFaults() {
	faults := slices.DeleteFunc(allFaults(), func(fault) bool { return w.chance(0.55) })
	w.every(pick(w, 200*time.Millisecond, time.Second, 3*time.Second), func() {
		if !w.stormy || len(faults) == 0 {
			return
		}
		f, n := pick(w, faults...), pick(w, w.nodes...)
		if leader := w.partition().Leader; leader != partitions.NoLeader && w.chance(0.3) {
			n = w.nodes[leader]
		}
		w.logf("fault: %s, node %d", f.name, n.id)
		f.inject(w, n)
	})
}

func onActor(inject func(*actor)) func(*world, *node) {
	return func(w *world, n *node) {
		if n.actor != nil && w.reachable(n) {
			inject(n.actor)
		}
	}
}

func (w *world) cutPower(n *node) {
	w.crash(n, n.disk.synced+w.random.IntN(n.disk.written-n.disk.synced+1))
}

// asJSON prints what a command's pointers point to.
type asJSON struct{ value any }

func (j asJSON) String() string {
	text, _ := json.Marshal(j.value) // Commands are made to be marshalled.
	return string(text)
}
