package transactions

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

// modelPartition is a partition leader that knows only producers and markers.
type modelPartition struct {
	*world
	name      partition
	producers map[int64]*producerState
}

type producerState struct {
	epoch            int16
	coordinatorEpoch int
	markers          int
	open             []*attempt // Those whose writes the next marker ends.
}

func newModelPartition(w *world, name partition) *modelPartition {
	return &modelPartition{world: w, name: name, producers: map[int64]*producerState{}}
}

func (p *modelPartition) stateOf(id int64) *producerState {
	if p.producers[id] == nil {
		p.producers[id] = &producerState{}
	}
	return p.producers[id]
}

// produce stores a transaction's one write here, if the coordinator agrees.
func (p *modelPartition) produce(j *job, a *attempt, reply func(answer)) {
	state := p.stateOf(a.producer.ID)
	markersBefore := state.markers
	respond := func(code int16) { p.transmit(func() { reply(answer{codes: []int16{code}}) }) }
	store := func(verdict answer) {
		switch {
		case a.producer.Epoch < state.epoch:
			respond(kerr.InvalidProducerEpoch.Code)
		case slices.Contains(a.stored, p.name): // A duplicate, known by its sequence.
			respond(0)
		case verdict.err() != nil:
			respond(verdict.codes[0])
		case j.protocol == epochPerSession && state.markers != markersBefore:
			respond(kerr.InvalidTxnState.Code)
		default:
			state.epoch, state.open = a.producer.Epoch, append(state.open, a)
			a.stored = append(a.stored, p.name)
			respond(0)
		}
	}
	req := addRequest(addV2, j.id, a.producer, p.name)
	req.Transactions[0].VerifyOnly = j.protocol == epochPerSession
	p.transmit(func() { p.host.call(j.id, a.producer, req, store) })
}

// mark ends a producer's transaction, unless the marker is stale.
func (p *modelPartition) mark(markers coordinator.Markers, coordinatorEpoch int) bool {
	state, epoch := p.stateOf(markers.Producer.ID), markers.Producer.Epoch
	fromEarlierTransaction := markers.Version == int8(epochPerTransaction) && epoch == state.epoch && len(state.open) > 0
	if coordinatorEpoch < state.coordinatorEpoch || epoch < state.epoch || fromEarlierTransaction {
		return false
	}
	for _, a := range state.open {
		a.outcomes = append(a.outcomes, markers.Commit)
	}
	*state = producerState{epoch: epoch, coordinatorEpoch: coordinatorEpoch, markers: state.markers + 1}
	return true
}
