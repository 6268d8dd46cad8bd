package storage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// housekeeper does the slow work that nobody waits for: it writes the catalog
// after retention, and deletes volumes.
type housekeeper struct{ work, quit, done chan struct{} }

func newHousekeeper() *housekeeper {
	return &housekeeper{make(chan struct{}, 1), make(chan struct{}), make(chan struct{})}
}

func (h *housekeeper) nudge() {
	select {
	case h.work <- struct{}{}:
	default:
	}
}

func (h *housekeeper) stop() {
	close(h.quit)
	<-h.done
}

func (s *Store) keepHouse() {
	h := s.housekeeper
	defer close(h.done)
	for {
		select {
		case <-h.quit:
			return
		case <-h.work:
		}
		if err := s.tidy(); err != nil {
			s.logger.Error("housekeeping failed, and will be tried again", "error", err)
			select {
			case <-h.quit:
			case <-time.After(time.Second):
				h.nudge()
			}
		}
	}
}

// tidy deletes the files of dead volumes, and only then their rows.
func (s *Store) tidy() error {
	c, err := s.catalog, s.sealPostponed()
	c.mu.Lock()
	err = errors.Join(err, s.flushLocked())
	dead := c.dead
	c.dead = nil
	c.mu.Unlock()
	if len(dead) == 0 {
		return err
	}
	for _, v := range dead {
		if failure := s.removeFiles(v); failure != nil {
			err = errors.Join(err, fmt.Errorf("remove volume %d: %w", v.id, failure))
			continue
		}
		c.mu.Lock()
		s.mu.Lock()
		delete(s.volumes, v.id)
		s.mu.Unlock()
		delete(c.volumes, v.id)
		c.pending = append(c.pending, change{key: volumeKey(v.id)})
		c.mu.Unlock()
	}
	return errors.Join(err, s.flush())
}

func (s *Store) removeFiles(v *volume) error {
	err := v.retire()
	s.mu.Lock()
	damaged := v.row.Damaged
	s.mu.Unlock()
	if damaged {
		if err := s.setAside(v.dir()); err != nil {
			return err
		}
	}
	return errors.Join(err, os.RemoveAll(v.dir()), syncDir(s.volumesDir()))
}

// setAside moves a volume to where only an operator will delete it.
func (s *Store) setAside(dir string) error {
	if _, err := os.Stat(dir); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	to := filepath.Join(s.path, "set-aside", fmt.Sprintf("%s-%d", filepath.Base(dir), time.Now().Unix()))
	s.logger.Warn("setting a volume aside", "path", to)
	return errors.Join(os.MkdirAll(filepath.Dir(to), privateDir), os.Rename(dir, to))
}
