package load

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// batchedSampleStride is how many batched records share one latency sample.
// Those of a batch are acknowledged together, so little is lost.
const batchedSampleStride = 13

// A sender is one producer during one run.
type sender struct {
	topic  Topic
	shape  Shape
	origin time.Time
	// idle holds the records that are not in flight, and so bounds those that are.
	idle chan *kgo.Record
	// failure holds the first error that a record ended with.
	failure chan error

	// These belong to the client's callbacks until every record is idle again.
	acknowledged Tally
	latencies    Latencies
}

func newSender(topic Topic, shape Shape, origin time.Time) *sender {
	s := &sender{
		topic:   topic,
		shape:   shape,
		origin:  origin,
		idle:    make(chan *kgo.Record, shape.InFlight),
		failure: make(chan error, 1),
	}
	for range shape.InFlight {
		s.idle <- shape.newRecord(topic.Name)
	}
	return s
}

// send numbers records from first, and deals those with no key to the partitions in turn.
func (s *sender) send(ctx context.Context, client Producer, first int64, limit Limit) error {
	onDone := s.done // Bound once: a method value allocates.
	start := time.Since(s.origin)
	for sent := int64(0); ; sent++ {
		record, err := s.takeIdle(ctx)
		if err != nil {
			return err
		}
		due := s.awaitTurn(start, sent)
		if limit.reached(due-start, sent*int64(s.shape.RecordBytes)) {
			break
		}
		serial := first + sent
		stamp(record.Value, serial, due)
		record.Partition = int32(serial % int64(s.topic.Partitions))
		record.Timestamp = s.origin.Add(due)
		client.Produce(ctx, record, onDone)
	}
	for range s.shape.InFlight - 1 { // The loop kept one.
		if _, err := s.takeIdle(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) takeIdle(ctx context.Context) (*kgo.Record, error) {
	select {
	case record := <-s.idle: // Several times cheaper than the select below.
		return record, nil
	default:
	}
	select {
	case record := <-s.idle:
		return record, nil
	case err := <-s.failure:
		return nil, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// awaitTurn returns when the next record is due. At a fixed rate that is its
// place in the schedule, even if long past, so a stall counts against every
// record that it held up.
func (s *sender) awaitTurn(start time.Duration, sent int64) time.Duration {
	now := time.Since(s.origin)
	if s.shape.Rate == 0 {
		return now
	}
	due := start + time.Duration(sent)*time.Second/time.Duration(s.shape.Rate)
	time.Sleep(due - now)
	return due
}

// done is called by the client, for one record at a time.
func (s *sender) done(record *kgo.Record, err error) {
	if err != nil { // The record never becomes idle, so send is sure to see the error.
		select {
		case s.failure <- err:
		default:
		}
		return
	}
	if s.shape.BatchBytes == 0 || s.acknowledged.Records%batchedSampleStride == 0 {
		s.latencies = append(s.latencies, time.Since(s.origin)-dueTime(record.Value))
	}
	s.acknowledged.Add(record.Value)
	s.idle <- record
}
