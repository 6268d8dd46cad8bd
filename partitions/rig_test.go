package partitions_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/partitions"
)

const maxLag = 30 * time.Second

// rig is three replicas that a test drives by hand. A message moves, and a write
// becomes durable, only when the test says so.
type rig struct {
	t          *testing.T
	now        time.Time
	assignment partitions.Assignment
	n1, n2, n3 *hand
}

// hand holds one replica, and the effects that have yet to be carried out.
type hand struct {
	*partitions.Replica
	rig  *rig
	id   int32
	disk disk
	out  partitions.Effects
	cuts []int64
}

// newRig begins at epoch 1, led by node 1, with all in sync and a floor of two.
func newRig(t *testing.T) *rig {
	r := &rig{t: t, now: time.Unix(1000, 0), assignment: partitions.Assignment{MinISR: 2}}
	for i, h := range []**hand{&r.n1, &r.n2, &r.n3} {
		*h = &hand{rig: r, id: int32(i + 1)}
		(*h).restart(partitions.NoEpoch)
		r.assignment.Members = append(r.assignment.Members, partitions.Member{Incarnation: partitions.Incarnation{Node: (*h).id}, Live: true, InSync: true})
	}
	r.elect(r.n1)
	r.settle()
	return r
}

func (r *rig) all() []*hand { return []*hand{r.n1, r.n2, r.n3} }

// assign changes the assignment, and tells the given replicas or else all.
func (r *rig) assign(change func(*partitions.Assignment), told ...*hand) {
	r.assignment.Members = slices.Clone(r.assignment.Members)
	r.assignment.Version++
	if change(&r.assignment); told == nil {
		told = r.all()
	}
	for _, h := range told {
		h.Assign(r.now, r.assignment, &h.out)
	}
}

func (r *rig) elect(leader *hand, told ...*hand) {
	r.assign(func(a *partitions.Assignment) { a.Leader, a.LeaderEpoch = leader.id, a.LeaderEpoch+1 }, told...)
}

func (r *rig) setISR(isr ...*hand) {
	r.assign(func(a *partitions.Assignment) {
		for i, h := range r.all() {
			a.Members[i].InSync = slices.Contains(isr, h)
		}
	})
}

// settle runs the given replicas, or else all, until they have nothing more to
// do. Their messages for the others are lost.
func (r *rig) settle(running ...*hand) {
	if running == nil {
		running = r.all()
	}
	busy := func(h *hand) bool { return len(h.out.Writes)+len(h.out.Appends)+len(h.out.Acks)+len(h.out.Reads) > 0 }
	for slices.ContainsFunc(running, busy) {
		for _, h := range running {
			h.sync()
			h.deliver(running...)
		}
	}
}

// wait lets time pass, settling the given replicas after each tick.
func (r *rig) wait(d time.Duration, running ...*hand) {
	if running == nil {
		running = r.all()
	}
	for range d / partitions.TickInterval {
		r.tick(running...)
		r.settle(running...)
	}
}

func (r *rig) tick(running ...*hand) {
	r.now = r.now.Add(partitions.TickInterval)
	for _, h := range running {
		if !h.Quiet() {
			h.Tick(r.now, &h.out)
		}
	}
}

func take[T any](list *[]T) (taken []T) {
	taken, *list = *list, nil
	return taken
}

// restart loses all that was not synced, and leaves the replica unassigned.
func (h *hand) restart(spentEpoch int32) {
	h.out = partitions.Effects{}
	h.Replica = partitions.NewReplica(partitions.Config{Node: h.id, MaxLag: maxLag, SpentEpoch: spentEpoch}, h.disk.load(h.rig.t), h.disk.start)
}

func (h *hand) sync() {
	for _, write := range take(&h.out.Writes) {
		h.disk.batches = append(h.disk.batches, write.Batch)
	}
	h.disk.keep(len(h.disk.batches))
	h.disk.start, h.out.Trim = max(h.disk.start, h.out.Trim), 0
	end := h.disk.end(len(h.disk.batches))
	h.Stored(h.rig.now, end, end, &h.out)
}

// deliver passes on the messages for some replicas, and loses the rest.
func (h *hand) deliver(to ...*hand) {
	for _, read := range take(&h.out.Reads) {
		h.Loaded(read, h.disk.read(read.From, read.End, 100), &h.out)
	}
	pushes, acks := take(&h.out.Appends), take(&h.out.Acks)
	for _, other := range to {
		for _, push := range pushes {
			if push.To == other.id {
				other.replicate(push.Append)
			}
		}
		for _, ack := range acks {
			if ack.To == other.id {
				other.Acked(h.rig.now, &ack.Ack, &other.out)
			}
		}
	}
}

func (h *hand) replicate(m partitions.Append) {
	for h.Replicate(h.rig.now, &m, &h.out); h.out.Cut != nil; h.Replicate(h.rig.now, &m, &h.out) {
		cut := *h.out.Cut
		h.out.Cut, h.cuts = nil, append(h.cuts, cut.End)
		if h.sync(); cut.Origin != nil {
			h.disk.reset(cut, nil)
		} else {
			h.disk.keep(countBelow(h.disk.batches, cut.End))
		}
		h.Reloaded(h.disk.load(h.rig.t), h.disk.start)
	}
}

// produce sends a copy of a batch with acks=all.
func (h *hand) produce(b batch.Batch, options ...func(*partitions.Produce)) *call {
	c := &call{h}
	p := &partitions.Produce{Caller: c, Batch: slices.Clone(b), Commit: true, Epoch: partitions.NoEpoch}
	for _, option := range options {
		option(p)
	}
	h.Produce(h.rig.now, p, &h.out)
	return c
}

func acksOne(p *partitions.Produce) { p.Commit = false }

// commit produces, and lets all run until that has succeeded.
func (h *hand) commit(batches ...batch.Batch) {
	h.rig.t.Helper()
	for _, b := range batches {
		end := h.View().End
		c := h.produce(b)
		h.rig.settle()
		c.wantOffset(end)
	}
}

func (h *hand) wantMarks(stable, highWatermark, end int64) {
	h.rig.t.Helper()
	if v := h.View(); v.Stable != stable || v.HighWatermark != highWatermark || v.End != end {
		h.rig.t.Fatalf("node %d has LSO %d, HW %d and LEO %d, want %d, %d and %d", h.id, v.Stable, v.HighWatermark, v.End, stable, highWatermark, end)
	}
}

// wantProposals checks the ISRs that the replica has asked for since the last call.
func (h *hand) wantProposals(want ...[]int32) {
	h.rig.t.Helper()
	var got [][]int32
	for _, proposal := range take(&h.out.Proposals) {
		var isr []int32
		for _, member := range proposal.ISR {
			isr = append(isr, member.Node)
		}
		got = append(got, isr)
	}
	if got = slices.CompactFunc(got, slices.Equal); !slices.EqualFunc(got, want, slices.Equal) {
		h.rig.t.Fatalf("node %d proposed %v, want %v", h.id, got, want)
	}
}

// call is a request that awaits its answer.
type call struct{ *hand }

func (c *call) answer() (partitions.Answer, bool) {
	if i := slices.IndexFunc(c.out.Answers, func(a partitions.Answer) bool { return a.Caller == c }); i >= 0 {
		return c.out.Answers[i], true
	}
	return partitions.Answer{}, false
}

func (c *call) wantWaiting() {
	c.rig.t.Helper()
	if a, ok := c.answer(); ok {
		c.rig.t.Fatalf("answered too soon, with offset %d and error %v", a.Offset, a.Err)
	}
}

func (c *call) wantOffset(want int64) {
	c.rig.t.Helper()
	if a, ok := c.answer(); !ok || a.Err != nil || a.Offset != want {
		c.rig.t.Fatalf("answered %t, with offset %d and error %v; want offset %d", ok, a.Offset, a.Err, want)
	}
}

func (c *call) wantError(want error) {
	c.rig.t.Helper()
	if a, ok := c.answer(); !errors.Is(a.Err, want) {
		c.rig.t.Fatalf("answered %t, with error %v; want %v", ok, a.Err, want)
	}
}
