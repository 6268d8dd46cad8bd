// Package storage keeps a node's partition logs and its controller's Raft log
// in Badger.
//
// Appends from all partitions go to one volume at a time: a small Badger
// database that is written once, sealed, and in the end deleted whole. A
// segment is one partition's run of offsets in one volume. The catalog lists
// the segments of sealed volumes; those of the others are found again by
// scanning, so an append never writes to the catalog. docs/storage.md gives
// the format and the reasons.
package storage

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Options says where and for whom a Store is opened.
type Options struct {
	Dir    string
	NodeID int32
	Logger *slog.Logger

	// Tests make these small.
	volumeBytes int64
	sealDelay   time.Duration
}

// Loss is what a node may have lost while it was down.
type Loss struct {
	// Cache is set if writes that were never synced may be gone.
	Cache bool
	// Damage is set if synced data was found unreadable.
	Damage bool
}

// Store is an open data directory.
type Store struct {
	*directory
	logger      *slog.Logger
	volumeBytes int64
	sealDelay   time.Duration
	space       *space
	catalog     *catalog
	raft        *RaftLog
	openVolumes openVolumes
	zeros       []byte
	housekeeper *housekeeper
	// rewriting is held by whatever moves segments, or needs them to stay put.
	rewriting sync.Mutex
	era       int64 // Guarded by rewriting.

	synced, caching *stream
	lastSegment     atomic.Uint64
	lastVolume      atomic.Uint64
	syncs, syncTime atomic.Int64
	failedSync      atomic.Pointer[error]

	mu       sync.Mutex
	logs     map[LogID]*Log
	dirty    map[*Log]struct{} // Logs that are ahead of the catalog.
	volumes  map[uint64]*volume
	header   storeRow
	unsealed []*activeVolume // Full ones that could not be sealed yet.
}

// Open locks a data directory, creating it if need be, and recovers it.
func Open(opts Options) (_ *Store, err error) {
	s := &Store{
		logger:      opts.Logger,
		volumeBytes: cmp.Or(opts.volumeBytes, maxVolumeBytes),
		zeros:       make([]byte, zeroBytes),
		housekeeper: newHousekeeper(),
		sealDelay:   cmp.Or(opts.sealDelay, sealDelay),
		logs:        make(map[LogID]*Log),
		dirty:       make(map[*Log]struct{}),
		volumes:     make(map[uint64]*volume),
	}
	if s.directory, err = openDirectory(opts.Dir, opts.NodeID); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("data directory %s: %w", opts.Dir, errors.Join(err, s.release()))
		}
	}()
	s.space = newSpace(s.path)
	var opening errgroup.Group // Each waits for several syncs, which they can share.
	opening.Go(func() (err error) {
		s.catalog, err = openCatalog(filepath.Join(s.path, "catalog"), s.space, s.logger)
		return err
	})
	opening.Go(func() (err error) {
		s.raft, err = openRaftLog(filepath.Join(s.path, "controller"), s.space, s.logger)
		return err
	})
	if err := opening.Wait(); err != nil {
		return nil, err
	}
	if err := s.recover(); err != nil {
		return nil, err
	}
	s.synced, s.caching = newStream(s, false), newStream(s, true)
	go s.keepHouse()
	return s, nil
}

// Close seals the active volumes. Every Writer must be closed first.
func (s *Store) Close() error {
	err := errors.Join(s.synced.close(), s.caching.close())
	s.housekeeper.stop()
	return errors.Join(err, s.tidy(), s.release())
}

func (s *Store) release() (err error) {
	for _, v := range s.unsealed { // There is no room to close these, so the next start recovers them.
		delete(s.volumes, v.id)
	}
	for _, v := range s.volumes {
		err = errors.Join(err, v.retire())
	}
	if s.raft != nil {
		err = errors.Join(err, s.raft.table.close())
	}
	if s.catalog != nil {
		err = errors.Join(err, s.catalog.table.close())
	}
	return errors.Join(err, s.unlock())
}

// Raft is the controller's log.
func (s *Store) Raft() *RaftLog { return s.raft }

// Log returns the log with the given id, which is empty if it is new.
func (s *Store) Log(id LogID) *Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.logs[id]
	if l == nil {
		l = &Log{store: s, id: id}
		s.logs[id] = l
	}
	return l
}

// LogIDs lists the logs in no particular order.
func (s *Store) LogIDs() []LogID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.logs))
}

// Loss reports what recovery found, now or at any start since ForgetLoss.
func (s *Store) Loss() Loss {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.header.Loss
}

// ForgetLoss records that the cluster has been told of the Loss.
func (s *Store) ForgetLoss() error {
	s.mu.Lock()
	s.header.Loss = Loss{}
	s.mu.Unlock()
	return s.flush()
}

// Path is the data directory.
func (s *Store) Path() string { return s.path }

// DiskSpace is the size of the disk under the data directory, and how much of it is free.
func (s *Store) DiskSpace() (total, free int64, err error) { return diskSpace(s.path) }

// Syncs is how often volumes have been synced, and how long that took in all.
func (s *Store) Syncs() (int64, time.Duration) {
	return s.syncs.Load(), time.Duration(s.syncTime.Load())
}

// Writable fails while the disk is too full to take new records, and for good once a sync has.
func (s *Store) Writable() error { return cmp.Or(s.syncFailure(), s.space.check()) }

// Appendable fails once the disk is too full even for replication, offsets and
// transaction markers, which may use a part of the reserve.
func (s *Store) Appendable() error { return cmp.Or(s.syncFailure(), s.space.checkFloor()) }

// WaitForRoom blocks while too many bytes are waiting to be written. It is the
// back-pressure for callers that do not hold their own credit for each append.
func (s *Store) WaitForRoom() {
	s.synced.waitForRoom()
	s.caching.waitForRoom()
}

func (s *Store) markDirty(l *Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dirty[l] = struct{}{}
}
