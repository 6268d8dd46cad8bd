package storage

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"go.etcd.io/raft/v3/raftpb"
)

func raftEntries(term, from, to uint64) (entries []*raftpb.Entry) {
	for index := from; index <= to; index++ {
		entries = append(entries, &raftpb.Entry{Term: &term, Index: &index, Data: []byte("entry")})
	}
	return entries
}

// expectRaft restarts, and checks the first index and the term of each entry.
func expectRaft(r *rig, first uint64, terms ...uint64) *rig {
	r.t.Helper()
	r = r.reopen()
	check(r.t, r.Raft().Load())
	var got []uint64
	if last, _ := r.Raft().LastIndex(); last >= first {
		entries, err := r.Raft().Entries(first, last+1, math.MaxUint64)
		check(r.t, err)
		for _, entry := range entries {
			got = append(got, entry.GetTerm())
		}
	}
	if gotFirst, _ := r.Raft().FirstIndex(); gotFirst != first || !slices.Equal(got, terms) {
		r.t.Fatalf("the log starts at %d with terms %v, want %d and %v", gotFirst, got, first, terms)
	}
	return r
}

func TestTheRaftLogSurvivesOverwritesAndSnapshots(t *testing.T) {
	t.Parallel()
	r := expectRaft(newRig(t, 0), 1)
	check(t, r.Raft().Save(&raftpb.HardState{Term: new(uint64(1)), Vote: new(uint64(7))}, raftEntries(1, 1, 5)))
	check(t, r.Raft().Save(nil, raftEntries(2, 3, 4)))
	r = expectRaft(r, 1, 1, 1, 2, 2)

	image := bytes.Repeat([]byte("larger than one transaction "), 40_000)
	check(t, r.Raft().Condense(3, &raftpb.ConfState{Voters: []uint64{7}}, image, 1))
	check(t, r.Raft().Save(nil, raftEntries(2, 5, 5)))
	r = expectRaft(r, 4, 2, 2)
	snapshot, err := r.Raft().Snapshot()
	check(t, err)
	if state, _, _ := r.Raft().InitialState(); !bytes.Equal(snapshot.GetData(), image) || state.GetVote() != 7 || state.GetCommit() != 3 {
		t.Errorf("a snapshot of %d bytes and the state %v came back", len(snapshot.GetData()), state)
	}

	check(t, r.Raft().Restore(&raftpb.Snapshot{Data: []byte("newer"), Metadata: &raftpb.SnapshotMetadata{Index: new(uint64(4)), Term: new(uint64(3))}}))
	r = expectRaft(r, 5)
	check(t, r.Raft().Save(nil, raftEntries(3, 5, 6)))
	expectRaft(r, 5, 3, 3)
}

func TestTheControllersTablesAreMergedAsTheyPileUp(t *testing.T) {
	t.Parallel()
	r := expectRaft(newRig(t, 0), 1)
	var terms []uint64
	for index := uint64(1); index <= 20; index++ { // Each stop leaves a table.
		check(t, r.Raft().Save(nil, raftEntries(1, index, index)))
		terms = append(terms, 1)
		r = expectRaft(r, 1, terms...)
	}
	if tables := len(r.Raft().table.db.Tables()); tables > 2*maxUnmergedTables {
		t.Errorf("%d tables have piled up", tables)
	}
}
