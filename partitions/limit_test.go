package partitions_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/partitions"
)

func TestAFullPartitionServesOnlyTheProducersItHas(t *testing.T) {
	now, ledger := time.Unix(1, 0), partitions.NewLedger(0)
	for id := range int64(partitions.MaxProducers) {
		b := numbered(id, 0, 1)
		b.Stamp(id, 0)
		ledger.Apply(b, now)
	}
	r := partitions.NewReplica(partitions.Config{}, ledger, 0)
	r.Assign(now, partitions.Assignment{LeaderEpoch: 1, MinISR: 1, Members: []partitions.Member{{Live: true, InSync: true}}}, new(partitions.Effects))
	var out partitions.Effects
	for _, id := range []int64{0, partitions.MaxProducers} {
		r.Produce(now, &partitions.Produce{Caller: id, Batch: numbered(id, 1, 1), Epoch: partitions.NoEpoch}, &out)
	}
	if len(out.Writes) != 1 || len(out.Answers) != 1 || !errors.Is(out.Answers[0].Err, kerr.PolicyViolation) {
		t.Fatalf("got %d writes and the answers %+v", len(out.Writes), out.Answers)
	}
}
