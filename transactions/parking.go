package transactions

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

// Past any of these bounds a call is answered CONCURRENT_TRANSACTIONS.
const (
	maxParkTime = 2 * time.Second
	// maxParkedPerID leaves room for an add from each of many partitions.
	maxParkedPerID = 1024
	maxParked      = 8 * maxParkedPerID
)

// patientCall is a call with the time at which it stops waiting for markers.
type patientCall struct {
	coordinator.Call
	giveUp time.Time
}

// parkedCalls holds calls, in order of arrival, until the markers of their
// transactional id have landed. The zero value is ready to use.
type parkedCalls struct {
	byID   map[string][]patientCall
	timers coordinator.Timers[string] // When each id's oldest call gives up.
	count  int
}

// add parks a call, if there is room.
func (p *parkedCalls) add(call patientCall) bool {
	id := transactionalID(call.Request)
	if p.count == maxParked || len(p.byID[id]) == maxParkedPerID {
		return false
	}
	if p.byID == nil {
		p.byID = make(map[string][]patientCall)
	}
	if len(p.byID[id]) == 0 {
		p.timers.Set(id, call.giveUp)
	}
	p.byID[id] = append(p.byID[id], call)
	p.count++
	return true
}

// take removes and returns the calls that wait for id.
func (p *parkedCalls) take(id string) []patientCall {
	calls := p.byID[id]
	delete(p.byID, id)
	p.timers.Cancel(id)
	p.count -= len(calls)
	return calls
}

// takeOverdue removes and returns the calls that have given up by now.
func (p *parkedCalls) takeOverdue(now time.Time) []patientCall {
	var overdue []patientCall
	for id, ok := p.timers.PopDue(now); ok; id, ok = p.timers.PopDue(now) {
		for _, call := range p.take(id) {
			if !call.giveUp.After(now) || !p.add(call) {
				overdue = append(overdue, call)
			}
		}
	}
	return overdue
}

// transactionalID is the id that a valid request to change state is about.
func transactionalID(request kmsg.Request) string {
	switch req := request.(type) {
	case *kmsg.InitProducerIDRequest:
		return *req.TransactionalID
	case *kmsg.AddPartitionsToTxnRequest:
		return additionOf(req).id
	case *kmsg.AddOffsetsToTxnRequest:
		return req.TransactionalID
	case *kmsg.EndTxnRequest:
		return req.TransactionalID
	default:
		panic(misrouted(request))
	}
}
