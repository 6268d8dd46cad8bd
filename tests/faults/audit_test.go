//go:build linux

package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// probe has new clients do one of everything: write to every partition and read
// that back, commit a transaction and an offset, and hear from every coordinator.
// It returns the step that took longest.
func (w *workload) probe(ctx context.Context) (slowest string, err error) {
	client := w.client()
	defer client.Close()
	name := fmt.Sprint("probe-", w.serial.Add(1))
	var steps errgroup.Group
	var last atomic.Pointer[string]
	step := func(what string, attempt func(context.Context) error) {
		steps.Go(func() error {
			defer last.Store(&what)
			if err := retry(ctx, attempt); err != nil {
				return fmt.Errorf("%s: %w", what, err)
			}
			return nil
		})
	}
	for _, p := range partitionsOf(allTopics()...) {
		step(p.String(), func(ctx context.Context) error { return w.writeAndRead(ctx, client, name, p) })
	}
	step("offset commit", func(ctx context.Context) error { return w.commitOffset(ctx, client, "probe") })
	step("coordinators", func(ctx context.Context) error {
		admin := kadm.NewClient(client)
		_, groupsErr := admin.ListGroups(ctx)
		_, err := admin.ListTransactions(ctx, nil, nil)
		return errors.Join(groupsErr, err)
	})
	step("transaction", func(ctx context.Context) error {
		transactor := w.transactor("probe")
		defer transactor.Close()
		return w.transaction(ctx, transactor, "probe", partitionsOf(txnTopic), kgo.TryCommit)
	})
	err = steps.Wait()
	return *last.Load(), err
}

func (w *workload) writeAndRead(ctx context.Context, client *kgo.Client, name string, p Partition) error {
	defer context.AfterFunc(ctx, client.Close)()
	done := make(chan Send, 1)
	w.send(client, name, p, func(s Send) { done <- s })
	sent := <-done
	if sent.Outcome != Done {
		return errors.New("the write was not acknowledged")
	}
	return retry(ctx, func(ctx context.Context) error {
		leader, _, err := client.PartitionLeader(p.Topic, p.Index)
		if err != nil {
			return err
		}
		fetched, err := fetch(ctx, client, leader, p, sent.Offset, kgo.ReadUncommitted())
		if err != nil || len(fetched.records) == 0 {
			client.ForceMetadataRefresh()
			return cmp.Or(err, errors.New("the write cannot be read"))
		}
		return nil
	})
}

// fetched is one node's answer for one partition.
type fetched struct {
	records                  []Record
	start, next, stable, end int64
}

// fetch asks one node, and follows no redirect.
func fetch(ctx context.Context, client *kgo.Client, node int32, p Partition, offset int64, isolation kgo.IsolationLevel) (fetched, error) {
	metadata := kmsg.NewPtrMetadataRequest()
	metadata.Topics = []kmsg.MetadataRequestTopic{{Topic: &p.Topic}}
	listed, err := metadata.RequestWith(ctx, client.Broker(int(node)))
	if err != nil {
		return fetched{}, err
	}
	position := kmsg.NewFetchRequestTopicPartition()
	position.Partition, position.FetchOffset, position.PartitionMaxBytes = p.Index, offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, TopicID: listed.Topics[0].TopicID, Partitions: []kmsg.FetchRequestTopicPartition{position}}}
	if isolation == kgo.ReadCommitted() {
		request.IsolationLevel = 1
	}
	response, err := request.RequestWith(ctx, client.Broker(int(node)))
	if err != nil || len(response.Topics) == 0 {
		return fetched{}, cmp.Or(err, errors.New("the fetch was refused"))
	}
	answer := &response.Topics[0].Partitions[0]
	parsed, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Offset: offset, IsolationLevel: isolation, Topic: p.Topic, Partition: p.Index,
	}, answer, kgo.DefaultDecompressor(), nil)
	result := fetched{start: answer.LogStartOffset, next: next, stable: answer.LastStableOffset, end: answer.HighWatermark}
	for _, r := range parsed.Records {
		result.records = append(result.records, parseRecord(r))
	}
	return result, cmp.Or(kerr.ErrorForCode(answer.ErrorCode), parsed.Err)
}

// finish stops the clients and reads the final logs. Consumers must reach their ends.
func (w *workload) finish() {
	w.stopWriters()
	for _, name := range []string{"transactor-1", "transactor-2"} {
		await(w.t, "open transactions to be aborted", func(ctx context.Context) error {
			successor := w.transactor(name)
			defer successor.Close()
			_, _, err := successor.ProducerID(ctx)
			return err
		})
	}
	w.network.sever(func(l link) bool { return l.from == clients })
	w.awaitInSync()
	for _, p := range partitionsOf(allTopics()...) {
		logs := w.readEveryReplica(p)
		w.history.Found(logs...)
		if records := logs[0].Records; w.history.Topics[p.Topic] == (Cleanup{}) && len(records) > 0 {
			w.awaitReaders(records[len(records)-1])
		}
	}
	w.stopReaders()
}

func (w *workload) awaitReaders(last Record) {
	for _, reader := range []string{loneReader, groupReader} {
		await(w.t, reader+" to catch up", func(context.Context) error {
			if offset, ok := w.reached.Load(readerAt{reader, last.Partition}); !ok || offset.(int64) < last.Offset {
				return fmt.Errorf("it is at offset %v of %v, not %d", offset, last.Partition, last.Offset)
			}
			return nil
		})
	}
}

// readEveryReplica makes each replica of a partition the leader, and reads it whole.
func (c *cluster) readEveryReplica(p Partition) (logs []Log) {
	c.t.Helper()
	client := c.client()
	defer client.Close()
	replicas := c.replicas(p)
	for i, node := range replicas {
		await(c.t, fmt.Sprintf("node %d to serve all of %v", node, p), func(ctx context.Context) error {
			if err := c.assign(ctx, p, slices.Concat(replicas[i:], replicas[:i])); err != nil {
				return err
			}
			log, err := c.readLog(ctx, client, node, p)
			if err == nil {
				logs = append(logs, log)
			}
			return err
		})
	}
	return logs
}

func (c *cluster) readLog(ctx context.Context, client *kgo.Client, node int32, p Partition) (Log, error) {
	log := Log{Partition: p, Node: node}
	starts, err := c.admin.ListStartOffsets(ctx, p.Topic)
	if err := cmp.Or(err, starts.Error()); err != nil {
		return log, err
	}
	// A new leader refuses to list the end until it is sure of it.
	ends, err := c.admin.ListEndOffsets(ctx, p.Topic)
	if err := cmp.Or(err, ends.Error()); err != nil {
		return log, err
	}
	log.Start = starts[p.Topic][p.Index].Offset
	for offset := log.Start; ; {
		got, err := fetch(ctx, client, node, p, offset, kgo.ReadCommitted())
		switch log.Records = append(log.Records, got.records...); {
		case err != nil:
			return log, err
		case got.next >= max(got.end, ends[p.Topic][p.Index].Offset):
			log.At = time.Now()
			return log, nil
		case got.next == offset:
			return log, fmt.Errorf("reading stops at offset %d, with the last stable one %d and the end %d", offset, got.stable, got.end)
		}
		offset = got.next
	}
}
