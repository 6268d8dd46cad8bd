package upkeep

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/storage"
	"github.com/troupe-broker/troupe/troupetest"
)

func TestCompactionKeepsEachKeysLastValueAtItsOffset(t *testing.T) {
	c := start(t, troupetest.Start)
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	padding := fmt.Sprintf("%0200d", 0) // So that compression pays, and is used.
	for i, codec := range codecs {
		topic := fmt.Sprint("codec-", i)
		c.createCompacted(topic, 1)
		client := c.Client(kgo.ProducerBatchCompression(codec))
		c.write(client, topic, "a", padding, "b", "1", "gone", padding)
		c.write(client, topic, "a", padding, "gone", "")
		c.write(client, topic, "a", "3", "end", "1")
	}
	for i := range codecs {
		c.awaitRecords(fmt.Sprint("codec-", i), "1:b=1", "5:a=3")
	}
	c.Restart(1)
	c.awaitRecords("codec-0", "1:b=1", "5:a=3")
}

// A reader that was still told of the aborted transaction, once its marker had
// gone, would skip all that the producer wrote later.
func TestRecordsAfterASpentAbortMarkerStayVisible(t *testing.T) {
	c := start(t, troupetest.Start)
	c.createCompacted("t", 1)
	c.write(c.Client(), "t", "first", "1")
	producer := c.Client(kgo.TransactionalID("writer"))
	c.transact(producer, "t", kgo.TryAbort, "k", "aborted")
	c.transact(producer, "t", kgo.TryCommit, "k", "committed")
	c.transact(producer, "t", kgo.TryCommit, "end", "1")

	c.awaitRecords("t", "0:first=1", "3:k=committed", "marker")
	c.Restart(1)
	if got, want := c.read("t"), []string{"0:first=1", "3:k=committed", "marker"}; !slices.Equal(got, want) {
		t.Errorf("after a restart, read %v, want %v", got, want)
	}
}

func TestAReplicaThatWasAwayStillLearnsOfDeletesAndAborts(t *testing.T) {
	c := start(t, troupetest.StartCluster)
	c.createCompacted("t", 3)
	away := c.Leader("t", 0)%3 + 1
	plain, producer := c.Client(), c.Client(kgo.TransactionalID("writer"))
	c.write(plain, "t", "gone", "1")
	check(t, producer.BeginTransaction())
	c.write(producer, "t", "never", "1")

	c.Stop(away)
	check(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	c.transact(producer, "t", kgo.TryCommit, "kept", "1")
	c.await(func() string { return "the commit's marker has not landed" }, func() bool { // It follows the reply.
		ends, err := c.admin.ListEndOffsets(t.Context(), "t")
		return err == nil && ends["t"][0].Offset == 5
	})
	c.write(plain, "t", "gone", "")
	for round := range 3 { // Each takes a pass, long after the tombstone's time.
		c.write(plain, "t", "round", fmt.Sprint(round), "end", "1")
		c.awaitRecords("t", "marker", "3:kept=1", "marker", "5:gone=", fmt.Sprintf("%d:round=%d", 6+2*round, round))
	}

	c.Restart(away)
	c.MoveLeader("t", 0, away)
	c.awaitRecords("t", "3:kept=1", "marker", "10:round=2")
}

func TestARestoredReplicaDoesNotBringDeletedKeysBack(t *testing.T) {
	c := start(t, troupetest.StartCluster)
	c.createCompacted("t", 3)
	restored, client := c.Leader("t", 0)%3+1, c.Client()
	c.write(client, "t", "gone", "1", "kept", "1")
	store, backup := c.Node(restored).Actors().Store, filepath.Join(t.TempDir(), "backup")
	check(t, store.Backup(backup))
	c.write(client, "t", "gone", "", "end", "1")
	c.awaitRecords("t", "1:kept=1")

	c.Stop(restored)
	check(t, os.RemoveAll(store.Path()))
	check(t, storage.Restore(backup, store.Path()))
	c.Restart(restored)
	c.MoveLeader("t", 0, restored)
	if got := c.read("t"); !slices.Equal(got, []string{"1:kept=1"}) {
		t.Errorf("the restored replica serves %v", got)
	}
}

func TestAFetchFromInsideAGapGivesTheNextRecord(t *testing.T) {
	c := start(t, troupetest.Start)
	c.createCompacted("t", 1)
	client := c.Client()
	c.write(client, "t", "a", "1", "b", "1", "b", "2") // Its end is compacted away.
	c.write(client, "t", "b", "3")                     // So is all of this one.
	c.write(client, "t", "b", "4", "end", "1")
	c.awaitRecords("t", "0:a=1", "4:b=4")

	for from, want := range []int64{0, 4, 4, 4, 4, 5} {
		reader := c.Client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"t": {0: kgo.NewOffset().At(int64(from))}}))
		if got := reader.PollRecords(t.Context(), 1).Records(); len(got) != 1 || got[0].Offset != want {
			t.Errorf("from offset %d, read %v, want offset %d", from, got, want)
		}
	}
}

func TestAReplicaRebuiltFromACompactedLogCanLead(t *testing.T) {
	c := start(t, troupetest.StartCluster)
	c.createCompacted("t", 1)
	client := c.Client()
	for i := range 5 {
		c.write(client, "t", "k", fmt.Sprint(i))
	}
	c.write(client, "t", "end", "1")
	c.awaitRecords("t", "4:k=4")

	var move kadm.AlterPartitionAssignmentsReq
	heir := c.Leader("t", 0)%3 + 1
	move.Assign("t", 0, []int32{heir})
	moved, err := c.admin.AlterPartitionAssignments(t.Context(), move)
	check(t, err)
	check(t, moved.Error())
	c.await(func() string { return "the partition has not moved" }, func() bool { return c.Leader("t", 0) == heir })

	c.write(client, "t", "k", "5", "end", "2") // Its sequence numbers go on.
	c.awaitRecords("t", "6:k=5")
}

func TestCommittedOffsetsAreCompactedAndSurvive(t *testing.T) {
	c := start(t, troupetest.Start)
	c.create("t", 1)
	commit := func(at int64) {
		var offsets kadm.Offsets
		offsets.Add(kadm.Offset{Topic: "t", At: at, LeaderEpoch: -1})
		check(t, c.admin.CommitAllOffsets(t.Context(), "readers", offsets))
	}
	for at := range int64(200) {
		commit(at)
	}
	_, err := c.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "segment.ms", Value: new("1")}}, "__consumer_offsets")
	check(t, err)

	var size int64
	c.await(func() string { return fmt.Sprint("the offsets take ", size, " bytes") }, func() bool {
		dirs, err := c.admin.DescribeBrokerLogDirs(t.Context(), 1, nil)
		check(t, err)
		size = dirs.Size()
		return size < 500
	})
	c.Restart(1)
	fetched, err := c.admin.FetchOffsets(t.Context(), "readers")
	if check(t, err); fetched["t"][0].At != 199 {
		t.Errorf("the group is at %d, want 199", fetched["t"][0].At)
	}
}
