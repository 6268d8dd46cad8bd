package actors

import "sync"

// dispatcher runs mailboxes on goroutines that it keeps. With a new goroutine
// for each, as protoactor would have it, growing their stacks took longer than a
// replica's step. It never makes a mailbox wait, since an actor may block.
type dispatcher struct {
	mu      sync.Mutex
	idle    []chan func() // The last has the warmest stack.
	stopped bool
}

const (
	maxIdleWorkers = 128
	// messagesPerTurn is how many an actor handles before it lets others run.
	messagesPerTurn = 300
)

// Schedule implements actor.Dispatcher.
func (d *dispatcher) Schedule(mailbox func()) {
	d.mu.Lock()
	last := len(d.idle) - 1
	if last < 0 {
		d.mu.Unlock()
		go d.work(mailbox)
		return
	}
	worker := d.idle[last]
	d.idle = d.idle[:last]
	d.mu.Unlock()
	worker <- mailbox
}

// Throughput implements actor.Dispatcher.
func (*dispatcher) Throughput() int { return messagesPerTurn }

func (d *dispatcher) work(mailbox func()) {
	for next := make(chan func(), 1); mailbox != nil; mailbox = <-next {
		if mailbox(); !d.rest(next) {
			return
		}
	}
}

func (d *dispatcher) rest(worker chan func()) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	wanted := !d.stopped && len(d.idle) < maxIdleWorkers
	if wanted {
		d.idle = append(d.idle, worker)
	}
	return wanted
}

// stop ends each goroutine once it has nothing to do.
func (d *dispatcher) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, worker := range d.idle {
		close(worker)
	}
	d.idle, d.stopped = nil, true
}
