package storage

// volumeSupply opens a stream's next volume before it is needed.
type volumeSupply struct {
	store   *Store
	caching bool
	coming  chan preparedVolume // Nil unless one is being prepared.
}

type preparedVolume struct {
	volume *activeVolume
	err    error
}

func (s *volumeSupply) prepare() {
	if s.coming != nil {
		return
	}
	coming := make(chan preparedVolume, 1)
	s.coming = coming
	go func() {
		v, err := s.store.createVolume(s.caching)
		if err == nil {
			err = s.store.enlist(v)
		}
		coming <- preparedVolume{v, err}
	}()
}

func (s *volumeSupply) next() (*activeVolume, error) {
	s.prepare()
	prepared := <-s.coming
	if s.coming = nil; prepared.err != nil {
		return nil, prepared.err
	}
	return prepared.volume, nil
}

// leftover returns the volume that was prepared and never used, if any.
func (s *volumeSupply) leftover() *activeVolume {
	if s.coming == nil {
		return nil
	}
	v, _ := s.next() // If it failed, there is nothing to close.
	return v
}

// enlist enters a new volume in the catalog, so that recovery will scan it.
func (s *Store) enlist(v *activeVolume) error {
	s.mu.Lock()
	s.volumes[v.id] = v.volume
	s.mu.Unlock()
	err := s.flush()
	if err != nil {
		v.abandon()
		s.markSealed(v.volume, 0, nil) // Sealed and empty, it goes with the next flush.
	}
	return err
}
