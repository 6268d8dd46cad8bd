package transactions

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestEndingATransaction(t *testing.T) {
	for _, tc := range []struct {
		name               string
		version            int16
		protocol           protocol
		from, marker, next producer
	}{
		{"version 1", endV1, epochPerSession, at(7, 3), at(7, 3), at(7, 3)},
		{"version 1 at the last epoch", endV1, epochPerSession, at(7, lastEpoch), at(7, lastEpoch), at(7, lastEpoch)},
		{"version 2", endV2, epochPerTransaction, at(7, 3), at(7, 4), at(7, 4)},
		{"version 2 at the last epoch", endV2, epochPerTransaction, at(7, lastEpoch), at(7, lastEpoch+1), at(100, 0)},
	} {
		for commit, states := range map[bool][2]kmsg.TransactionState{
			true:  {prepareCommit, completeCommit},
			false: {prepareAbort, completeAbort},
		} {
			t.Run(tc.name+"/"+states[1].String(), func(t *testing.T) {
				f := inTransaction(t, tc.from)
				end := endRequest(tc.version, testID, tc.from, commit)
				onlyRepeatsSucceed := func() {
					t.Helper()
					equal(t, "repeat", f.ok(end), tc.next)
					f.wrote()
					equal(t, "markers", f.last.Markers, nil)
					f.refused(endRequest(tc.version, testID, tc.from, !commit), kerr.InvalidTxnState)
				}

				equal(t, "producer", f.ok(end), tc.next)
				f.wrote(states[0])
				f.marked(tc.marker, commit, tc.protocol, orders(0))
				onlyRepeatsSucceed()

				f.reload()
				f.marked(tc.marker, commit, tc.protocol, orders(0))
				onlyRepeatsSucceed()

				f.land()
				f.wrote(states[1])
				f.reload()
				equal(t, "markers", f.last.Markers, nil)
				onlyRepeatsSucceed()
				f.ok(addRequest(addV1, testID, tc.next, orders(1)))
			})
		}
	}
}

func TestLateMessagesCannotReachTheNextTransaction(t *testing.T) {
	f := inTransaction(t, at(7, 3))
	next := f.ok(endRequest(endV2, testID, at(7, 3), true))
	f.refused(addRequest(addV2, testID, at(7, 3), orders(1)), kerr.ProducerFenced)
	f.land()
	f.ok(addRequest(addV2, testID, next, orders(0)))
	f.fencedEverywhere(at(7, 3))
}

func TestWithNothingOpenOnlyAVersion2AbortSucceeds(t *testing.T) {
	f := newFixture(t, idleRecord(testID, at(7, 3)))
	f.refused(endRequest(endV1, testID, at(7, 3), true), kerr.InvalidTxnState)
	f.refused(endRequest(endV1, testID, at(7, 3), false), kerr.InvalidTxnState)
	for epoch := int16(3); epoch < 5; epoch++ {
		f.refused(endRequest(endV2, testID, at(7, epoch), true), kerr.InvalidTxnState)
		equal(t, "producer", f.ok(endRequest(endV2, testID, at(7, epoch), false)), at(7, epoch+1))
		f.wrote(completeAbort)
		equal(t, "markers", f.last.Markers, nil)
	}
}

func TestEndTxnWithoutAProducerIDAtHandIsRetriable(t *testing.T) {
	f := inTransaction(t, at(7, lastEpoch))
	end := endRequest(endV2, testID, at(7, lastEpoch), true)
	f.starved = true
	f.refused(end, kerr.CoordinatorLoadInProgress)
	f.starved = false
	equal(t, "producer", f.ok(end), at(100, 0))
}

func TestAProducerThatLostItsEndTxnReplyCanAskForItsEpoch(t *testing.T) {
	f := inTransaction(t, at(7, 3))
	f.ok(endRequest(endV2, testID, at(7, 3), true))
	call := f.park(recoverAs(at(7, 3)))
	f.land()
	f.wrote(completeCommit, empty)
	equal(t, "producer", f.granted(call), at(7, 4))
}

func TestMarkersThatNobodyAskedForChangeNothing(t *testing.T) {
	for _, f := range []*fixture{newFixture(t), inTransaction(t, at(7, 3))} {
		f.land()
		f.wrote()
	}
}
