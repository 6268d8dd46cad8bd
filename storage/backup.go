package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
)

// Backup copies the store, as it was at one instant, into a new directory. Writes
// go on meanwhile. The copy is whole only once it has its identity file.
func (s *Store) Backup(to string) error {
	if within, err := filepath.Rel(s.path, to); err == nil && filepath.IsLocal(within) {
		return fmt.Errorf("%s is inside the data directory", to)
	} else if err := makeEmptyDir(to); err != nil {
		return err
	}
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	volumes, rows, err := s.snapshot(s.roll())
	defer func() {
		for _, v := range volumes {
			v.segments.Add(-1)
		}
		s.housekeeper.nudge()
	}()
	if err != nil {
		return err
	}
	// The controller's log comes after the instant, so it knows all that the data does.
	raftRows, err := s.raft.table.rows(func(_, value []byte) []byte { return value })
	if err != nil {
		return err
	}
	err = errors.Join(
		writeTable(filepath.Join(to, "catalog"), rows, s.logger),
		writeTable(filepath.Join(to, "controller"), raftRows, s.logger),
		os.Mkdir(filepath.Join(to, "volumes"), privateDir),
	)
	for _, v := range volumes {
		err = errors.Join(err, copyTree(v.dir(), filepath.Join(to, "volumes", filepath.Base(v.dir()))))
	}
	if err := errors.Join(err, syncDir(filepath.Join(to, "volumes"))); err != nil {
		return err
	}
	identity := s.Identity()
	identity.Backup = true
	return (&directory{path: to}).saveIdentity(identity)
}

// snapshot returns the catalog without what was written in or after an era, and
// holds on to the volumes that it names.
func (s *Store) snapshot(era int64) (volumes map[uint64]*volume, rows []change, err error) {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	volumes = make(map[uint64]*volume)
	s.mu.Lock()
	for id, v := range s.volumes {
		if v.era.Load() >= era || v.segments.Load() == 0 {
			continue
		} else if !v.row.Sealed {
			err = fmt.Errorf("volume %d could not be sealed", id)
		}
		v.segments.Add(1)
		volumes[id] = v
	}
	header := s.header
	s.mu.Unlock()
	if err := errors.Join(err, s.flushLocked()); err != nil {
		return volumes, nil, err
	}
	header.Damage = true // Whoever restores it has lost what came after, and must say so.
	rows, err = s.catalog.table.rows(func(key, value []byte) []byte {
		var segment Segment
		switch key[0] {
		case storePrefix:
			return encode(nil, header)
		case volumePrefix:
			_ = decode(key[1:], &segment.Volume) // The catalog was read whole when it was opened.
		case segmentPrefix:
			_ = decode(value, &segment) // Likewise.
		}
		if segment.Volume != 0 && volumes[segment.Volume] == nil {
			return nil
		}
		return value
	})
	return volumes, rows, err
}

// Restore copies a backup into a new data directory.
func Restore(from, to string) error {
	backup, err := openDirectory(from, AnyNode)
	if err != nil {
		return err
	}
	defer func() { _ = backup.unlock() }() // Nothing was written.
	identity := backup.Identity()
	if !identity.Backup {
		return fmt.Errorf("%s is not a backup", from)
	} else if err := makeEmptyDir(to); err != nil {
		return err
	}
	for _, part := range []string{"catalog", "controller", "volumes"} {
		if err := copyTree(filepath.Join(from, part), filepath.Join(to, part)); err != nil {
			return err
		}
	}
	// The node has forgotten how it voted since, so it must come back as another voter.
	identity.Backup, identity.DirectoryID = false, newDirectoryID()
	return (&directory{path: to}).saveIdentity(identity)
}

// rows returns the table's rows with their values as edited, leaving out nil ones.
func (t *table) rows(edit func(key, value []byte) []byte) (rows []change, err error) {
	err = t.scan(nil, func(key, value []byte) error {
		if edited := edit(key, append([]byte{}, value...)); edited != nil {
			rows = append(rows, change{bytes.Clone(key), edited})
		}
		return nil
	})
	return rows, err
}

func writeTable(dir string, rows []change, logger *slog.Logger) error {
	t, err := openTable(dir, &space{dir: filepath.Dir(dir)}, logger)
	if err != nil {
		return err
	}
	return errors.Join(t.write(rows), t.close())
}

func makeEmptyDir(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty", dir)
	}
	return os.MkdirAll(dir, privateDir)
}

// copyTree is os.CopyFS, but private and synced.
func copyTree(from, to string) error {
	var dirs []string
	err := fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() {
			dirs = append(dirs, filepath.Join(to, path))
			return os.Mkdir(filepath.Join(to, path), privateDir)
		}
		return copyFile(filepath.Join(from, path), filepath.Join(to, path))
	})
	for _, dir := range dirs {
		err = errors.Join(err, syncDir(dir))
	}
	return err
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // It was only read.
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateFile)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}
