package storage

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// Badger writes through mapped memory, so a full disk is a fault that kills
// the process, not an error. These margins keep it from ever finding one.
const (
	// reserveBytes of free space must remain for new records to be taken.
	reserveBytes = 48 << 20
	// floorBytes must remain for any append at all. That is more than the ballast,
	// so that appends do not use up the room which it leaves.
	floorBytes = 28 << 20
	// ballastBytes are held in a file, and given up when others fill the disk.
	ballastBytes = 16 << 20
	// housekeepingBytes suffice to seal a volume or to flush a table.
	housekeepingBytes = 10 << 20
	// So do housekeepingDescriptors.
	housekeepingDescriptors = 8
)

// ErrDiskFull refuses a write for want of space. It ends when space returns.
var ErrDiskFull = errors.New("the disk is nearly full")

// space watches the free space under a data directory.
type space struct {
	dir  string
	low  atomic.Bool
	free atomic.Int64 // As last measured.

	mu        sync.Mutex
	ballasted bool
}

func newSpace(dir string) *space {
	s := &space{dir: dir}
	s.measure()
	return s
}

// check fails while free space is under the reserve. It costs one atomic load
// unless the last measurement was low.
func (s *space) check() error {
	if s.low.Load() {
		if s.measure(); s.low.Load() {
			return ErrDiskFull
		}
	}
	return nil
}

// checkFloor is check for the lower limit.
func (s *space) checkFloor() error {
	if s.check() != nil && s.free.Load() < floorBytes {
		return ErrDiskFull
	}
	return nil
}

// measure takes a new reading, and restores the ballast if there is room.
func (s *space) measure() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, free, err := diskSpace(s.dir)
	s.free.Store(free)
	s.low.Store(err == nil && free < reserveBytes)
	if !s.low.Load() && !s.ballasted {
		if f, err := os.OpenFile(s.ballast(), os.O_WRONLY|os.O_CREATE, privateFile); err == nil {
			s.ballasted = errors.Join(preallocate(f, ballastBytes), f.Close()) == nil
		}
	}
}

// ensure makes room for a write that cannot be preallocated, giving up the
// ballast if it must. It also looks for descriptors, since Badger waits for
// them without end, and keeps readers out meanwhile.
func (s *space) ensure() error {
	if err := s.spareDescriptors(housekeepingDescriptors); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, free, err := diskSpace(s.dir); err != nil || free >= housekeepingBytes {
		return err
	}
	s.low.Store(true)
	s.ballasted = false
	_ = os.Remove(s.ballast()) // It may be gone already; the new reading decides.
	if _, free, err := diskSpace(s.dir); err != nil || free >= housekeepingBytes {
		return err
	}
	return ErrDiskFull
}

// ensureSteady is ensure for a write that takes a while. On a disk that is nearly
// full and filling fast, it first waits for that to end, one way or the other.
func (s *space) ensureSteady() error {
	const nearlyFull, step, steps = 512 << 20, 25 * time.Millisecond, 80
	_, before, _ := diskSpace(s.dir) // A failure shows in ensure.
	for waited := 0; before < nearlyFull && waited < steps; waited++ {
		err := s.ensure()
		time.Sleep(step)
		_, now, _ := diskSpace(s.dir)
		if lasts := now-steps*max(before-now, 0) >= housekeepingBytes; err != nil || lasts {
			break
		}
		before = now
	}
	return s.ensure()
}

func (s *space) spareDescriptors(count int) error {
	if count == 0 {
		return nil
	}
	f, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	return errors.Join(s.spareDescriptors(count-1), f.Close())
}

func (s *space) ballast() string { return filepath.Join(s.dir, "ballast") }
