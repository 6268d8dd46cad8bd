package actors

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe-broker/troupe/internal/telemetry"
)

// ActorStatus is one actor of a node's supervision tree.
type ActorStatus struct {
	// ID is unique within a node's run. Parent is zero for the root.
	ID, Parent        int
	Name, Kind        string
	Mailbox, Restarts int64
	// Waiting is set between a failure and the restart.
	Waiting     bool      `json:",omitempty"`
	LastFailure string    `json:",omitempty"`
	FailedAt    time.Time `json:",omitzero"`
}

// census keeps track of a node's actors. Only starts, stops and failures touch it.
type census struct {
	mu       sync.Mutex
	lastID   int
	byPID    map[string]*censusEntry
	restarts map[string]int64 // By kind, of stopped actors too.
}

// censusEntry lasts through an actor's restarts.
type censusEntry struct {
	ActorStatus
	mailbox actor.Mailbox
}

// newMailbox is the actor's MailboxProducer.
func (e *censusEntry) newMailbox() actor.Mailbox {
	e.mailbox = actor.Unbounded()()
	return e.mailbox
}

func (c *census) started(ctx actor.Context, e *censusEntry, instance supervisedActor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.Waiting = false; e.ID != 0 {
		return
	}
	if c.byPID == nil {
		c.byPID, c.restarts = make(map[string]*censusEntry), make(map[string]int64)
	}
	c.lastID++
	e.ID, e.Kind, c.byPID[ctx.Self().Id] = c.lastID, e.Name, e
	switch instance.(type) { // These two have names of their own.
	case *replicaActor:
		e.Kind = "replica"
	case *rootActor:
		e.Kind = "node"
	}
	if parent := c.byPID[ctx.Parent().GetId()]; parent != nil {
		e.Parent = parent.ID
	}
}

func (c *census) failed(e *censusEntry, cause any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.Restarts, e.Waiting, e.LastFailure, e.FailedAt = e.Restarts+1, true, fmt.Sprint(cause), time.Now()
	c.restarts[e.Kind]++
}

func (c *census) stopped(pid *actor.PID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byPID, pid.Id)
}

// list has parents before their children.
func (c *census) list() []ActorStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := make([]ActorStatus, 0, len(c.byPID))
	for _, e := range c.byPID {
		e.Mailbox = max(0, int64(e.mailbox.UserMessageCount()))
		list = append(list, e.ActorStatus)
	}
	slices.SortFunc(list, func(a, b ActorStatus) int { return cmp.Compare(a.ID, b.ID) })
	return list
}

func (c *census) loads() map[string]telemetry.ActorLoad {
	c.mu.Lock()
	defer c.mu.Unlock()
	loads := make(map[string]telemetry.ActorLoad)
	for kind, restarts := range c.restarts {
		loads[kind] = telemetry.ActorLoad{Restarts: restarts}
	}
	for _, e := range c.byPID {
		load := loads[e.Kind]
		load.Running++
		load.Mailbox += max(0, int64(e.mailbox.UserMessageCount()))
		loads[e.Kind] = load
	}
	return loads
}
