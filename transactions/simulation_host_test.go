package transactions

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

// host models the runtime: it holds each step's replies and markers until the
// step's records commit, and may crash at any point.
type host struct {
	*world
	machine *Coordinator
	epoch   int // Rises with each load.
	issued  int64
	tick    func()

	log         []coordinator.Record
	compacted   map[string]coordinator.Record // The log's last record for each key.
	uncommitted []coordinator.Effects

	calls   map[uint64]openCall
	tickets uint64
	// takenOver is the producer that each id's latest new instance was given.
	takenOver map[string]producer
}

type openCall struct {
	id        string
	caller    producer
	fenced    bool
	arrived   time.Time
	reply     func(answer)
	responded bool
}

func newHost(w *world, log []coordinator.Record) *host {
	h := &host{world: w, issued: 100, compacted: map[string]coordinator.Record{}, takenOver: map[string]producer{}}
	h.tick = func() { h.step(func(out *coordinator.Effects) { h.machine.Tick(h.now, out) }) }
	h.commit(log)
	h.reload()
	return h
}

func (h *host) config() Config {
	return Config{IDExpiration: 2 * time.Second, OffsetsPartition: offsetsOf, NextProducerID: func() (int64, bool) {
		h.issued++
		return h.issued, !h.fault(20)
	}}
}

func (h *host) commit(records []coordinator.Record) {
	h.log = append(h.log, records...)
	for _, record := range records {
		h.compacted[string(record.Key)] = record
	}
}

// reload loses every open call, and the log from some uncommitted step on.
func (h *host) reload() {
	for _, survivor := range h.uncommitted[:h.random.IntN(len(h.uncommitted)+1)] {
		h.commit(survivor.Records)
	}
	h.epoch++
	h.uncommitted, h.calls = nil, map[uint64]openCall{}
	h.machine = load(h.T, h.config(), h.log)
	h.step(func(out *coordinator.Effects) { h.machine.Resume(h.now, testTopics(), out) })
}

// call hands the machine a request, and checks that a zombie's has no effect.
func (h *host) call(id string, caller producer, req kmsg.Request, reply func(answer)) {
	if _, known := h.machine.transactions[id]; !known {
		delete(h.takenOver, id) // An id that has expired may be claimed by anyone.
	}
	owner := h.takenOver[id]
	fenced := caller != nobody() && (caller.ID < owner.ID || caller.ID == owner.ID && caller.Epoch < owner.Epoch)

	h.tickets++
	h.calls[h.tickets] = openCall{id: id, caller: caller, fenced: fenced, arrived: h.now, reply: reply}
	h.step(func(out *coordinator.Effects) {
		h.machine.Handle(h.now, coordinator.Call{Ticket: h.tickets, Request: req}, out)
		if fenced && len(out.Records)+len(out.Markers) > 0 {
			h.Fatalf("fenced producer %v changed %s with %+v", caller, id, req)
		}
	})
}

func (h *host) step(input func(out *coordinator.Effects)) {
	var out coordinator.Effects
	input(&out)
	h.uncommitted = append(h.uncommitted, out)
	h.checkReplies(out.Replies)
	h.checkReloadable()

	if h.fault(1) {
		h.reload()
		return
	}
	h.events.Cancel(&h.tick)
	if deadline := h.machine.Deadline(); !deadline.IsZero() {
		h.events.Set(&h.tick, h.now.Add(max(0, deadline.Sub(h.now))))
	}
	epoch := h.epoch
	h.after(h.upTo(5*time.Millisecond), func() {
		if h.epoch == epoch {
			h.releaseOldest()
		}
	})
}

func (h *host) checkReplies(replies []coordinator.Reply) {
	for _, reply := range replies {
		call, open := h.calls[reply.Ticket]
		switch {
		case !open || call.responded:
			h.Fatalf("call %d was answered twice", reply.Ticket)
		case h.now.Sub(call.arrived) > maxParkTime:
			h.Fatalf("call %d was parked too long", reply.Ticket)
		case call.fenced && answerOf(reply.Response).err() == nil:
			h.Fatalf("fenced producer %v got %+v", call.caller, reply.Response)
		}
		call.responded = true
		h.calls[reply.Ticket] = call
	}
}

// checkReloadable compares the machine with one loaded from a compacted log.
func (h *host) checkReloadable() {
	log := slices.Collect(maps.Values(h.compacted))
	for _, out := range h.uncommitted {
		log = append(log, out.Records...)
	}
	if reloaded := load(h.T, Config{}, log).transactions; !reflect.DeepEqual(reloaded, h.machine.transactions) {
		h.Fatalf("live state %+v reloads as %+v", h.machine.transactions, reloaded)
	}
}

func (h *host) releaseOldest() {
	out := h.uncommitted[0]
	h.uncommitted = h.uncommitted[1:]
	h.commit(out.Records)
	for _, reply := range out.Replies {
		call, a := h.calls[reply.Ticket], answerOf(reply.Response)
		delete(h.calls, reply.Ticket)
		if call.caller == nobody() && a.err() == nil {
			h.takenOver[call.id] = a.producer
		}
		h.transmit(func() { call.reply(a) })
	}
	for _, markers := range out.Markers {
		h.writeMarkers(markers)
	}
}

func (h *host) writeMarkers(markers coordinator.Markers) {
	epoch, remaining := h.epoch, len(markers.Partitions)
	for _, name := range markers.Partitions {
		written := false
		acknowledge := func() {
			if written || h.epoch != epoch {
				return
			}
			written = true
			if remaining--; remaining == 0 {
				h.step(func(out *coordinator.Effects) { h.machine.MarkersWritten(h.now, markers.TransactionalID, out) })
			}
		}
		deliver := func() {
			// Under version 1 only the sender can keep a spare copy of a marker
			// from ending the next transaction.
			if written && markers.Version == int8(epochPerSession) {
				return
			}
			if h.partitions[name].mark(markers, epoch) {
				h.transmit(acknowledge)
			}
		}
		h.persist(func() bool {
			if written || h.epoch != epoch {
				return false
			}
			h.transmit(deliver)
			return true
		})
	}
}
