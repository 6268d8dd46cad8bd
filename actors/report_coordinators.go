package actors

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/telemetry"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// eachCoordinator yields a way to ask each of an internal topic's coordinators
// on this node. One that cannot answer, as while it loads, gives an empty response.
func (n *Node) eachCoordinator(ctx context.Context, topic string) iter.Seq[func(kmsg.Request) kmsg.Response] {
	return func(yield func(func(kmsg.Request) kmsg.Response) bool) {
		t := n.Image().Topic(topic)
		for i := int32(0); t.Partition(i) != nil; i++ {
			ask := func(request kmsg.Request) kmsg.Response {
				if response, err := n.Coordinate(ctx, controller.PartitionID{Topic: t.ID, Partition: i}, Client{}, request); err == nil {
					return response
				}
				return request.ResponseKind()
			}
			if t.Partition(i).Leader == n.ID && !yield(ask) {
				return
			}
		}
	}
}

func (n *Node) groupProgress(ctx context.Context) (groups []telemetry.GroupProgress) {
	var ends map[string]map[int32]int64
	for ask := range n.eachCoordinator(ctx, controller.OffsetsTopic) {
		states, request := make(map[string]string), &kmsg.OffsetFetchRequest{Version: 8}
		for _, g := range ask(&kmsg.ListGroupsRequest{Version: 4}).(*kmsg.ListGroupsResponse).Groups {
			states[g.Group], request.Groups = g.GroupState, append(request.Groups, kmsg.OffsetFetchRequestGroup{Group: g.Group, MemberEpoch: -1})
		}
		if len(states) == 0 {
			continue
		} else if ends == nil {
			ends = n.highWatermarks(ctx)
		}
		for _, g := range ask(request).(*kmsg.OffsetFetchResponse).Groups {
			progress := telemetry.GroupProgress{Name: g.Group, State: states[g.Group]}
			for _, t := range g.Topics {
				for _, p := range t.Partitions {
					end, known := ends[t.Topic][p.Partition]
					progress.Committed += p.Offset
					progress.Lag += max(0, end-p.Offset)
					progress.Partial = progress.Partial || !known
				}
			}
			groups = append(groups, progress)
		}
	}
	return groups
}

// highWatermarks takes this node's own replicas at their word if it has them
// all, as every node of a small cluster does, and asks the others only if not.
func (n *Node) highWatermarks(ctx context.Context) map[string]map[int32]int64 {
	reports := map[int32]*Report{n.ID: n.report(ctx, Question{Logs: true})}
	if !n.hasAllInSync() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		reports = n.Reports(ctx, Question{Logs: true})
	}
	ends := make(map[string]map[int32]int64)
	for _, report := range reports {
		for topic, logs := range report.Logs {
			if ends[topic] == nil {
				ends[topic] = make(map[int32]int64, len(logs))
			}
			for _, log := range logs {
				ends[topic][log.Partition] = max(ends[topic][log.Partition], log.HighWatermark)
			}
		}
	}
	return ends
}

func (n *Node) hasAllInSync() bool {
	for _, t := range n.Image().Topics {
		for i := range t.Partitions {
			if !slices.Contains(t.Partitions[i].ISR, n.ID) {
				return false
			}
		}
	}
	return true
}

func (n *Node) openTransactions(ctx context.Context) (count int64, oldest time.Duration) {
	list := &kmsg.ListTransactionsRequest{StateFilters: []string{"Ongoing", "PrepareCommit", "PrepareAbort"}, DurationFilterMillis: -1}
	for ask := range n.eachCoordinator(ctx, controller.TransactionsTopic) {
		describe := new(kmsg.DescribeTransactionsRequest)
		for _, txn := range ask(list).(*kmsg.ListTransactionsResponse).TransactionStates {
			describe.TransactionalIDs = append(describe.TransactionalIDs, txn.TransactionalID)
		}
		count += int64(len(describe.TransactionalIDs))
		for _, txn := range ask(describe).(*kmsg.DescribeTransactionsResponse).TransactionStates {
			if txn.ErrorCode == 0 && txn.StartTimestamp > 0 {
				oldest = max(oldest, time.Since(time.UnixMilli(txn.StartTimestamp)))
			}
		}
	}
	return count, oldest
}
