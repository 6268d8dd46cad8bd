package load

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Transactions is what a run of transactional producers achieved.
type Transactions struct {
	Outcome           // Of whole transactions, from begin to the end of commit.
	Commits Latencies // Of the commit call alone.
}

// Transact has each producer commit transactions of one record per partition
// for the duration, and calls ended. It then checks that a read_committed
// consumer sees them all.
func Transact(ctx context.Context, topic Topic, producers, recordBytes int, duration time.Duration, ended func(records int64)) (Transactions, error) {
	clients, err := newFleet(ctx, topic.Brokers, producers, func(i int) []kgo.Opt {
		return []kgo.Opt{
			kgo.TransactionalID(fmt.Sprintf("%s-%d", topic.Name, i)),
			kgo.ManualFlushing(), // A transaction's records travel in one request.
		}
	})
	if err != nil {
		return Transactions{}, err
	}
	defer clients.close()

	transactors := make([]transactor, producers)
	outcome, err := clients.repeat(ctx, duration, func(ctx context.Context, i int, client *kgo.Client) error {
		return transactors[i].transact(ctx, client, topic, recordBytes)
	})
	if err != nil {
		return Transactions{}, fmt.Errorf("transact: %w", err)
	}
	result := Transactions{Outcome: outcome}
	var committed Tally
	for _, t := range transactors {
		committed.Merge(t.written)
		result.Commits = append(result.Commits, t.commits[1:]...) // The first round is not measured.
	}
	ended(committed.Records)
	_, err = Consume(ctx, topic, committed, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	return result, err
}

// A transactor is the history of one transactional producer.
type transactor struct {
	written Tally
	commits Latencies
}

func (t *transactor) transact(ctx context.Context, client *kgo.Client, topic Topic, recordBytes int) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	var acknowledged kgo.FirstErrPromise
	for partition := range int32(topic.Partitions) {
		value := randomValue(recordBytes)
		t.written.Add(value)
		client.Produce(ctx, &kgo.Record{Topic: topic.Name, Partition: partition, Value: value}, acknowledged.Promise())
	}
	if err := client.Flush(ctx); err != nil {
		return err
	}
	if err := acknowledged.Err(); err != nil {
		return err
	}
	began := time.Now()
	err := client.EndTransaction(ctx, kgo.TryCommit)
	t.commits = append(t.commits, time.Since(began))
	return err
}
