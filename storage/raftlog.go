package storage

import (
	"encoding/binary"
	"fmt"
	"log/slog"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// Key prefixes in the controller's database.
const (
	raftEntryPrefix    = 'e'
	raftStatePrefix    = 'h'
	raftSnapshotPrefix = 's'
)

// RaftLog is the controller's log: Raft reads it from memory, and Save and
// SaveSnapshot keep the disk in step. It is not safe for concurrent use.
type RaftLog struct {
	*raft.MemoryStorage
	table       *table
	first, last uint64 // The entries on disk. There are none if first > last.
}

func openRaftLog(dir string, space *space, logger *slog.Logger) (*RaftLog, error) {
	t, err := openTable(dir, space, logger)
	if err != nil {
		return nil, err
	}
	return &RaftLog{table: t}, nil
}

// Load reads the log from disk, and drops whatever memory held.
func (l *RaftLog) Load() error {
	l.MemoryStorage, l.first, l.last = raft.NewMemoryStorage(), 1, 0
	snapshot, err := l.loadSnapshot()
	if err != nil {
		return fmt.Errorf("controller snapshot: %w", err)
	}
	state, covered := new(raftpb.HardState), snapshot.GetMetadata()
	if err := l.table.scan([]byte{raftStatePrefix}, func(_, value []byte) error { return proto.Unmarshal(value, state) }); err != nil {
		return fmt.Errorf("controller state: %w", err)
	}
	// A crash may have come between a snapshot and the state that goes with it.
	state.Commit = new(max(state.GetCommit(), covered.GetIndex()))
	state.Term = new(max(state.GetTerm(), covered.GetTerm()))
	if err := l.SetHardState(state); err != nil {
		return err
	}
	next := covered.GetIndex() + 1
	return l.table.scan([]byte{raftEntryPrefix}, func(_, value []byte) error {
		entry := new(raftpb.Entry)
		if err := proto.Unmarshal(value, entry); err != nil {
			return fmt.Errorf("controller log: %w", err)
		}
		if l.last == 0 {
			l.first = entry.GetIndex()
		}
		if l.last = entry.GetIndex(); l.last < next {
			return nil
		} else if l.last > next {
			return fmt.Errorf("controller log: entry %d is missing", next)
		}
		next++
		return l.Append([]*raftpb.Entry{entry})
	})
}

func (l *RaftLog) loadSnapshot() (*raftpb.Snapshot, error) {
	blobs, err := l.table.listBlobs([]byte{raftSnapshotPrefix})
	for len(blobs) > 0 && !blobs[len(blobs)-1].whole {
		blobs = blobs[:len(blobs)-1]
	}
	if err != nil || len(blobs) == 0 {
		return nil, err
	}
	data, err := l.table.readBlob(blobs[len(blobs)-1].key)
	if err != nil {
		return nil, err
	}
	snapshot := new(raftpb.Snapshot)
	if err := proto.Unmarshal(data, snapshot); err != nil {
		return nil, err
	}
	return snapshot, l.ApplySnapshot(snapshot)
}

// Save durably adds entries, which replace any at or after their first index,
// and the state unless it is empty.
func (l *RaftLog) Save(state *raftpb.HardState, entries []*raftpb.Entry) error {
	var changes []change
	if len(entries) > 0 {
		changes = l.dropEntriesFrom(entries[0].GetIndex())
		if l.first > l.last {
			l.first = entries[0].GetIndex()
		}
		l.last = entries[len(entries)-1].GetIndex()
	}
	for _, entry := range entries {
		value, err := proto.Marshal(entry)
		if err != nil {
			return err
		}
		changes = append(changes, change{raftKey(raftEntryPrefix, entry.GetIndex()), value})
	}
	if !raft.IsEmptyHardState(state) {
		value, err := proto.Marshal(state)
		if err != nil {
			return err
		}
		changes = append(changes, change{[]byte{raftStatePrefix}, value})
		if err := l.SetHardState(state); err != nil {
			return err
		}
	}
	if err := l.table.write(changes); err != nil {
		return err
	}
	return l.Append(entries)
}

// Restore durably replaces the whole log with a snapshot from elsewhere.
func (l *RaftLog) Restore(snapshot *raftpb.Snapshot) error {
	if err := l.saveSnapshot(l.dropEntriesFrom(snapshot.GetMetadata().GetIndex()+1), snapshot); err != nil {
		return err
	}
	return l.ApplySnapshot(snapshot)
}

// Condense durably replaces the entries up to index with the state they led
// to. The last few stay in memory, for peers that are only a little behind.
func (l *RaftLog) Condense(index uint64, members *raftpb.ConfState, state []byte, keep uint64) error {
	snapshot, err := l.CreateSnapshot(index, members, state)
	if err != nil {
		return err
	}
	if err := l.saveSnapshot(nil, snapshot); err != nil {
		return err
	}
	if first, err := l.FirstIndex(); err != nil || index < first+keep {
		return err
	}
	return l.Compact(index - keep)
}

func (l *RaftLog) saveSnapshot(changes []change, snapshot *raftpb.Snapshot) error {
	data, err := proto.Marshal(snapshot)
	if err != nil {
		return err
	}
	older, err := l.table.listBlobs([]byte{raftSnapshotPrefix})
	if err != nil {
		return err
	}
	index := snapshot.GetMetadata().GetIndex()
	key := raftKey(raftSnapshotPrefix, index)
	changes = putBlob(changes, key, data)
	for _, blob := range older {
		if string(blob.key) != string(key) {
			changes = deleteBlob(changes, blob.key, blob.parts)
		}
	}
	for ; l.first <= min(index, l.last); l.first++ {
		changes = append(changes, change{key: raftKey(raftEntryPrefix, l.first)})
	}
	l.first, l.last = index+1, max(l.last, index)
	return l.table.write(changes)
}

// dropEntriesFrom works backwards, so that a crash leaves no gap.
func (l *RaftLog) dropEntriesFrom(index uint64) (changes []change) {
	for ; l.last >= max(index, l.first); l.last-- {
		changes = append(changes, change{key: raftKey(raftEntryPrefix, l.last)})
	}
	return changes
}

func raftKey(prefix byte, index uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{prefix}, index)
}
