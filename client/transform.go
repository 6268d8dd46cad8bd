package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/sleep"
)

// transformTries is how many clients in a row may fail before a Transform does.
const transformTries = 6

// TransformConfig tunes a [Transform]. Only Group is required.
type TransformConfig struct {
	// Group shares the input's partitions among instances, and remembers their
	// offsets. A new group begins at the earliest record.
	Group string
	// MaxRecords limits the input of one transaction. It defaults to 500.
	MaxRecords int
	// Timeout is how long a transaction may take before the cluster aborts it, and
	// so how long a crash can hold up readers of the output. It defaults to 30 seconds.
	Timeout time.Duration

	// Compression and Partitioner are as in [ProducerConfig], with the same defaults.
	Compression Compression
	Partitioner Partitioner
	// The interceptors see the input and the output, of aborted transactions too.
	// They default to none.
	ConsumerInterceptors []ConsumerInterceptor
	ProducerInterceptors []ProducerInterceptor
	// Logger is told of failures that are retried. It defaults to slog.Default().
	Logger *slog.Logger
	// Options are for franz-go, and overrule the fields above.
	Options []kgo.Opt
}

// A TransformFunc returns the output, if any, for one input record.
type TransformFunc[IK, IV, OK, OV any] func(context.Context, *Record[IK, IV]) ([]Message[OK, OV], error)

// Transform passes each committed record of one topic through a function, and
// writes the results to another, exactly once: output and input offsets are
// committed in one transaction. After a rebalance or a failure the transaction is
// aborted and the input rewound, so the function may see a record again and
// should have no other effects.
//
// It runs until ctx ends, and then returns nil. It returns a [*RecordError] if the
// function or a codec fails, and any other error if six attempts in a row have.
// Nothing is lost either way: the next run begins after the last commit.
func Transform[IK, IV, OK, OV any](ctx context.Context, cluster Cluster, from Topic[IK, IV], to Topic[OK, OV], config TransformConfig,
	function TransformFunc[IK, IV, OK, OV],
) error {
	t, err := newTransformer(cluster, from.Name, to.Name, config)
	if err != nil {
		return err
	}
	defer t.output.close()
	defer t.input.close()
	in, out := from.format(), to.format()
	t.apply = func(ctx context.Context, raw *kgo.Record) ([]*kgo.Record, error) {
		record, err := in.decode(raw)
		if err != nil {
			return nil, err
		}
		messages, err := function(ctx, record)
		results := make([]*kgo.Record, len(messages))
		for i := 0; i < len(messages) && err == nil; i++ {
			results[i], err = out.encode(messages[i])
		}
		return results, err
	}
	return t.run(ctx)
}

type transformer struct {
	TransformConfig
	from, to string
	options  []kgo.Opt
	input    consumerChain
	output   producerChain
	apply    func(context.Context, *kgo.Record) ([]*kgo.Record, error)

	began    bool // The configuration has proved sound.
	failures int  // Since the last commit, or long wait for input.
}

func newTransformer(cluster Cluster, from, to string, c TransformConfig) (*transformer, error) {
	if c.Group == "" {
		return nil, errors.New("a transform needs a Group")
	} else if c.MaxRecords < 0 || c.Timeout < 0 {
		return nil, errors.New("negative MaxRecords or Timeout")
	}
	c.MaxRecords, c.Timeout, c.Logger = cmp.Or(c.MaxRecords, 500), cmp.Or(c.Timeout, 30*time.Second), cmp.Or(c.Logger, slog.Default())
	// The commit flushes, so lingering only makes the batches larger.
	options, err := ProducerConfig{Compression: c.Compression, Partitioner: c.Partitioner, Linger: 10 * time.Millisecond}.kafkaOptions()
	// The group fences a member that was given up, so the id need only be unique.
	options = append(options, kgo.ConsumerGroup(c.Group), kgo.TransactionalID(c.Group+"-"+rand.Text()), kgo.TransactionTimeout(c.Timeout))
	return &transformer{
		TransformConfig: c, from: from, to: to, options: clientOptions(cluster, slices.Concat(options, fetchOptions(false)), c.Options),
		input: consumerChain{c.ConsumerInterceptors, c.Logger}, output: producerChain{c.ProducerInterceptors, c.Logger},
	}, err
}

// run replaces a client that has failed. The new one has the same transactional
// id, which settles the old one's transaction, and reads from the group's offsets.
func (t *transformer) run(ctx context.Context) error {
	for {
		err := t.serve(ctx)
		_, overRecord := errors.AsType[*RecordError](err)
		switch t.failures++; {
		case ctx.Err() != nil:
			return nil
		case overRecord || !t.began || t.failures == transformTries:
			return err
		}
		t.Logger.Warn("a transform failed, and will go on from its last commit", "group", t.Group, "error", err)
		_ = sleep.For(ctx, backoff(100*time.Millisecond, t.failures)) // The next session ends with the context.
	}
}

func (t *transformer) serve(ctx context.Context) error {
	// The session forgets a loss that falls just as a transaction ends. It would
	// then commit the next one's output with no offsets, and so with no fencing.
	var lost atomic.Bool
	onLost := kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { lost.Store(true) })
	session, err := kgo.NewGroupTransactSession(append(slices.Clip(t.options), onLost)...)
	if err != nil {
		return err
	}
	defer session.Close()
	if _, err := requireTopics(ctx, session.Client(), t.from, t.to); err != nil {
		return err
	}
	t.began = true
	if _, _, err := session.Client().ProducerID(ctx); err != nil {
		return err
	}
	session.Client().AddConsumeTopics(t.from)
	for ctx.Err() == nil {
		idleSince := time.Now()
		fetches := session.PollRecords(ctx, t.MaxRecords)
		if err := fetchError(fetches); err != nil {
			if time.Since(idleSince) > t.Timeout { // With no input, no commit ends a run of failures.
				t.failures = 0
			}
			return err
		} else if lost.Load() {
			return errors.New("the group gave this member up")
		}
		if err := t.transact(ctx, session, fetches.Records()); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// transact returns nil also if a rebalance aborted the transaction, since the
// session has then rewound.
func (t *transformer) transact(ctx context.Context, session *kgo.GroupTransactSession, records []*kgo.Record) error {
	if err := session.Begin(); err != nil {
		return err
	}
	// A transaction that was left open would hold up readers until its timeout.
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.Timeout+closeTimeout)
	defer cancel()
	var sends sendOutcomes
	offsets := make(Offsets)
	var err error
	for i := 0; i < len(records) && err == nil; i++ {
		offsets[partitionOf(records[i])] = records[i].Offset + 1
		err = t.process(ctx, session, records[i], &sends)
	}
	if flushErr := session.Client().Flush(ending); err == nil {
		err = cmp.Or(flushErr, sends.firstError())
	}
	committed, endErr := session.End(ending, err == nil)
	if committed {
		t.failures = 0
		t.input.commit(offsets)
	}
	return cmp.Or(err, endErr)
}

func (t *transformer) process(ctx context.Context, session *kgo.GroupTransactSession, raw *kgo.Record, sends *sendOutcomes) error {
	if raw.Attrs.IsControl() {
		return nil
	}
	t.input.consume(ctx, raw)
	results, err := t.apply(raw.Context, raw)
	if err != nil {
		return &RecordError{raw, err}
	}
	for _, result := range results {
		result.Context = context.WithoutCancel(raw.Context)
		t.output.send(result)
		session.Produce(context.Background(), result, func(result *kgo.Record, err error) {
			t.output.ack(result, err)
			sends.add(result, err)
		})
	}
	return nil
}

// sendOutcomes keeps the first failure among a transaction's sends.
type sendOutcomes struct {
	mu  sync.Mutex
	err error
}

func (s *sendOutcomes) add(raw *kgo.Record, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil && err != nil {
		s.err = fmt.Errorf("send to %s: %w", raw.Topic, err)
	}
}

func (s *sendOutcomes) firstError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}
