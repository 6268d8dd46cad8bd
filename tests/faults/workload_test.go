//go:build linux

package faults

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/sleep"
)

const (
	replicationFactor  = 3
	partitionsPerTopic = 2
	// pace is the mean pause between one client's operations.
	pace = 150 * time.Millisecond
)

// The topics. Transactions go to the first two, plain sends to all but the first.
const (
	txnTopic       = "transactional"
	mixedTopic     = "mixed"
	compactedTopic = "compacted"
	expiringTopic  = "expiring"
	retention      = 15 * time.Second
)

func partitionsOf(topics ...string) (all []Partition) {
	for _, topic := range topics {
		for index := range int32(partitionsPerTopic) {
			all = append(all, Partition{topic, index})
		}
	}
	return all
}

func allTopics() []string { return []string{txnTopic, mixedTopic, compactedTopic, expiringTopic} }

// workload is the clients that keep a cluster busy and a History of it.
type workload struct {
	*cluster
	history *History
	serial  atomic.Int64
	// reached holds, for each reader and partition, the last offset read.
	reached sync.Map

	stopWriters, stopReaders func()
}

type readerAt struct {
	reader string
	Partition
}

func startWorkload(c *cluster) *workload {
	w := &workload{cluster: c, history: &History{Topics: map[string]Cleanup{
		compactedTopic: {Compact: true}, expiringTopic: {Retention: retention},
	}}}
	for _, topic := range allTopics() {
		c.createTopic(topic, partitionsPerTopic, map[string]map[string]*string{
			compactedTopic: {"cleanup.policy": new("compact"), "segment.ms": new("3000"), "min.cleanable.dirty.ratio": new("0.1")},
			expiringTopic:  {"retention.ms": new(fmt.Sprint(retention.Milliseconds())), "segment.ms": new("3000")},
		}[topic])
	}
	w.stopWriters = launch(map[string]func(context.Context, string){
		"idempotent-1": w.produce, "idempotent-2": w.produce,
		"transactor-1": w.transact, "transactor-2": w.transact,
		"committer-1": w.commitOffsets, "committer-2": w.commitOffsets,
	})
	w.stopReaders = launch(map[string]func(context.Context, string){
		loneReader: w.consumeAlone, "member-1": w.consumeInGroup, "member-2": w.consumeInGroup,
	})
	return w
}

func (c *cluster) createTopic(name string, partitions int32, configs map[string]*string) {
	await(c.t, "a topic", func(ctx context.Context) error {
		_, err := c.admin.CreateTopic(ctx, partitions, int16(min(replicationFactor, len(c.nodes))), configs, name)
		if errors.Is(err, kerr.TopicAlreadyExists) {
			return nil
		}
		return err
	})
}

func launch(named map[string]func(ctx context.Context, name string)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for name, run := range named {
		running.Go(func() { run(ctx, name) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func rest(ctx context.Context) bool { return sleep.For(ctx, rand.N(2*pace)) == nil }

func pick[T any](from []T) T { return from[rand.N(len(from))] }

// newSend returns a send of unknown outcome, and its record.
func (w *workload) newSend(producer string, to Partition) (Send, *kgo.Record) {
	const keys, maxPadding, maxBulk = 20, 200, 128 << 10
	s := Send{Outcome: Unknown, At: time.Now(), Record: Record{
		Partition: to, Key: strconv.Itoa(rand.N(keys)), Value: Value{producer, int(w.serial.Add(1))},
	}}
	value := fmt.Appendf(nil, "%s %d %s", producer, s.Serial, strings.Repeat("x", rand.N(maxPadding)))
	if to.Topic == expiringTopic && rand.N(8) == 0 { // Large batches are fetched in another way.
		bulk := make([]byte, rand.N(maxBulk))
		_, _ = cryptorand.Read(bulk) // It never fails, and no client can compress it.
		value = append(value, bulk...)
	}
	return s, &kgo.Record{Topic: to.Topic, Partition: to.Index, Key: []byte(s.Key), Value: value, Timestamp: s.At}
}

func parseRecord(r *kgo.Record) Record {
	parsed := Record{Partition: Partition{r.Topic, r.Partition}, Offset: r.Offset, Key: string(r.Key)}
	_, _ = fmt.Sscan(string(r.Value), &parsed.Producer, &parsed.Serial) // Garbage is a value never sent.
	return parsed
}

// send produces one record, and tells done once the history has the outcome.
func (w *workload) send(client *kgo.Client, producer string, to Partition, done func(Send)) {
	s, record := w.newSend(producer, to)
	client.Produce(context.Background(), record, func(r *kgo.Record, err error) {
		if err == nil {
			s.Offset, s.Outcome = r.Offset, Done
		}
		w.history.Sent(s)
		done(s)
	})
}

// produce keeps several batches in flight, and retries each until it is acknowledged.
func (w *workload) produce(ctx context.Context, name string) {
	client := w.client()
	var pending sync.WaitGroup
	for rest(ctx) {
		for range 1 + rand.N(4) {
			pending.Add(1)
			w.send(client, name, pick(partitionsOf(mixedTopic, mixedTopic, compactedTopic, expiringTopic)), func(Send) { pending.Done() })
		}
	}
	client.Close()
	pending.Wait()
}

// transact commits and aborts transactions. After any error it starts over with
// a new client, as a restarted application would.
func (w *workload) transact(ctx context.Context, name string) {
	for ctx.Err() == nil {
		client := w.transactor(name)
		for rest(ctx) {
			targets := make([]Partition, 2+rand.N(3))
			for i := range targets {
				targets[i] = pick(partitionsOf(txnTopic, mixedTopic))
			}
			attempt, cancel := context.WithTimeout(ctx, 8*time.Second)
			err := w.transaction(attempt, client, name, targets, rand.N(4) > 0)
			if cancel(); err != nil {
				break
			}
		}
		client.Close()
	}
}

func (w *workload) transactor(name string) *kgo.Client {
	return w.client(kgo.TransactionalID(name), kgo.TransactionTimeout(10*time.Second))
}

// transaction sends to each target, and commits or aborts. An error spoils the client.
func (w *workload) transaction(ctx context.Context, client *kgo.Client, name string, targets []Partition, commit kgo.TransactionEndTry) error {
	defer context.AfterFunc(ctx, client.Close)() // Nothing else ends a send that is in flight.
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	sends, records := make([]Send, len(targets)), make([]*kgo.Record, len(targets))
	for i, target := range targets {
		sends[i], records[i] = w.newSend(name, target)
	}
	outcome, err := Failed, client.ProduceSync(ctx, records...).FirstErr()
	if err == nil {
		if err = client.EndTransaction(ctx, commit); commit && err == nil {
			outcome = Done
		} else if commit {
			outcome = Unknown
		}
	}
	for i := range sends {
		sends[i].Txn, sends[i].Outcome, sends[i].Offset = sends[0].Value.String(), outcome, records[i].Offset
	}
	w.history.Sent(sends...)
	return err
}

// commitOffsets commits a rising offset for a group with no members, and fetches it back.
func (w *workload) commitOffsets(ctx context.Context, group string) {
	client := w.client(kgo.RequestRetries(0)) // A retry could be overtaken by its original.
	defer client.Close()
	for rest(ctx) {
		attempt, cancel := context.WithTimeout(ctx, 3*time.Second)
		if rand.N(2) == 0 {
			_ = w.commitOffset(attempt, client, group) // The history has it.
		} else {
			w.fetchOffset(attempt, client, group)
		}
		cancel()
	}
}

func (w *workload) commitOffset(ctx context.Context, client *kgo.Client, group string) error {
	op := OffsetOp{Group: group, Offset: w.serial.Add(1), Outcome: Unknown}
	var offsets kadm.Offsets
	offsets.AddOffset(mixedTopic, 0, op.Offset, -1)
	err := kadm.NewClient(client).CommitAllOffsets(ctx, group, offsets)
	if err == nil {
		op.Outcome = Done
	}
	w.history.Offsets(op)
	return err
}

func (w *workload) fetchOffset(ctx context.Context, client *kgo.Client, group string) {
	op := OffsetOp{Group: group, Fetch: true, Offset: -1, Outcome: Failed}
	if offsets, err := kadm.NewClient(client).FetchOffsets(ctx, group); cmp.Or(err, offsets.Error()) == nil {
		op.Outcome = Done
		if committed, ok := offsets.Lookup(mixedTopic, 0); ok {
			op.Offset = committed.At
		}
	}
	w.history.Offsets(op)
}

const loneReader, groupReader = "lone-consumer", "group"

func (w *workload) consumeAlone(ctx context.Context, name string) {
	w.consume(ctx, Read{Reader: name}, kgo.ConsumeTopics(allTopics()...))
}

// consumeInGroup leaves and joins again now and then, to cause rebalances.
func (w *workload) consumeInGroup(ctx context.Context, _ string) {
	for ctx.Err() == nil {
		stay, cancel := context.WithTimeout(ctx, 10*time.Second+rand.N(30*time.Second))
		w.consume(stay, Read{Reader: groupReader, InGroup: true}, kgo.ConsumeTopics(txnTopic, mixedTopic), kgo.ConsumerGroup(groupReader),
			kgo.SessionTimeout(6*time.Second), kgo.RebalanceTimeout(6*time.Second), kgo.HeartbeatInterval(time.Second), kgo.AutoCommitInterval(time.Second))
		cancel()
	}
}

func (w *workload) consume(ctx context.Context, read Read, opts ...kgo.Opt) {
	client := w.client(opts...)
	defer client.Close()
	for sleep.For(ctx, pace/3) == nil {
		for records := client.PollFetches(ctx).RecordIter(); !records.Done(); {
			read.Record = parseRecord(records.Next())
			w.history.Read(read)
			w.reached.Store(readerAt{read.Reader, read.Partition}, read.Offset)
		}
	}
}
