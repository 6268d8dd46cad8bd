package transactions

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func takeOver() *kmsg.InitProducerIDRequest { return recoverAs(nobody()) }

func recoverAs(caller producer) *kmsg.InitProducerIDRequest {
	return initRequest(testID, caller, testTimeout)
}

// fencedEverywhere checks that zombie can do nothing at all.
func (f *fixture) fencedEverywhere(zombie producer) {
	f.Helper()
	for _, req := range []kmsg.Request{
		recoverAs(zombie),
		addRequest(addV1, testID, zombie, orders(1)),
		addRequest(addV2, testID, zombie, orders(1)),
		verifyRequest(testID, zombie, orders(0)),
		offsetsRequest(testID, zombie, "group"),
		endRequest(endV1, testID, zombie, true),
		endRequest(endV1, testID, zombie, false),
		endRequest(endV2, testID, zombie, true),
		endRequest(endV2, testID, zombie, false),
	} {
		f.refused(req, kerr.ProducerFenced)
	}
}

func TestAnIDKeepsItsProducerIDAndFencesOlderInstances(t *testing.T) {
	f := newFixture(t)
	equal(t, "first instance", f.ok(takeOver()), at(100, 0))
	f.wrote(empty)
	equal(t, "another id", f.ok(initRequest("other", nobody(), testTimeout)), at(101, 0))
	f.reload()
	equal(t, "second instance", f.ok(takeOver()), at(100, 1))
	f.fencedEverywhere(at(100, 0))
	f.ok(addRequest(addV1, testID, at(100, 1), orders(0)))
	f.fencedEverywhere(at(100, 0))
}

func TestTakingOverAbortsTheOpenTransaction(t *testing.T) {
	f := inTransaction(t, at(7, 3))
	call := f.park(takeOver())
	f.wrote(prepareAbort)
	f.marked(at(7, 4), false, epochPerTransaction, orders(0))
	f.fencedEverywhere(at(7, 3))
	f.land()
	f.wrote(completeAbort, empty)
	equal(t, "new instance", f.granted(call), at(7, 5))
	f.fencedEverywhere(at(7, 3))
}

func TestTakingOverLetsADecidedCommitFinish(t *testing.T) {
	f := inTransaction(t, at(7, 3))
	f.ok(endRequest(endV1, testID, at(7, 3), true))
	call := f.park(takeOver())
	f.wrote()
	f.land()
	f.wrote(completeCommit, empty)
	equal(t, "new instance", f.granted(call), at(7, 4))
}

func TestARepeatedBumpGivesTheSameResult(t *testing.T) {
	for from, want := range map[producer]producer{
		at(7, 3):           at(7, 4),
		at(7, lastEpoch-1): at(7, lastEpoch),
		at(7, lastEpoch):   at(100, 0),
	} {
		f := newFixture(t, idleRecord(testID, from))
		equal(t, "bump", f.ok(recoverAs(from)), want)
		f.reload()
		equal(t, "repeat", f.ok(recoverAs(from)), want)
		f.wrote()
	}
}

func TestTheOwnerAbortsByBumpingOnce(t *testing.T) {
	f := inTransaction(t, at(7, 3))
	first, repeat := f.park(recoverAs(at(7, 3))), f.park(recoverAs(at(7, 3)))
	f.land()
	f.wrote(completeAbort, empty)
	equal(t, "bump", f.granted(first), at(7, 4))
	equal(t, "repeat", f.granted(repeat), at(7, 4))
}

func TestALateBumpCannotAbortTheNextTransaction(t *testing.T) {
	f := newFixture(t, idleRecord(testID, at(7, 3)))
	f.ok(addRequest(addV1, testID, f.ok(recoverAs(at(7, 3))), orders(0)))
	f.refused(recoverAs(at(7, 3)), kerr.ProducerFenced)
}

func TestFencingAtTheLastEpochRollsTheProducerID(t *testing.T) {
	f := inTransaction(t, at(7, lastEpoch))
	f.starved = true
	f.refused(takeOver(), kerr.CoordinatorLoadInProgress)
	f.starved = false
	call := f.park(takeOver())
	f.marked(at(7, lastEpoch+1), false, epochPerTransaction, orders(0))
	f.fencedEverywhere(at(7, lastEpoch))
	f.land()
	equal(t, "new instance", f.granted(call), at(100, 1))
	f.refused(recoverAs(at(7, lastEpoch)), kerr.ProducerFenced)
	f.refused(endRequest(endV2, testID, at(7, lastEpoch), false), kerr.InvalidProducerIDMapping)
}

func TestAProducerWhoseIDExpiredStartsAfresh(t *testing.T) {
	f := newFixture(t)
	equal(t, "recovery", f.ok(recoverAs(at(7, 3))), at(100, 0))
	equal(t, "repeat", f.ok(recoverAs(at(7, 3))), at(100, 0))
}

func TestOldVersionsOfInitNameNoProducer(t *testing.T) {
	f := newFixture(t, idleRecord(testID, at(7, 3)))
	req := recoverAs(at(0, 0))
	req.Version = 2
	equal(t, "new instance", f.ok(req), at(7, 4))
}

func TestInitValidation(t *testing.T) {
	f := newFixture(t)
	f.refused(&kmsg.InitProducerIDRequest{TransactionTimeoutMillis: 1}, kerr.InvalidRequest)
	f.refused(initRequest("", nobody(), testTimeout), kerr.InvalidRequest)
	f.refused(initRequest(strings.Repeat("x", maxIDLength+1), nobody(), testTimeout), kerr.InvalidRequest)
	f.refused(recoverAs(at(7, none)), kerr.InvalidRequest)
	f.refused(recoverAs(at(none, 0)), kerr.InvalidRequest)
	f.refused(initRequest(testID, nobody(), 0), kerr.InvalidTransactionTimeout)
	f.refused(initRequest(testID, nobody(), 15*time.Minute+time.Millisecond), kerr.InvalidTransactionTimeout)
	f.starved = true
	f.refused(takeOver(), kerr.CoordinatorLoadInProgress)
	f.starved = false
	f.ok(initRequest(strings.Repeat("x", maxIDLength), nobody(), 15*time.Minute))
}
