package tracing

import (
	"bytes"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// A moment is nanoseconds on the machine's clock, or zero if no span gave it.
// Only brokers on this machine report spans, so moments can be compared.
type moment = time.Duration

// A journey is when one sampled record passed each point. Of several
// consumers, it follows the first to get the record.
type journey struct {
	due, acknowledged, received moment
	// These are at the leader.
	read, dequeued, appended, synced, committed, fetched moment
	// followers counts the other replicas that stored the record.
	followers int
}

// whole reports whether the spans of so many replicas have all come.
func (j journey) whole(replicas int) bool {
	return replicas == 0 || j.read != 0 && j.dequeued != 0 && j.appended != 0 && j.synced != 0 && j.committed != 0 &&
		j.followers >= replicas-1 && (j.received == 0 || j.fetched != 0)
}

// A tree finds the spans that succeeded by their parent and operation.
type tree map[branch][]*tracepb.Span

type branch struct{ parent, operation string }

func newTree(batches []*tracepb.ResourceSpans, id trace.TraceID) tree {
	t := tree{}
	for _, batch := range batches {
		for _, scope := range batch.ScopeSpans {
			for _, span := range scope.Spans {
				if bytes.Equal(span.TraceId, id[:]) && span.GetStatus().GetCode() != tracepb.Status_STATUS_CODE_ERROR {
					operation, _, _ := strings.Cut(span.Name, " ")
					at := branch{string(span.ParentSpanId), operation}
					t[at] = append(t[at], span)
				}
			}
		}
	}
	return t
}

func (t tree) children(parent *tracepb.Span, operation string) []*tracepb.Span {
	if parent == nil {
		return nil
	}
	return t[branch{string(parent.SpanId), operation}]
}

// first returns the child that ended first, or nil.
func (t tree) first(parent *tracepb.Span, operation string) (first *tracepb.Span) {
	for _, child := range t.children(parent, operation) {
		if first == nil || end(child) < end(first) {
			first = child
		}
	}
	return first
}

func start(span *tracepb.Span) moment { return moment(span.GetStartTimeUnixNano()) }
func end(span *tracepb.Span) moment   { return moment(span.GetEndTimeUnixNano()) }

// join returns a journey for each record of the trace that was acknowledged.
func join(batches []*tracepb.ResourceSpans, id trace.TraceID) (journeys []journey) {
	t := newTree(batches, id)
	for at, spans := range t {
		if at.operation != "due" {
			continue
		}
		for _, due := range spans {
			if send := t.first(due, "send"); send != nil {
				journeys = append(journeys, t.journey(due, send))
			}
		}
	}
	return journeys
}

func (t tree) journey(due, send *tracepb.Span) journey {
	produce := t.first(send, "produce")
	return journey{
		due:          start(due),
		acknowledged: end(send),
		received:     end(t.first(send, "receive")),
		read:         start(produce),
		dequeued:     end(t.first(produce, "queue")),
		appended:     end(t.first(produce, "append")),
		synced:       end(t.first(produce, "sync")),
		committed:    end(t.first(produce, "commit")),
		fetched:      end(t.first(send, "fetch")),
		followers:    len(t.children(send, "replicate")),
	}
}
