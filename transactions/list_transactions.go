package transactions

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type listing = kmsg.ListTransactionsResponseTransactionState

// list gives the ids that pass every filter, in order. Version 1 adds the filter
// by duration, version 2 the one by pattern.
func (c *Coordinator) list(now time.Time, req *kmsg.ListTransactionsRequest) (kmsg.Response, *kerr.Error) {
	matches, refusal := idMatcher(req.TransactionalIDPattern)
	if refusal != nil {
		return nil, refusal
	}
	states, producerIDs := newFilter(req.StateFilters), newFilter(req.ProducerIDFilters)
	anyDuration := req.Version < 1 || req.DurationFilterMillis < 0

	resp := responseTo[*kmsg.ListTransactionsResponse](req)
	resp.UnknownStateFilters = slices.DeleteFunc(slices.Clone(states), isStateName)
	for id, txn := range c.transactions {
		state := txn.state.String()
		oldEnough := anyDuration || now.UnixMilli()-txn.startedMillis > req.DurationFilterMillis
		if oldEnough && states.passes(state) && producerIDs.passes(txn.producer.ID) && matches(id) {
			entry := listing{TransactionalID: id, ProducerID: txn.producer.ID, TransactionState: state}
			resp.TransactionStates = append(resp.TransactionStates, entry)
		}
	}
	slices.SortFunc(resp.TransactionStates, func(a, b listing) int {
		return cmp.Compare(a.TransactionalID, b.TransactionalID)
	})
	return resp, nil
}

// filter is a sorted set of wanted values. An empty one passes everything.
type filter[T cmp.Ordered] []T

func newFilter[T cmp.Ordered](values []T) filter[T] {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

func (f filter[T]) passes(value T) bool {
	_, found := slices.BinarySearch(f, value)
	return found || len(f) == 0
}

// isStateName also knows the two states that only Kafka passes through.
func isStateName(name string) bool {
	return slices.Contains(kmsg.TransactionStateStrings(), name)
}

// idMatcher compiles a pattern that a whole id must match, if there is one.
func idMatcher(pattern *string) (func(id string) bool, *kerr.Error) {
	if pattern == nil || *pattern == "" {
		return func(string) bool { return true }, nil
	}
	if len(*pattern) > maxIDLength {
		return nil, kerr.InvalidRegularExpression
	}
	expression, err := regexp.Compile(*pattern)
	if err != nil {
		return nil, kerr.InvalidRegularExpression
	}
	// Wrapping the pattern in anchors would change the meaning of some, such as `\Qa`.
	expression.Longest()
	return func(id string) bool {
		return slices.Equal(expression.FindStringIndex(id), []int{0, len(id)})
	}, nil
}
