package storage

import (
	"errors"
	"fmt"
	"time"
)

const (
	// maxUnsealed full volumes may wait to be sealed before commits stall.
	maxUnsealed = 4
	// sealDelay lets readers of the tail move on before the volume closes under
	// them, and lets the checkpoints that its filling prompted arrive.
	sealDelay = 300 * time.Millisecond
)

// syncJob asks for a volume to be synced up to a position.
type syncJob struct {
	volume   *activeVolume
	position int64
	marks    []syncMark
	full     bool          // Nothing more will be written to the volume.
	sealed   chan struct{} // Closed once every full volume before this job is sealed.
}

// syncMark is what a sync means to one Writer.
type syncMark struct {
	writer *Writer
	end    int64
	done   chan struct{}
}

type fullVolume struct {
	*activeVolume
	sealAt time.Time
	sealed chan struct{} // Set instead of the others.
}

// syncer is the second and third stage of a stream. Jobs finish in order, so
// nothing in a volume is acknowledged before all of the previous one is synced.
type syncer struct {
	store    *Store
	jobs     chan syncJob
	unsealed chan struct{} // Holds a token for each full volume.
	full     chan fullVolume
	hurry    chan struct{}
	done     chan error
}

func startSyncer(store *Store) *syncer {
	s := &syncer{
		store:    store,
		jobs:     make(chan syncJob, 1024),
		unsealed: make(chan struct{}, maxUnsealed),
		full:     make(chan fullVolume, maxUnsealed),
		hurry:    make(chan struct{}),
		done:     make(chan error, 1),
	}
	go s.syncAll()
	go s.sealAll()
	return s
}

func (s *syncer) add(job syncJob) {
	if job.full {
		s.unsealed <- struct{}{}
	}
	s.jobs <- job
}

func (s *syncer) finish() { close(s.jobs) }

func (s *syncer) wait() error {
	close(s.hurry)
	return <-s.done
}

func (s *syncer) syncAll() {
	defer close(s.full)
	var jobs []syncJob
	for job := range s.jobs {
		jobs = append(jobs[:0], job)
		for range len(s.jobs) {
			jobs = append(jobs, <-s.jobs)
		}
		for i, job := range jobs {
			lastOfVolume := i == len(jobs)-1 || jobs[i+1].volume != job.volume
			if lastOfVolume && job.volume != nil && s.store.syncFailure() == nil {
				if err := job.volume.sync(job.position); err != nil {
					s.store.failedSync.Store(&err)
					s.store.logger.Error("storage takes no more writes until the node restarts", "error", err)
				}
			}
		}
		for _, job := range jobs {
			s.report(job)
		}
		clear(jobs)
	}
}

// syncFailure is final: after a failed sync, the kernel may have dropped the
// pages, and would report success the next time.
func (s *Store) syncFailure() error {
	if failure := s.failedSync.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (s *syncer) report(job syncJob) {
	failure := s.store.syncFailure()
	for _, mark := range job.marks {
		if failure != nil {
			mark.writer.fail(failure)
		} else {
			mark.writer.durable.Store(mark.end)
		}
		if mark.done != nil {
			close(mark.done)
		}
	}
	for _, mark := range job.marks {
		mark.writer.poke()
	}
	if job.full {
		s.full <- fullVolume{activeVolume: job.volume, sealAt: time.Now().Add(s.store.sealDelay)}
	} else if job.sealed != nil {
		s.full <- fullVolume{sealed: job.sealed}
	}
}

func (s *syncer) sealAll() {
	var failures error
	for v := range s.full {
		if v.sealed != nil {
			close(v.sealed)
			continue
		}
		select {
		case <-time.After(time.Until(v.sealAt)):
		case <-s.hurry:
		}
		if err := s.store.sealOrPostpone(v.activeVolume); err != nil {
			// The volume stays readable, and the next start recovers it.
			s.store.logger.Error("cannot seal a volume", "volume", v.id, "error", err)
			failures = errors.Join(failures, err)
		}
		<-s.unsealed
	}
	s.done <- failures
}

// sealOrPostpone leaves to the housekeeper a volume that a shortage keeps open.
func (s *Store) sealOrPostpone(v *activeVolume) error {
	err := s.seal(v)
	if !isShortage(err) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsealed = append(s.unsealed, v)
	s.housekeeper.nudge()
	return nil
}

// sealPostponed tries those again.
func (s *Store) sealPostponed() error {
	for {
		s.mu.Lock()
		waiting := s.unsealed
		s.mu.Unlock()
		if len(waiting) == 0 {
			return nil
		} else if err := s.seal(waiting[0]); err != nil {
			return fmt.Errorf("seal volume %d: %w", waiting[0].id, err)
		}
		s.mu.Lock()
		s.unsealed = s.unsealed[1:]
		s.mu.Unlock()
	}
}

// seal closes a full volume and enters its segments in the catalog.
func (s *Store) seal(v *activeVolume) error {
	if v.synced.Load() < v.position {
		return errors.New("it could not be synced")
	}
	if err := v.seal(); err != nil {
		return err
	}
	s.markSealed(v.volume, v.position, v.logs)
	return s.flush()
}

func (s *Store) markSealed(v *volume, size int64, logs map[*Log]struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v.row.Sealed, v.row.Bytes = true, size
	v.sealed.Store(true)
	for l := range logs {
		s.dirty[l] = struct{}{}
	}
}
