package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/troupe-broker/troupe/internal/feed"
)

const (
	// A transaction takes the deliveries that are waiting, up to this many.
	deliveriesPerTransaction = 64
	deliveriesWaiting        = 16
)

// errDiverged says that the cluster's positions are not any that this run wrote.
var errDiverged = errors.New("the positions in the cluster have changed")

// delivery is events from a file, and the positions that hold once they are in.
type delivery struct {
	batch
	changes positions
}

func (c *Collector) collectFiles(ctx context.Context) error {
	sending, cancel := withGrace(ctx)
	defer cancel()
	k := &committer{cluster: c.cluster, id: c.state.id, delivered: &c.delivered}
	defer k.disconnect()
	err := c.cluster.persist(ctx, func() (err error) {
		k.committed, err = k.connect(ctx)
		return err
	})
	for err == nil {
		deliveries := make(chan delivery, deliveriesWaiting)
		t := newTailer(c, k.committed, deliveries)
		group, reading := errgroup.WithContext(ctx)
		group.Go(func() error {
			defer close(deliveries)
			return unlessStopped(reading, t.run(reading))
		})
		group.Go(func() error { return k.run(sending, deliveries) })
		if err = group.Wait(); !errors.Is(err, errDiverged) {
			break
		}
		c.around.Logger.Warn("the cluster has lost this collector's positions, or another collector has the same id; carrying on from the positions it has", "id", k.id)
		err = nil
	}
	return err
}

// committer writes lines and positions in transactions.
type committer struct {
	cluster   *cluster
	id        string
	delivered *atomic.Int64
	client    *kgo.Client // Nil after a failure.
	committed positions
	records   feed.Records
}

// connect fences any earlier producer of this id, which settles its transaction,
// and returns the positions that then stand.
func (k *committer) connect(ctx context.Context) (found positions, err error) {
	k.disconnect()
	transactionalID := "troupe-collect-" + k.id
	if k.client, err = k.cluster.newProducer(kgo.TransactionalID(transactionalID), kgo.TransactionTimeout(attemptTimeout)); err != nil {
		return nil, err
	}
	attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	// All that came before is settled once a reader is given this record.
	bookmark := &kgo.Record{Topic: PositionsTopic, Key: []byte(k.id), Value: []byte("started")}
	if err = ensurePositionsTopic(attempt, k.client); err == nil {
		err = k.transact(attempt, func(produce func(*kgo.Record)) { produce(bookmark) })
	}
	if err == nil {
		found, err = k.cluster.readPositions(ctx, k.id, bookmark.Offset)
	}
	if errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
		err = fmt.Errorf("transactional id %s: %w", transactionalID, kerr.TransactionalIDAuthorizationFailed)
	}
	if err != nil {
		k.disconnect()
	}
	return found, err
}

func (k *committer) disconnect() {
	if k.client != nil {
		k.client.Close()
		k.client = nil
	}
}

// transact leaves the outcome unknown if it fails.
func (k *committer) transact(ctx context.Context, fill func(produce func(*kgo.Record))) error {
	client := k.client
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, client.Close)() // Not every wait in the client heeds a context.
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	var failure atomic.Pointer[error]
	promise := func(r *kgo.Record, err error) {
		if err != nil {
			failure.CompareAndSwap(nil, new(fmt.Errorf("topic %q: %w", r.Topic, err)))
		}
	}
	fill(func(r *kgo.Record) { client.Produce(context.Background(), r, promise) })
	err := cmp.Or(client.Flush(ctx), ctx.Err())
	if failed := failure.Load(); failed != nil && err == nil {
		_ = client.EndTransaction(ctx, kgo.TryAbort) // Or else the next connect does, or its timeout.
		return *failed
	} else if err != nil {
		return err
	}
	return client.EndTransaction(ctx, kgo.TryCommit)
}

func (k *committer) run(ctx context.Context, deliveries <-chan delivery) error {
	for first := range deliveries {
		if err := k.commit(ctx, first, deliveries); err != nil {
			return err
		}
	}
	return nil
}

// commit delivers first and what is waiting behind it, exactly once. It keeps them
// until it knows that they are in, so the files need not outlast an outage.
func (k *committer) commit(ctx context.Context, first delivery, waiting <-chan delivery) error {
	batches, changes := []batch{first.batch}, first.changes
	fill := func(produce func(*kgo.Record)) {
		for i := 0; i < len(batches); i++ {
			batches[i].each(&k.records, produce)
			if len(waiting) > 0 && len(batches) < deliveriesPerTransaction {
				next := <-waiting
				batches = append(batches, next.batch)
				maps.Copy(changes, next.changes)
			}
		}
		for number, p := range changes {
			produce(positionRecord(k.id, number, p))
		}
	}
	err := k.cluster.persist(ctx, func() error {
		if k.client == nil {
			if done, err := k.reconnect(ctx, changes); done || err != nil {
				return err
			}
		}
		err := k.transact(ctx, fill)
		if err != nil {
			k.disconnect()
		}
		return err
	})
	if err != nil {
		return err
	}
	k.committed.apply(changes)
	for _, b := range batches {
		k.delivered.Add(int64(len(b.events)))
	}
	return nil
}

// reconnect learns from the positions whether the transaction that failed was committed.
func (k *committer) reconnect(ctx context.Context, changes positions) (committed bool, err error) {
	found, err := k.connect(ctx)
	if err != nil || maps.Equal(found, k.committed) {
		return false, err
	}
	if k.committed.apply(changes); maps.Equal(found, k.committed) {
		return true, nil
	}
	k.committed = found
	return false, lastingError{errDiverged}
}
