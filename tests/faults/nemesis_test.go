//go:build linux

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"time"
)

// fault is one kind of trouble. It lasts until the cluster is healed.
type fault struct {
	name string
	// inject says what it did, or nothing if the victim was in no state for it.
	inject    func(n *nemesis, victim *node) string
	needsDisk bool
	// first is set if it must begin a round, with every replica in sync. Only one
	// node at a time may lose synced data, or no broker could keep its promises.
	first bool
}

func allFaults() []fault {
	return []fault{
		{name: "kill", inject: (*nemesis).kill},
		{name: "kill-all", inject: (*nemesis).killAll},
		{name: "pause", inject: (*nemesis).pause},
		{name: "isolate", inject: (*nemesis).isolate},
		{name: "one-way", inject: (*nemesis).oneWay},
		{name: "partial", inject: (*nemesis).partial},
		{name: "delay", inject: (*nemesis).delay},
		{name: "lost-replies", inject: (*nemesis).loseReplies},
		{name: "descriptors", inject: (*nemesis).exhaustDescriptors},
		{name: "panic", inject: (*nemesis).panicActors},
		{name: "rolling-restart", inject: (*nemesis).rollingRestart, first: true},
		{name: "reassign", inject: (*nemesis).reassign},
		{name: "power-cut", inject: (*nemesis).cutPower, needsDisk: true},
		{name: "power-cut-all", inject: (*nemesis).cutAllPower, needsDisk: true},
		{name: "full-disk", inject: (*nemesis).fillDisk, needsDisk: true},
		{name: "wipe", inject: (*nemesis).wipe, first: true},
		{name: "flip", inject: func(n *nemesis, victim *node) string { return n.damage(victim, flipBit) }, first: true},
		{name: "shorten", inject: func(n *nemesis, victim *node) string { return n.damage(victim, os.Truncate) }, first: true},
	}
}

// nemesis injects faults.
type nemesis struct {
	*cluster
	random *rand.Rand
}

func (n *nemesis) anyNode() *node { return n.nodes[n.random.IntN(len(n.nodes))] }

func (n *nemesis) coin() bool { return n.random.IntN(2) == 0 }

func (n *nemesis) between(least, most time.Duration) time.Duration {
	return least + time.Duration(n.random.Int64N(int64(most-least)))
}

// perhapsRestart brings nodes back at once half of the time: before the others
// have missed them, and in time for the round's further faults.
func (n *nemesis) perhapsRestart(nodes ...*node) string {
	if n.coin() {
		return "until the round ends"
	}
	for _, node := range nodes {
		node.start()
	}
	return "restarted at once"
}

func (n *nemesis) kill(victim *node) string {
	if !victim.up {
		return ""
	}
	victim.kill()
	return n.perhapsRestart(victim)
}

func (n *nemesis) killAll(*node) string {
	n.killTogether(n.nodes)
	return n.perhapsRestart(n.nodes...)
}

// killTogether gives no node the time to react to the death of another.
func (n *nemesis) killTogether(nodes []*node) {
	for _, node := range nodes {
		n.pause(node)
	}
	for _, node := range nodes {
		node.kill()
	}
}

func (n *nemesis) pause(victim *node) string {
	if !victim.responsive() {
		return ""
	}
	must(n.t, victim.Pause())
	victim.paused = true
	return "stopped"
}

// linksOf lists the links from a node to its peers, and those back.
func (n *nemesis) linksOf(victim *node) (out, in []link) {
	for _, peer := range n.nodes {
		if peer != victim {
			out, in = append(out, link{victim.ID, peer.ID}), append(in, link{peer.ID, victim.ID})
		}
	}
	return out, in
}

func (n *nemesis) block(links ...link) string {
	n.network.set(linkState{blocked: true}, links...)
	return fmt.Sprint("blocked ", links)
}

// isolate leaves the victim its clients, so that it may go on leading in vain.
func (n *nemesis) isolate(victim *node) string {
	out, in := n.linksOf(victim)
	return n.block(append(out, in...)...)
}

func (n *nemesis) oneWay(victim *node) string {
	out, in := n.linksOf(victim)
	if n.coin() {
		return n.block(out...)
	}
	return n.block(in...)
}

// partial parts two nodes that both still reach all the others.
func (n *nemesis) partial(victim *node) string {
	out, in := n.linksOf(victim)
	peer := n.random.IntN(len(out))
	return n.block(out[peer], in[peer])
}

func (n *nemesis) delay(victim *node) string {
	out, in := n.linksOf(victim)
	delay := n.between(20*time.Millisecond, 800*time.Millisecond)
	n.network.set(linkState{delay: delay}, append(append(out, in...), link{clients, victim.ID})...)
	return fmt.Sprint("by ", delay.Round(time.Millisecond))
}

// loseReplies makes clients repeat requests that have taken effect.
func (n *nemesis) loseReplies(victim *node) string {
	replies := link{victim.ID, clients}
	n.block(replies)
	time.Sleep(4 * pace)
	n.network.sever(func(l link) bool { return l == link{clients, victim.ID} })
	n.network.set(linkState{}, replies)
	return "connections closed"
}

// exhaustDescriptors spares a node that is starting, which would rightly refuse to.
func (n *nemesis) exhaustDescriptors(victim *node) string {
	if !victim.responsive() || !victim.hasStarted() {
		return ""
	}
	victim.limitDescriptors(0)
	return "none left"
}

func (n *nemesis) panicActors(victim *node) string {
	times := 1 + n.random.IntN(4)
	if !victim.responsive() {
		return ""
	}
	for pid, left := victim.PID(), times; left > 0; left-- {
		must(n.t, syscall.Kill(pid, syscall.SIGUSR1))
		time.Sleep(pace)
	}
	return fmt.Sprint(times, " times")
}

func (n *nemesis) rollingRestart(*node) string {
	for _, node := range n.nodes {
		node.stop()
		node.start()
		node.awaitServing()
	}
	return "every node"
}

func (n *nemesis) reassign(*node) string {
	all := partitionsOf(allTopics()...)
	p := all[n.random.IntN(len(all))]
	var replicas []int32
	for _, i := range n.random.Perm(len(n.nodes))[:replicationFactor] {
		replicas = append(replicas, n.nodes[i].ID)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if n.assign(ctx, p, replicas) != nil {
		return ""
	}
	return fmt.Sprint(p, " to ", replicas)
}

func (n *nemesis) cutPower(victim *node) string { return n.cutPowerOf(victim) }

func (n *nemesis) cutAllPower(*node) string { return n.cutPowerOf(n.nodes...) }

func (n *nemesis) cutPowerOf(nodes ...*node) string {
	n.killTogether(nodes)
	for _, node := range nodes {
		node.disk.cutPower()
	}
	for _, node := range nodes {
		node.disk.remount()
	}
	return n.perhapsRestart(nodes...)
}

// fillDisk spares a node that has yet to lay its reserve aside.
func (n *nemesis) fillDisk(victim *node) string {
	if !victim.hasStarted() {
		return ""
	}
	victim.disk.fill()
	return "no block left"
}

func (n *nemesis) wipe(victim *node) string {
	victim.kill()
	must(n.t, victim.Wipe(context.Background()))
	return n.perhapsRestart(victim)
}

func (n *nemesis) damage(victim *node, harm harm) string {
	if n.coin() {
		victim.kill()
	} else {
		victim.stop()
	}
	path, at := victim.damageAny(n.random, harm)
	if path == "" {
		return ""
	}
	return fmt.Sprintf("%s at byte %d, %s", path, at, victim.restartDamaged())
}
