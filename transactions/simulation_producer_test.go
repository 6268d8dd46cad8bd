package transactions

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	simulatedGroup   = "group"
	simulatedTimeout = time.Second
)

// job is an application with one transactional id. It is restarted until it has
// committed a transaction after the faults stopped.
type job struct {
	*world
	id       string
	protocol protocol
	newest   *instance
	finished bool
}

// instance is one run of a job. Once another has started, it is a zombie.
type instance struct {
	*job
	self    producer
	current *attempt
	stopped bool
}

// attempt is one transaction, and what became of it.
type attempt struct {
	producer                        producer
	partitions, stored              []partition
	outcomes                        []bool // One for each stored write that a marker ended.
	commitAsked, commitAcknowledged bool
}

func (j *job) start() {
	j.newest = &instance{job: j, self: nobody()}
	j.newest.initialize()
}

// disturb now and then replaces the job's instance, which may or may not die.
func (j *job) disturb() {
	j.after(j.upTo(4*time.Second), func() {
		if j.faulty() {
			j.newest.stopped = j.newest.stopped || j.chance(30)
			j.start()
			j.disturb()
		}
	})
}

// ask sends a request until it has a final answer, which it passes to then.
func (in *instance) ask(send func(reply func(answer)), then func(answer)) {
	answered := false
	reply := func(a answer) {
		retriable := kerr.IsRetriable(a.err()) || errors.Is(a.err(), kerr.ConcurrentTransactions)
		if !answered && !in.stopped && !retriable {
			answered = true
			then(a)
		}
	}
	in.persist(func() bool {
		if answered || in.stopped {
			return false
		}
		in.transmit(func() { send(reply) })
		return true
	})
}

func (in *instance) askCoordinator(req kmsg.Request, then func(answer)) {
	caller, during := in.self, in.current
	in.ask(func(reply func(answer)) {
		// Version 1 has no defence against an EndTxn that outlives its transaction.
		if req.Key() == kmsg.EndTxn.Int16() && in.protocol == epochPerSession && in.current != during && in.self == caller {
			return
		}
		in.host.call(in.id, caller, req, reply)
	}, then)
}

// orRecover goes on to next after a success, and otherwise asks for a new epoch.
func (in *instance) orRecover(next func(answer)) func(answer) {
	return func(a answer) {
		if a.err() != nil {
			in.initialize()
			return
		}
		next(a)
	}
}

func (in *instance) initialize() {
	in.askCoordinator(initRequest(in.id, in.self, simulatedTimeout), func(a answer) {
		if a.err() == nil {
			in.become(a.producer)
			in.begin()
			return
		}
		in.stopped = true
		if in.newest == in {
			in.start()
		}
	})
}

func (in *instance) become(granted producer) {
	if in.grantees[granted] != nil || granted.Epoch > lastEpoch {
		in.Fatalf("producer %v is not fresh", granted)
	}
	in.self, in.grantees[granted] = granted, in
}

func (in *instance) begin() {
	a := &attempt{producer: in.self}
	all := []partition{orders(0), orders(1), orders(2), offsetsOf(simulatedGroup)}
	for _, i := range in.random.Perm(len(all))[:1+in.random.IntN(len(all))] {
		a.partitions = append(a.partitions, all[i])
	}
	in.current, in.attempts = a, append(in.attempts, a)
	in.write(a.partitions)
}

// write sends to the remaining partitions in turn, and then commits or aborts.
func (in *instance) write(remaining []partition) {
	a := in.current
	switch {
	case in.fault(3): // A pause that may outlast the timeout, or even the id.
		in.after(in.upTo(4*time.Second), func() { in.write(remaining) })
		return
	case len(remaining) == 0:
		in.end(!in.fault(20))
		return
	}
	send := func(reply func(answer)) { in.partitions[remaining[0]].produce(in.job, a, reply) }
	produce := func(answer) { in.ask(send, in.orRecover(func(answer) { in.write(remaining[1:]) })) }
	switch {
	case in.protocol == epochPerTransaction && in.fault(10): // Abort with a write in flight.
		in.after(in.upTo(50*time.Millisecond), func() { send(func(answer) {}) })
		in.end(false)
	case in.protocol == epochPerTransaction:
		produce(answer{})
	case remaining[0].Topic == offsetsTopic:
		in.askCoordinator(offsetsRequest(in.id, in.self, simulatedGroup), in.orRecover(produce))
	default:
		in.askCoordinator(addRequest(addV1, in.id, in.self, remaining[0]), in.orRecover(produce))
	}
}

func (in *instance) end(commit bool) {
	a, version := in.current, int16(endV1)
	if in.protocol == epochPerTransaction {
		version = endV2
	}
	a.commitAsked = commit
	in.askCoordinator(endRequest(version, in.id, in.self, commit), in.orRecover(func(reply answer) {
		a.commitAcknowledged = commit
		if version == endV2 {
			in.become(reply.producer)
		}
		if commit && !in.faulty() {
			in.finished = true
			return
		}
		in.begin()
	}))
}
