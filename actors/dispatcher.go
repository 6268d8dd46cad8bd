package actors

import "sync"

// dispatcher runs mailboxes one after another on goroutines that it keeps. With a
// new goroutine for each, as protoactor would have it, starting them and growing
// their stacks took longer than a replica's step.
//
// An actor may block, so while mailboxes wait, one more worker is always on its
// way. On a busy machine it arrives to find that the others have done the work.
type dispatcher struct {
	mu      sync.Mutex
	wake    sync.Cond
	idle    int
	called  bool // A worker is on its way.
	stopped bool

	// The mailboxes that wait are those of turn from next on, and then those of later.
	turn, later []func()
	next        int
}

const (
	maxIdleWorkers = 16
	// messagesPerTurn is how many an actor handles before it lets others run.
	messagesPerTurn = 300
)

// Schedule implements actor.Dispatcher.
func (d *dispatcher) Schedule(mailbox func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.later = append(d.later, mailbox)
	d.callWorker()
}

// Throughput implements actor.Dispatcher.
func (*dispatcher) Throughput() int { return messagesPerTurn }

func (d *dispatcher) hasWork() bool { return d.next < len(d.turn) || len(d.later) > 0 }

func (d *dispatcher) callWorker() {
	if d.called || !d.hasWork() {
		return
	}
	if d.called = true; d.idle == 0 {
		go d.work()
		return
	}
	d.idle--
	d.wake.Signal()
}

func (d *dispatcher) work() {
	d.mu.Lock()
	if d.wake.L == nil {
		d.wake.L = &d.mu
	}
	for {
		for d.called = false; d.hasWork(); d.mu.Lock() {
			mailbox := d.take()
			d.callWorker()
			d.mu.Unlock()
			mailbox()
		}
		if d.stopped || d.idle == maxIdleWorkers {
			d.mu.Unlock()
			return
		}
		d.idle++
		d.wake.Wait()
	}
}

func (d *dispatcher) take() (mailbox func()) {
	if d.next == len(d.turn) {
		d.turn, d.later, d.next = d.later, d.turn[:0], 0
	}
	mailbox, d.turn[d.next] = d.turn[d.next], nil
	d.next++
	return mailbox
}

// stop ends each worker once it has nothing to do.
func (d *dispatcher) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle, d.stopped = 0, true
	d.wake.Broadcast()
}
