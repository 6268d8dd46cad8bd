package client_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/client"
	"github.com/troupe-broker/troupe/troupetest"
)

// copyWith runs a transform that copies the topic, calling visit for each record.
// The function returned stops it.
func (f *fixture) copyWith(to topic, config client.TransformConfig, visit func(*record)) (stop func()) {
	config.Group, config.MaxRecords, config.Options, config.Logger = "g", 10, quickRebalances(), new(journal).logger()
	ctx, cancel := context.WithCancel(f.ctx)
	ended := make(chan error)
	go func() {
		ended <- client.Transform(ctx, f, f.topic, to, config, func(_ context.Context, r *record) ([]message, error) {
			visit(r)
			return []message{{Value: r.Value, Partition: &r.Partition}}, nil
		})
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			f.Error(err)
		}
	})
	f.Cleanup(stop)
	return stop
}

// expectCopy checks that each partition has the numbers below count, once and in order.
func (f *fixture) expectCopy(to topic, count int) {
	f.Helper()
	for p := range to.Partitions {
		f.send(p, "end")
	}
	copied := make(map[int32][]string)
	for _, r := range f.records(f.consumer(to, client.ConsumerConfig{}), int(to.Partitions)*(count+1)) {
		copied[r.Partition] = append(copied[r.Partition], r.Value)
	}
	for p := range to.Partitions {
		f.equal(copied[p], append(numbers(0, count), "end"))
	}
}

func TestATransformThatFailsAbortsAndTheNextGoesOn(t *testing.T) {
	f := newFixture(t, 1)
	out := f.newTopic("out", 1)
	f.send(0, numbers(0, 30)...)
	failure := errors.New("cannot price it")
	err := client.Transform(f.ctx, f, f.topic, out, client.TransformConfig{Group: "g", MaxRecords: 10}, func(_ context.Context, r *record) ([]message, error) {
		if r.Value == "15" {
			return nil, failure
		}
		return []message{{Value: r.Value}}, nil
	})
	if bad, ok := errors.AsType[*client.RecordError](err); !ok || bad.Record.Offset != 15 || !errors.Is(err, failure) {
		t.Fatalf("got %v", err)
	}
	f.equal(f.read(f.consumer(out, client.ConsumerConfig{ReadUncommitted: true}), 15), numbers(0, 15))

	var committed atomic.Int64
	f.copyWith(out, client.TransformConfig{ConsumerInterceptors: []client.ConsumerInterceptor{{
		OnCommit: func(offsets client.Offsets) { committed.Store(offsets[partition(0)]) },
	}}}, func(*record) {})
	f.expectCopy(out, 30)
	f.await("the interceptor", func() bool { return committed.Load() == 31 })
}

func TestATransformRewindsAfterItsTransactionTimesOut(t *testing.T) {
	f := newFixture(t, 1)
	out := f.newTopic("out", 1)
	f.send(0, numbers(0, 10)...)
	admin := kadm.NewClient(f.Client())
	var stalls journal
	f.copyWith(out, client.TransformConfig{Timeout: 2 * time.Second}, func(r *record) {
		if r.Value != "5" {
			return
		}
		stalls.add("stall")
		for stalls.count("stall") == 1 && f.ctx.Err() == nil {
			if aborted, _ := admin.ListTransactions(f.ctx, nil, []string{"CompleteAbort"}); len(aborted) > 0 {
				return
			}
			time.Sleep(50 * time.Millisecond)
		}
	})
	f.expectCopy(out, 10)
	if stalls.count("stall") < 2 {
		t.Error("the input was not read again")
	}
}

func TestTransformsStayExactThroughRebalancesAndFailover(t *testing.T) {
	t.Parallel()
	f := on(t, troupetest.StartCluster(t, fewCoordinators()...), 2)
	out := f.newTopic("out", 2)
	var visits [2]atomic.Int64
	member := func(id int) (stop func()) {
		return f.copyWith(out, client.TransformConfig{}, func(*record) {
			time.Sleep(2 * time.Millisecond) // So that a transaction is nearly always open.
			visits[id].Add(1)
		})
	}
	sent := 0
	feedUntilVisited := func(id int) {
		before := visits[id].Load()
		f.await("a member to work", func() bool {
			f.send(0, numbers(sent, sent+10)...)
			f.send(1, numbers(sent, sent+10)...)
			sent += 10
			return visits[id].Load() > before
		})
	}
	stopFirst := member(0)
	feedUntilVisited(0)
	member(1)
	feedUntilVisited(1)
	f.Restart(f.Leader("__transaction_state", 0))
	feedUntilVisited(0)
	stopFirst()
	f.expectCopy(out, sent)
}

func TestATransformRefusesMistakesAtOnce(t *testing.T) {
	f := newFixture(t, 1)
	for mention, config := range map[string]client.TransformConfig{"Group": {}, "MaxRecords": {Group: "g", MaxRecords: -1}, `"misspelt"`: {Group: "g"}} {
		f.refused(client.Transform(f.ctx, f, f.topic, topic{Name: "misspelt"}, config, nil), mention)
	}
}

func TestFailuresFarApartDoNotEndAnIdleTransform(t *testing.T) {
	f := newFixture(t, 1)
	out, admin := f.newTopic("out", 1), kadm.NewClient(f.Client())
	const timeout = 100 * time.Millisecond
	stop := f.copyWith(out, client.TransformConfig{Timeout: timeout}, func(*record) {})
	for range 7 {
		leave := kmsg.NewPtrLeaveGroupRequest()
		f.await("a member", func() bool {
			groups, _ := admin.DescribeGroups(f.ctx, "g")
			if g := groups["g"]; g.State == "Stable" {
				leave.Group, leave.Members = "g", []kmsg.LeaveGroupRequestMember{{MemberID: g.Members[0].MemberID}}
			}
			return leave.Group != ""
		})
		time.Sleep(2 * timeout) // It is what sets the failures apart.
		_, err := leave.RequestWith(f.ctx, f.Client())
		f.must(err)
	}
	stop()
}
