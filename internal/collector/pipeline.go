package collector

import (
	"hash/crc32"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/feed"
)

const (
	// joinWait is how long a quiet source is given to continue its last line.
	joinWait = time.Second
	// longestHold bounds how far reading runs ahead of a line that a join holds.
	longestHold = 16 << 20
)

// event is a line, several joined, or a piece of an overlong one.
type event struct {
	topic     string
	text      []byte
	continues bool
}

// batch is the events that one read of one source gave.
type batch struct {
	events  []event
	time    time.Time
	headers []kgo.RecordHeader
	// lane chooses the partition, so that a source's events stay in order.
	lane int32
}

// each calls produce with a new record for each event.
func (b *batch) each(records *feed.Records, produce func(*kgo.Record)) {
	for _, e := range b.events {
		r := records.New()
		r.Topic, r.Partition, r.Value, r.Timestamp, r.Headers = e.topic, b.lane, e.text, b.time, b.headers
		if e.continues {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: continuesHeader, Value: []byte("true")})
		}
		produce(r)
	}
}

// checkpoint is all that a new pipeline needs to carry on where another was.
type checkpoint struct {
	Offset int64 `json:"offset"`
	// MidLine is set within an overlong line. Its first piece decided its Topic,
	// which is empty if it was filtered out.
	MidLine bool   `json:"mid_line,omitempty"`
	Topic   string `json:"topic,omitempty"`
}

// entry is an event on its way through the stages.
type entry struct {
	text      []byte
	start     int64
	continues bool
}

// pipeline applies the rules to the lines of one source.
type pipeline struct {
	*rules
	logger *slog.Logger
	source string
	lane   int32
	limit  int

	read checkpoint // After the last line that came in.
	held []*entry   // By stage: what a join may yet add to.
	out  []event
}

// newPipeline keeps in order all the sources of a host that name the same lane.
func (r *rules) newPipeline(logger *slog.Logger, source, lane string, from checkpoint) *pipeline {
	return &pipeline{
		rules: r, logger: logger, source: source, limit: r.lineLimit(source), read: from, held: make([]*entry, len(r.stages)),
		lane: int32(crc32.ChecksumIEEE([]byte(r.host+lane)) & math.MaxInt32),
	}
}

func (p *pipeline) feed(lines []feed.Line) {
	p.out = slices.Grow(p.out, len(lines))
	for _, line := range lines {
		if !p.read.MidLine {
			if line.Continues {
				p.logger.Warn("a line is too long for one record, and is sent in pieces", "source", p.source, "offset", p.read.Offset, "limit", p.limit)
			}
			p.pass(0, entry{line.Text, p.read.Offset, line.Continues})
		} else if p.read.Topic != "" {
			p.out = append(p.out, event{p.read.Topic, line.Text, line.Continues})
		}
		if p.read.Offset, p.read.MidLine = line.End, line.Continues; !line.Continues {
			p.read.Topic = ""
		}
	}
	if p.read.Offset-p.checkpoint().Offset > longestHold+int64(p.limit) {
		p.release()
	}
}

// pass takes an entry through the stages from the given one, and routes it.
func (p *pipeline) pass(from int, e entry) {
	for i := from; i < len(p.stages); i++ {
		stage, held := &p.stages[i], p.held[i]
		switch {
		case !stage.joins:
			if stage.matches(e.text) != stage.keep {
				return
			}
		case e.continues:
			p.releaseStage(i)
		case held != nil && len(held.text)+1+len(e.text) <= p.limit && stage.matches(e.text):
			held.text = append(append(held.text, '\n'), e.text...) // A Line has no spare capacity.
			return
		default:
			p.releaseStage(i)
			p.held[i] = &entry{text: e.text, start: e.start}
			return
		}
	}
	topic := p.topicFor(e.text)
	if p.out = append(p.out, event{topic, e.text, e.continues}); e.continues {
		p.read.Topic = topic
	}
}

func (p *pipeline) releaseStage(i int) {
	if held := p.held[i]; held != nil {
		p.held[i] = nil
		p.pass(i+1, *held)
	}
}

// release gives up waiting for lines to join.
func (p *pipeline) release() {
	for i := range p.held {
		p.releaseStage(i)
	}
}

// checkpoint lies after every event that has come out, and before every other.
func (p *pipeline) checkpoint() checkpoint {
	for _, held := range slices.Backward(p.held) { // Later stages hold earlier lines.
		if held != nil {
			return checkpoint{Offset: held.start}
		}
	}
	return p.read
}

// take returns the events that have come out since it was last called.
func (p *pipeline) take() batch {
	now := time.Now()
	b := batch{events: p.out, time: now, headers: p.headersFor(p.source, now), lane: p.lane}
	p.out = nil
	return b
}
