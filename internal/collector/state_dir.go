package collector

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"
)

// stateDir gives a collector the id under which the cluster keeps its positions.
type stateDir struct {
	id   string
	lock *flock.Flock
}

func openStateDir(dir string) (*stateDir, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("state directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("state directory: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another collector is using the state directory %s; give each its own --state-dir", dir)
	}
	id, err := loadID(filepath.Join(dir, "id"))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("state directory: %w", err), lock.Close())
	}
	return &stateDir{id, lock}, nil
}

func loadID(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		id := strings.ToLower(rand.Text())
		return id, writeDurably(path, id+"\n")
	} else if err != nil {
		return "", err
	}
	id := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	if !regexp.MustCompile(`^[\w.-]{1,200}$`).MatchString(id) {
		return "", fmt.Errorf("%s must hold one word of letters, digits, dots and dashes", path)
	}
	return id, nil
}

func writeDurably(path, content string) error {
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	_ = dir.Sync() // Windows cannot.
	return dir.Close()
}
