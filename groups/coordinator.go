// Package groups is the group coordinator: the state machine behind one
// partition of __consumer_offsets. It is deterministic, and does no I/O.
//
// A group id has committed offsets and at most one kind of membership:
//
//   - In a classic group (classic*.go) all members rejoin at each rebalance
//     and one of them assigns. Only finished rebalances reach the log.
//   - In a consumer group (consumer*.go, KIP-848) the coordinator assigns, and
//     each member moves towards its target at its own pace. Every move is logged.
//
// A live group can change kind (migration.go), and meanwhile a consumer group
// serves members of the classic protocol too (consumer_guests.go).
package groups

import (
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

// Coordinator serves the groups of one partition. It is not safe for
// concurrent use.
type Coordinator struct {
	config Config
	topics coordinator.Topics
	random *rand.PCG
	timers coordinator.Timers[timer]

	groups map[string]*group
	// transactions lists, by producer id, where its pending offsets are.
	transactions map[int64][]*offsetSlot
	// position counts offset records, to tell which of two came later.
	position uint64

	// now and out belong to the step in progress.
	now time.Time
	out *coordinator.Effects
	// commitScratch is reused from one commit to the next.
	commitScratch []commitEntry
}

var _ coordinator.Participant = (*Coordinator)(nil)

// New returns an empty coordinator, ready for Replay and then Resume.
func New(config Config) *Coordinator {
	return &Coordinator{
		config:       config.withDefaults(),
		groups:       make(map[string]*group),
		transactions: make(map[int64][]*offsetSlot),
	}
}

// Resume ends loading. Every member gets a fresh session, and changes to
// topics that happened in the meantime take effect.
func (c *Coordinator) Resume(now time.Time, topics coordinator.Topics, out *coordinator.Effects) {
	c.now, c.out = now, out
	c.random = rand.NewPCG(c.config.Seed, uint64(now.UnixNano()))
	for _, g := range inOrder(c.groups) {
		switch {
		case g.consumer != nil:
			c.resumeConsumerGroup(g)
		case g.snapshot != nil:
			c.resumeClassicGroup(g)
		case len(g.offsets) == 0:
			delete(c.groups, g.id)
		}
	}
	c.scheduleSweep()
	c.TopicsChanged(now, topics, out)
}

// TopicsChanged drops the offsets of deleted topics, and rebalances the
// consumer groups whose topics differ. Classic groups notice by themselves.
func (c *Coordinator) TopicsChanged(now time.Time, topics coordinator.Topics, out *coordinator.Effects) {
	c.now, c.out, c.topics = now, out, topics
	for _, g := range inOrder(c.groups) {
		c.dropOffsetsOfDeletedTopics(g)
		if g.consumer != nil {
			c.noticeTopics(g)
		}
	}
}

// Handle answers a call. Only JoinGroup and SyncGroup may wait for a later step.
func (c *Coordinator) Handle(now time.Time, call coordinator.Call, out *coordinator.Effects) {
	c.now, c.out = now, out
	hadGroups := len(c.groups) > 0
	if response := c.dispatch(call); response != nil {
		out.Reply(call.Ticket, response)
	}
	if hasGroups := len(c.groups) > 0; hasGroups != hadGroups {
		c.scheduleSweep()
	}
}

// dispatch returns nil if the handler took over the duty to reply.
func (c *Coordinator) dispatch(call coordinator.Call) kmsg.Response {
	if c.hasNoRoomFor(call.Request) {
		return refuse(call.Request, kerr.PolicyViolation)
	}
	switch req := call.Request.(type) {
	case *kmsg.OffsetCommitRequest:
		return c.offsetCommit(req)
	case *kmsg.TxnOffsetCommitRequest:
		return c.txnOffsetCommit(req)
	case *kmsg.OffsetFetchRequest:
		return c.offsetFetch(req)
	case *kmsg.OffsetDeleteRequest:
		return c.offsetDelete(req)
	case *kmsg.JoinGroupRequest:
		return c.joinGroup(call, req)
	case *kmsg.SyncGroupRequest:
		return c.syncGroup(call, req)
	case *kmsg.HeartbeatRequest:
		return refuse(req, c.heartbeat(req))
	case *kmsg.LeaveGroupRequest:
		return c.leaveGroup(req)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return c.consumerGroupHeartbeat(call, req)
	case *kmsg.ConsumerGroupDescribeRequest:
		return c.consumerGroupDescribe(req)
	case *kmsg.DescribeGroupsRequest:
		return c.describeGroups(req)
	case *kmsg.ListGroupsRequest:
		return c.listGroups(req)
	case *kmsg.DeleteGroupsRequest:
		return c.deleteGroups(req)
	default:
		return refuse(req, kerr.InvalidRequest)
	}
}

// timer names a deadline. Group and member are set where its kind has them.
type timer struct {
	kind   timerKind
	group  *group
	member string
}

type timerKind int8

const (
	sweepTimer     timerKind = iota // Offsets and empty groups are due to expire.
	joinTimer                       // A classic group stops waiting for joins.
	syncTimer                       // A classic group stops waiting for syncs.
	sessionTimer                    // A member has been silent for too long.
	rebalanceTimer                  // A consumer group's member has been too slow to move.
)

// Deadline is when Tick next has work, or the zero time if there are no groups.
func (c *Coordinator) Deadline() time.Time { return c.timers.Next() }

// Tick does whatever has fallen due.
func (c *Coordinator) Tick(now time.Time, out *coordinator.Effects) {
	c.now, c.out = now, out
	for due, ok := c.timers.PopDue(now); ok; due, ok = c.timers.PopDue(now) {
		switch due.kind {
		case sweepTimer:
			c.sweep()
		case joinTimer:
			c.completeJoin(due.group)
		case syncTimer:
			c.evictUnsynced(due.group)
		case sessionTimer, rebalanceTimer:
			c.expel(due.group, due.member)
		}
	}
}

// newMemberID is the prefix followed by a random UUID.
func (c *Coordinator) newMemberID(prefix string) string {
	const longestPrefix = 255 // Keeps the id within what a record can hold.
	id := binary.BigEndian.AppendUint64(nil, c.random.Uint64())
	id = binary.BigEndian.AppendUint64(id, c.random.Uint64())
	return fmt.Sprintf("%.*s-%x-%x-%x-%x-%x", longestPrefix, prefix, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// inOrder walks a map by key, so that effects never depend on map order.
// Entries may be deleted on the way.
func inOrder[K string | int32, V any](m map[K]V) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if value, ok := m[key]; ok && !yield(key, value) {
				return
			}
		}
	}
}

// tally counts references. Keys whose count is zero are absent.
type tally[K comparable] map[K]int

func (t tally[K]) add(key K, delta int) {
	if t[key] += delta; t[key] == 0 {
		delete(t, key)
	}
}

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
