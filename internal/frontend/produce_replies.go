package frontend

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/partitions"
)

// maxPipelined is how many Produce requests of one connection may be under way.
const maxPipelined = 128

func (c *conn) queueProduce(p *produceCall) {
	if c.produces == nil {
		c.produces = make(chan *produceCall, maxPipelined)
		c.running.Go(c.answerProduces)
	}
	c.unanswered.Add(1)
	p.queued = true
	c.produces <- p
}

// finishProduces lets requests that were read run to their end, even though the
// client has hung up.
func (c *conn) finishProduces() {
	if c.produces != nil {
		close(c.produces)
		c.unanswered.Wait()
	}
}

// answerProduces replies in the order of the requests. Replies that are ready
// together, as after a shared sync, leave in one write.
func (c *conn) answerProduces() {
	var (
		out   []byte
		held  int
		timer = time.NewTimer(time.Hour)
	)
	defer timer.Stop()
	flush := func() {
		if len(out) > 0 && c.write(out) != nil {
			c.close()
		}
		c.unanswered.Add(-held)
		if out, held = out[:0], 0; cap(out) > unbilledBytes {
			out = nil
		}
	}
	for p := range c.produces {
		select {
		case <-p.done:
		default:
			flush()
			c.await(p, timer)
		}
		p.measure()
		if held++; p.request.Acks != 0 {
			out = appendResponse(out, p.correlationID, p.response())
		} else if p.failed.Load() {
			flush()
			c.close() // The only way to tell a client that asked for no reply.
		}
		if p.repay(); len(c.produces) == 0 || held >= maxPipelined || len(out) > unbilledBytes {
			flush()
		}
	}
}

func (c *conn) await(p *produceCall, timer *time.Timer) {
	timer.Reset(time.Until(p.deadline))
	select {
	case <-p.done:
		return
	case <-timer.C:
	case <-c.abandoned:
	}
	for i := range p.slots {
		p.slots[i].Answer(partitions.Answer{Err: kerr.RequestTimedOut})
	}
	<-p.done
}
