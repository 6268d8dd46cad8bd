package main

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
	"github.com/troupe-broker/troupe/troupetest"
)

func TestAJobThatFailsMidwayShowsNothingAndMovesNoOffset(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cluster := troupetest.Start(t)
	client := cluster.Client(kgo.DefaultProduceTopic(input), kgo.ManualFlushing(),
		kgo.ConsumeTopics(output), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMaxAge(time.Second))
	admin := kadm.NewClient(client)
	_, err := admin.CreateTopics(ctx, 1, 1, nil, input, output)
	wire.Check(t, err)
	// Lines that are flushed together are one batch, and so one transaction.
	write := func(lines ...string) {
		for _, line := range lines {
			client.Produce(ctx, kgo.StringRecord(line), nil)
		}
		wire.Check(t, client.Flush(ctx))
	}
	expectOffset := func(want int64) {
		// The output's marker may be written before the group's. The partition is
		// named because a fetch of all omits one whose first commit is pending.
		request := kmsg.NewPtrOffsetFetchRequest()
		request.Group, request.RequireStable = job, true
		request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: input, Partitions: []int32{0}}}
		var fetched kmsg.OffsetFetchResponseTopicPartition
		wire.Await(t, "a stable offset", func() bool {
			response, err := request.RequestWith(ctx, client)
			wire.Check(t, err)
			wire.Check(t, kerr.ErrorForCode(response.ErrorCode))
			fetched = response.Topics[0].Partitions[0]
			return fetched.ErrorCode != kerr.UnstableOffsetCommit.Code
		})
		wire.Check(t, kerr.ErrorForCode(fetched.ErrorCode))
		wire.Expect(t, "committed offset", fetched.Offset, want)
	}

	write("张三,1,1980-10-09", "李四,0,1985-11-01")
	failure := make(chan error, 1)
	go func() { failure <- run(ctx, cluster.Addrs()) }()
	wire.Expect(t, "output", readUntil(ctx, t, client, "李四,女,1985-11-01"), []string{"张三,男,1980-10-09", "李四,女,1985-11-01"})
	expectOffset(2)

	write("王五,1,1990-01-02", "赵六,2,1991-03-04")
	if err := <-failure; err == nil || !strings.Contains(err.Error(), "offset 3") {
		t.Fatalf("the job ended with %v, want an error about offset 3", err)
	}
	wire.Check(t, cluster.Client().ProduceSync(ctx, &kgo.Record{Topic: output, Value: []byte("end")}).FirstErr())
	wire.Expect(t, "output of the failed transaction", readUntil(ctx, t, client, "end"), []string{"end"})
	expectOffset(2)
}

func readUntil(ctx context.Context, t *testing.T, client *kgo.Client, last string) (lines []string) {
	t.Helper()
	for !slices.Contains(lines, last) {
		fetches := client.PollFetches(ctx)
		wire.Check(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { lines = append(lines, string(r.Value)) })
	}
	return lines
}
