package transactions

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribeTransactions(t *testing.T) {
	f := inTransaction(t, at(7, 3))
	f.ok(addRequest(addV2, testID, at(7, 3), orders(2), offsetsOf("test")))
	call := f.send(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{testID, "other", ""}})
	equal[kmsg.Response](t, "response", f.replies[call], &kmsg.DescribeTransactionsResponse{TransactionStates: []description{
		{
			TransactionalID: testID, State: "Ongoing", ProducerID: 7, ProducerEpoch: 3,
			TimeoutMillis: 60_000, StartTimestamp: origin().UnixMilli(),
			Topics: []kmsg.DescribeTransactionsResponseTransactionStateTopic{
				{Topic: offsetsTopic, Partitions: []int32{48}},
				{Topic: "orders", Partitions: []int32{0, 2}},
			},
		},
		{TransactionalID: "other", ErrorCode: kerr.TransactionalIDNotFound.Code},
		{ErrorCode: kerr.InvalidRequest.Code},
	}})
}

func TestListTransactions(t *testing.T) {
	f := newFixture(t, idleRecord("job-2", at(8, 0)), idleRecord(testID, at(7, 3)))
	f.ok(addRequest(addV1, testID, at(7, 3), orders(0)))
	f.wait(time.Second)
	open := listing{TransactionalID: testID, ProducerID: 7, TransactionState: "Ongoing"}
	idle := listing{TransactionalID: "job-2", ProducerID: 8, TransactionState: "Empty"}

	type request = kmsg.ListTransactionsRequest
	matching := func(pattern string) *request {
		return &request{Version: 2, DurationFilterMillis: none, TransactionalIDPattern: &pattern}
	}
	for name, tc := range map[string]struct {
		req     *request
		want    []listing
		unknown []string
	}{
		"no filter":           {req: &request{}, want: []listing{open, idle}},
		"by state":            {req: &request{StateFilters: []string{"Ongoing", "Dead", "PrepareEpochFence"}}, want: []listing{open}},
		"by an unknown state": {req: &request{StateFilters: []string{"ongoing", "ongoing"}}, unknown: []string{"ongoing"}},
		"by producer id":      {req: &request{ProducerIDFilters: []int64{9, 8}}, want: []listing{idle}},
		// Kafka counts an id that never began a transaction as infinitely old.
		"older than":          {req: &request{Version: 1, DurationFilterMillis: 999}, want: []listing{open, idle}},
		"not older than":      {req: &request{Version: 1, DurationFilterMillis: 1000}, want: []listing{idle}},
		"by an empty pattern": {req: matching(""), want: []listing{open, idle}},
		"by the whole id":     {req: matching(`\Qjob`), want: []listing{open}},
		"by any alternative":  {req: matching(`j|job-\d`), want: []listing{idle}},
	} {
		equal[kmsg.Response](t, name, f.replies[f.send(tc.req)], &kmsg.ListTransactionsResponse{
			Version: tc.req.Version, TransactionStates: tc.want, UnknownStateFilters: tc.unknown,
		})
	}
	f.refused(matching("a)(b"), kerr.InvalidRegularExpression)
	f.refused(matching(strings.Repeat("x", maxIDLength+1)), kerr.InvalidRegularExpression)
}
