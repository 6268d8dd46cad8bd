// Command exactly-once copies lines such as 张三,1,1980-10-09 from ods_user to
// dwd_user, with 1 turned into 男 and 0 into 女.
//
//	go run ./docs/examples/exactly-once --brokers 127.0.0.1:9092
//
// Each poll's output and its offsets are one transaction. Kill the job, or any
// broker, at any moment: after a restart each line is in dwd_user exactly once.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	job    = "ods-to-dwd"
	input  = "ods_user"
	output = "dwd_user"
)

func main() {
	brokers := flag.String("brokers", "127.0.0.1:9092", "the brokers, as `HOST:PORT,...`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, strings.Split(*brokers, ","))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// run copies until ctx ends or something fails.
func run(ctx context.Context, brokers []string) error {
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(brokers...),
		kgo.ConsumeTopics(input),
		kgo.ConsumerGroup(job),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// Under these two ids a restarted job takes over at once: it gets the
		// partitions of its predecessor, and aborts what that left open.
		kgo.InstanceID(job),
		kgo.TransactionalID(job),
	)
	if err != nil {
		return err
	}
	defer session.Close()
	// The offsets cannot be read while the predecessor's transaction holds them.
	if _, _, err := session.Client().ProducerID(ctx); err != nil {
		return err
	}

	for {
		fetches := session.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return err
		}
		// An interrupt lets the transaction under way finish.
		if err := transact(context.WithoutCancel(ctx), session, fetches.Records()); err != nil {
			return err
		}
	}
}

// transact makes the records' output and offsets visible together, or neither.
func transact(ctx context.Context, session *kgo.GroupTransactSession, records []*kgo.Record) error {
	if err := session.Begin(); err != nil {
		return err
	}
	failure := send(ctx, session, records)
	// After a rebalance End aborts and rewinds, so the records are polled again.
	_, err := session.End(ctx, kgo.TransactionEndTry(failure == nil))
	return errors.Join(failure, err)
}

func send(ctx context.Context, session *kgo.GroupTransactSession, records []*kgo.Record) error {
	var sends kgo.FirstErrPromise
	for _, r := range records {
		line, err := translate(string(r.Value))
		if err != nil {
			return fmt.Errorf("%s, partition %d, offset %d: %w", r.Topic, r.Partition, r.Offset, err)
		}
		session.Produce(ctx, &kgo.Record{Topic: output, Key: r.Key, Value: []byte(line)}, sends.Promise())
	}
	return sends.Err()
}

func translate(line string) (string, error) {
	fields := strings.Split(line, ",")
	if len(fields) != 3 {
		return "", fmt.Errorf("%q is not NAME,SEX,BIRTHDAY", line)
	}
	switch strings.TrimSpace(fields[1]) {
	case "1":
		fields[1] = "男"
	case "0":
		fields[1] = "女"
	default:
		return "", fmt.Errorf("the sex in %q is neither 1 nor 0", line)
	}
	return strings.Join(fields, ","), nil
}
