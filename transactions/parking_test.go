package transactions

import (
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// whileLanding is a fixture in which next has just committed a transaction.
func whileLanding(t *testing.T, from producer) (f *fixture, next producer) {
	t.Helper()
	f = inTransaction(t, from)
	return f, f.ok(endRequest(endV2, testID, from, true))
}

func TestTheNextTransactionSharesAWriteWithComplete(t *testing.T) {
	for _, from := range []producer{at(7, 3), at(7, lastEpoch)} {
		f, next := whileLanding(t, from)
		calls := []uint64{
			f.park(addRequest(addV2, testID, next, orders(2))),
			f.park(addRequest(addV1, testID, next, orders(1))),
			f.park(offsetsRequest(testID, next, "group")),
		}
		f.land()
		f.wrote(completeCommit, ongoing)
		for _, call := range calls {
			f.granted(call)
		}
		f.reload()
		f.ok(endRequest(endV1, testID, next, true))
		f.marked(next, true, epochPerSession, offsetsOf("group"), orders(1), orders(2))
	}
}

func TestAnEmptyAbortWaitsForTheCommitBeforeIt(t *testing.T) {
	f, next := whileLanding(t, at(7, 3))
	call := f.park(endRequest(endV2, testID, next, false))
	f.land()
	f.wrote(completeCommit, completeAbort)
	equal(t, "producer", f.granted(call), at(7, 5))
}

func TestEachParkedCallGivesUpInItsOwnTime(t *testing.T) {
	f, next := whileLanding(t, at(7, 3))
	first := f.park(addRequest(addV2, testID, next, orders(1)))
	f.wait(time.Second)
	second := f.park(addRequest(addV2, testID, next, orders(2)))
	equal(t, "deadline", f.machine.Deadline(), origin().Add(maxParkTime))

	f.wait(maxParkTime - time.Second)
	equal(t, "first call", f.answer(first).codes, []int16{kerr.ConcurrentTransactions.Code})
	equal(t, "deadline", f.machine.Deadline(), f.now.Add(time.Second))
	f.land()
	f.granted(second)
}

func TestACallParkedAgainKeepsItsDeadline(t *testing.T) {
	f, next := whileLanding(t, at(7, 3))
	f.park(addRequest(addV2, testID, next, orders(1)))
	call := f.park(takeOver())
	f.wait(time.Second)
	f.land()
	f.wrote(completeCommit, ongoing, prepareAbort)
	f.marked(at(7, 5), false, epochPerTransaction, orders(1))
	f.wait(maxParkTime - time.Second)
	equal(t, "takeover", f.answer(call).codes, []int16{kerr.ConcurrentTransactions.Code})
}

func TestParkingIsBoundedInCount(t *testing.T) {
	f := newFixture(t)
	landing := func(id string) producer {
		owner := f.ok(initRequest(id, nobody(), testTimeout))
		f.ok(addRequest(addV2, id, owner, orders(0)))
		return f.ok(endRequest(endV2, id, owner, true))
	}
	for i := range maxParked / maxParkedPerID {
		id := strconv.Itoa(i)
		add := addRequest(addV2, id, landing(id), orders(0))
		for range maxParkedPerID {
			f.send(add)
		}
		equal(t, "replies", f.last.Replies, nil)
		f.refused(add, kerr.ConcurrentTransactions)
	}
	add := addRequest(addV2, testID, landing(testID), orders(0))
	f.refused(add, kerr.ConcurrentTransactions)

	f.wait(maxParkTime)
	equal(t, "calls refused", len(f.last.Replies), maxParked)
	f.park(add)
}
