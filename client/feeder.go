package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/sleep"
)

// The headers that are added to a record in a dead-letter topic.
const (
	DeadLetterTopicHeader     = "dead-letter-topic"
	DeadLetterPartitionHeader = "dead-letter-partition"
	DeadLetterOffsetHeader    = "dead-letter-offset"
	DeadLetterErrorHeader     = "dead-letter-error"
)

// errRevoked ends a feeder in good order.
var errRevoked = errors.New("the partition was revoked")

// feeder is the goroutine that takes one partition's records to its actor.
type feeder struct {
	*Subscription
	partition TopicPartition
	backlog   backlog
	handler   *handler

	// Once revoked ends, no delivery begins. Once abandoned does, none is waited for.
	revoked, abandoned context.Context
	revoke, abandon    context.CancelFunc
	done               chan struct{}

	// Failures in a row that no record is to blame for, and those of them in starting.
	failures, failedStarts int
}

func startFeeder(s *Subscription, p TopicPartition) *feeder {
	f := &feeder{
		Subscription: s, partition: p, done: make(chan struct{}),
		backlog: backlog{kafka: s.source.kafka, partition: p, limit: s.config.BufferBytes, ready: make(chan struct{}, 1)},
	}
	f.revoked, f.revoke = context.WithCancel(context.Background())
	f.abandoned, f.abandon = context.WithCancel(context.Background())
	go f.run()
	return f
}

func (f *feeder) run() {
	defer close(f.done)
	f.handler = spawnHandler(f.config.System, f.props, f.partition, f.config.Logger)
	var err error
	for err == nil {
		err = f.step()
	}
	if !errors.Is(err, errRevoked) {
		f.reportStop(f.partition, err)
	}
	if f.handler.stop(f.abandoned); f.abandoned.Err() != nil {
		f.config.Logger.Error("an actor did not finish in time, and its partition goes on without it", "partition", f.partition.label())
	}
}

// drain may be called more than once.
func (f *feeder) drain() {
	defer time.AfterFunc(f.config.DrainTimeout, f.abandon).Stop()
	f.revoke()
	<-f.done
	f.backlog.release()
}

func (f *feeder) step() error {
	if f.revoked.Err() != nil {
		return errRevoked
	}
	select {
	case <-f.revoked.Done():
		return errRevoked
	case e := <-f.handler.events:
		return f.revive(e)
	case <-f.backlog.ready:
	}
	raw := f.backlog.pop()
	if !raw.Attrs.IsControl() {
		if err := f.handle(raw); err != nil {
			return err
		}
	}
	f.source.kafka.MarkCommitRecords(raw)
	f.source.advance(raw)
	return nil
}

// handle returns nil once the actor or the dead-letter topic has the record.
func (f *feeder) handle(raw *kgo.Record) error {
	f.source.chain.consume(f.abandoned, raw)
	for tries := 1; ; tries++ {
		record, err := f.decodeCopy(raw)
		if err != nil {
			return f.giveUp(raw, err)
		}
		cause, err := f.deliver(record)
		if err != nil || cause == nil {
			return err
		}
		if tries == f.config.Tries {
			f.handler.restart()
			return f.giveUp(raw, fmt.Errorf("after %d tries: %w", tries, cause))
		}
		if err := f.restartAfter(tries); err != nil {
			return err
		}
	}
}

// decodeCopy leaves the record as it is for the next try, whatever the actor does
// to the bytes. The application cannot recover on this goroutine, so it does that too.
func (f *feeder) decodeCopy(raw *kgo.Record) (_ any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			logPanic(f.config.Logger, "a codec panicked", cause)
			err = fmt.Errorf("decode: %w", panicError(cause))
		}
	}()
	own := *raw
	own.Key, own.Value, own.Headers = slices.Clone(raw.Key), slices.Clone(raw.Value), slices.Clone(raw.Headers)
	for i, h := range own.Headers {
		own.Headers[i].Value = slices.Clone(h.Value)
	}
	return f.decode(&own)
}

// deliver returns the cause of the actor's panic over the record, if any.
func (f *feeder) deliver(record any) (cause, err error) {
	for f.handler.send(record); err == nil; {
		select {
		case <-f.abandoned.Done():
			return nil, errRevoked
		case e := <-f.handler.events:
			if e.kind == handled || e.kind == failedOnRecord {
				f.failures, f.failedStarts = 0, 0
				return e.cause, nil
			}
			err = f.revive(e) // The record is still in the mailbox.
		}
	}
	return nil, err
}

// revive deals with a failure that no record is to blame for, so that an actor
// which cannot start does not empty its partition into the dead-letter topic.
func (f *feeder) revive(e event) error {
	if f.failures++; e.kind == failedToStart {
		f.failedStarts++
	} else {
		f.failedStarts = 0
	}
	if e.kind == ended || f.failedStarts == f.config.Tries {
		return fmt.Errorf("the actor of %s: %w", f.partition.label(), e.cause)
	}
	return f.restartAfter(f.failures)
}

func (f *feeder) restartAfter(failures int) error {
	if sleep.For(f.revoked, backoff(f.config.Backoff, failures)) != nil {
		return errRevoked
	}
	f.handler.restart()
	return nil
}

func (f *feeder) giveUp(raw *kgo.Record, cause error) error {
	if f.config.DeadLetterTopic == "" {
		return &RecordError{raw, cause}
	}
	const longestCause = 1000
	letter := &kgo.Record{Topic: f.config.DeadLetterTopic, Key: raw.Key, Value: raw.Value, Headers: append(slices.Clip(raw.Headers),
		Header{Key: DeadLetterTopicHeader, Value: []byte(raw.Topic)},
		Header{Key: DeadLetterPartitionHeader, Value: strconv.AppendInt(nil, int64(raw.Partition), 10)},
		Header{Key: DeadLetterOffsetHeader, Value: strconv.AppendInt(nil, raw.Offset, 10)},
		Header{Key: DeadLetterErrorHeader, Value: fmt.Appendf(nil, "%.*v", longestCause, cause)},
	)}
	stored := make(chan error, 1)
	f.source.kafka.Produce(context.Background(), letter, func(_ *kgo.Record, err error) { stored <- err })
	select {
	case <-f.abandoned.Done():
		return errRevoked
	case err := <-stored:
		if err != nil {
			return &RecordError{raw, fmt.Errorf("%w; and %s refused it: %w", cause, letter.Topic, err)}
		}
	}
	f.config.Logger.Warn("a record went to the dead-letter topic", "topic", letter.Topic, "error", &RecordError{raw, cause})
	return nil
}
