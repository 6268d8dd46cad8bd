package frontend

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/internal/telemetry"
)

// Received tells a replica that traces when the batch's request was read.
func (s *produceSlot) Received() time.Time { return s.owner.received }

// measure counts a Produce request that has its answers.
func (p *produceCall) measure() {
	meters := p.node.Meters
	var records, bytes int64
	for i := range p.slots {
		if slot := &p.slots[i]; slot.answer.Err != nil {
			meters.ProduceFailed(fault.Code(slot.answer.Err))
		} else {
			records, bytes = records+slot.records, bytes+int64(len(slot.produce.Batch))
		}
	}
	meters.Produced(records, bytes)
	meters.Answered(kmsg.Produce, p.received)
}

// measure counts and traces a Fetch request that has been answered.
func (f *fetchCall) measure() {
	f.node.Meters.FetchedBytes.Add(int64(f.bytes))
	if f.node.Tracer == nil {
		return
	}
	for i := range f.reads {
		if r := &f.reads[i]; r.err == nil && r.records != nil {
			f.trace(r, r.records.B)
		}
	}
}

func (f *fetchCall) trace(r *partitionRead, batches []byte) {
	if f.node.Tracer != nil {
		f.node.Tracer.Fetched(telemetry.Partition{Topic: r.replica.Topic, Index: r.partition}, batches, r.offset, f.woken, time.Now())
	}
}
