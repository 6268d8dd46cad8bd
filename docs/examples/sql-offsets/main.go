// Sql-offsets keeps a consumer's offsets in the SQL transaction that holds its
// results, so each deposit counts exactly once, whenever the consumer fails.
//
// It is a module of its own, to keep SQLite out of Troupe's dependencies.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/client"
)

const schema = `
CREATE TABLE balances (account TEXT PRIMARY KEY, amount INTEGER NOT NULL);
CREATE TABLE offsets (topic TEXT, part INTEGER, next INTEGER NOT NULL, PRIMARY KEY (topic, part));`

var (
	deposits = client.Topic[string, int]{Name: "deposits", Partitions: 2}

	errCrash = errors.New("crashed before the commit")
)

func main() {
	dir, err := os.MkdirTemp("", "troupe-example-")
	if err == nil {
		err = errors.Join(run(context.Background(), dir), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string) (err error) {
	node, err := troupe.Start(ctx, troupe.Config{DataDir: filepath.Join(dir, "troupe")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	db, err := sql.Open("sqlite", filepath.Join(dir, "bank.db"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	db.SetMaxOpenConns(1) // SQLite takes one writer, and would refuse a reader beside it.

	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}
	if err := deposit(ctx, node, "savings", 1, 10, 100, 1000); err != nil {
		return err
	}
	for _, crashAt := range []int{100, 0} {
		outcome := bookUntil(ctx, node, db, 1000, crashAt)
		var balance int
		if err := db.QueryRowContext(ctx, `SELECT amount FROM balances`).Scan(&balance); err != nil {
			return errors.Join(outcome, err)
		}
		fmt.Printf("balance %d, error: %v\n", balance, outcome)
	}
	return nil
}

func deposit(ctx context.Context, cluster client.Cluster, account string, amounts ...int) error {
	if err := deposits.Ensure(ctx, cluster); err != nil {
		return err
	}
	producer, err := client.NewProducer(cluster, deposits, client.ProducerConfig{})
	if err != nil {
		return err
	}
	for _, amount := range amounts {
		producer.SendAsync(ctx, client.Message[string, int]{Key: account, Value: amount}, nil)
	}
	return producer.Close()
}

// bookUntil books deposits up to the one of the last amount.
func bookUntil(ctx context.Context, cluster client.Cluster, db *sql.DB, last, crashAt int) (err error) {
	consumer, err := client.NewConsumer(ctx, cluster, deposits, client.ConsumerConfig{
		Group:        "bank",
		ManualCommit: true, // And it never does: the group only shares out the partitions.
		Listener: client.RebalanceListener{Assigned: func(ctx context.Context, partitions []client.TopicPartition) (client.Offsets, error) {
			return loadOffsets(ctx, db, partitions)
		}},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, consumer.Close()) }()
	for record, err := range consumer.Records(ctx) {
		if err == nil {
			err = book(ctx, db, record, record.Value == crashAt)
		}
		if err != nil || record.Value == last {
			return err
		}
	}
	return ctx.Err()
}

func loadOffsets(ctx context.Context, db *sql.DB, partitions []client.TopicPartition) (client.Offsets, error) {
	offsets := make(client.Offsets)
	for _, p := range partitions {
		var next int64
		err := db.QueryRowContext(ctx, `SELECT next FROM offsets WHERE topic = ? AND part = ?`, p.Topic, p.Partition).Scan(&next)
		if err == nil {
			offsets[p] = next
		} else if !errors.Is(err, sql.ErrNoRows) {
			return nil, err
		}
	}
	return offsets, nil
}

func book(ctx context.Context, db *sql.DB, record *client.Record[string, int], crash bool) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // After a commit it does nothing.

	// The offset only moves on, so a member that has lost the partition, and does
	// not know it yet, cannot book what its successor has.
	result, err := tx.ExecContext(ctx, `INSERT INTO offsets VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET next = excluded.next WHERE next < excluded.next`,
		record.Topic, record.Partition, record.Offset+1)
	if err != nil {
		return err
	}
	if moved, err := result.RowsAffected(); err != nil || moved == 0 {
		return errors.Join(errors.New("the record was booked already"), err)
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO balances VALUES (?, ?) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount`,
		record.Key, record.Value); err != nil {
		return err
	}
	if crash {
		return errCrash
	}
	return tx.Commit()
}
