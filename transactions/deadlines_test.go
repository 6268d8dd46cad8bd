package transactions

import (
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

func TestTheTimeoutRunsFromTheFirstPartitionAcrossReloads(t *testing.T) {
	owner := at(7, 3)
	f := newFixture(t, idleRecord(testID, owner))
	f.wait(time.Hour)
	f.ok(addRequest(addV1, testID, owner, orders(0)))
	f.wait(testTimeout / 2)
	f.ok(addRequest(addV1, testID, owner, orders(1)))
	f.reload()
	equal(t, "deadline", f.machine.Deadline(), origin().Add(time.Hour+testTimeout))

	f.wait(testTimeout/2 - time.Millisecond)
	f.wrote()
	f.wait(time.Millisecond)
	f.wrote(prepareAbort)
	f.marked(at(7, 4), false, epochPerTransaction, orders(0), orders(1))
}

func TestAfterATimeoutTheProducerCannotCommitButCanGoOn(t *testing.T) {
	f := inTransaction(t, at(7, 3))
	f.wait(testTimeout)
	f.land()
	f.refused(addRequest(addV2, testID, at(7, 3), orders(0)), kerr.ProducerFenced)
	f.refused(endRequest(endV1, testID, at(7, 3), true), kerr.ProducerFenced)
	f.refused(endRequest(endV2, testID, at(7, 3), true), kerr.InvalidTxnState)
	equal(t, "by aborting", f.ok(endRequest(endV2, testID, at(7, 3), false)), at(7, 4))
	equal(t, "by a bump", f.ok(recoverAs(at(7, 3))), at(7, 4))
}

func TestATimeoutAtTheLastEpochWaitsForAProducerID(t *testing.T) {
	f := inTransaction(t, at(7, lastEpoch))
	f.starved = true
	f.wait(testTimeout)
	f.wrote()
	equal(t, "deadline", f.machine.Deadline(), f.now.Add(producerIDRetry))
	f.starved = false
	f.wait(producerIDRetry)
	f.marked(at(7, lastEpoch+1), false, epochPerTransaction, orders(0))
	f.land()
	equal(t, "recovery", f.ok(recoverAs(at(7, lastEpoch))), at(100, 0))
}

func TestOnlyAnIdleIDExpires(t *testing.T) {
	const week = 7 * 24 * time.Hour
	f, next := whileLanding(t, at(7, 3))
	f.wait(2 * week)
	f.wrote()
	f.land()
	f.wait(week - time.Millisecond)
	f.wrote()
	f.wait(time.Millisecond)
	equal(t, "records", f.last.Records, []coordinator.Record{{Key: encodeKey(testID)}})
	equal(t, "is a tombstone", f.last.Records[0].Value == nil, true)
	equal(t, "deadline", f.machine.Deadline(), time.Time{})

	f.reload()
	equal(t, "deadline", f.machine.Deadline(), time.Time{})
	f.refused(addRequest(addV2, testID, next, orders(0)), kerr.InvalidProducerIDMapping)
}

func TestManyIDsExpireOverSeveralTicks(t *testing.T) {
	var log []coordinator.Record
	for i := range maxDuePerTick + 1 {
		log = append(log, idleRecord(strconv.Itoa(i), at(int64(i), 0)))
	}
	f := newFixture(t, log...)
	f.wait(defaultIDExpiration)
	equal(t, "first tombstones", len(f.last.Records), maxDuePerTick)
	equal(t, "deadline", f.machine.Deadline(), f.now)
	f.wait(0)
	equal(t, "last tombstones", len(f.last.Records), 1)
}
