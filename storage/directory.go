package storage

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// formatVersion rises whenever an older Troupe could misread a directory.
const formatVersion = 1

const (
	identityFile = "troupe.json"
	privateDir   = 0o700
	privateFile  = 0o600
)

// AnyNode opens a directory that exists, whichever node's it is.
const AnyNode int32 = -1

// ErrLocked reports a data directory that is in use.
var ErrLocked = errors.New("is locked by another running node")

// Identity says whose data a directory holds.
type Identity struct {
	Format int   `json:"format"`
	NodeID int32 `json:"node_id"`
	// DirectoryID is random, so that a wiped node is not taken for its old self.
	DirectoryID uint32 `json:"directory_id"`
	// ClusterID is empty until the node has founded or joined a cluster.
	ClusterID string `json:"cluster_id"`
	// Backup is set in a copy that must be restored before a node can use it.
	Backup bool `json:"backup,omitempty"`
}

// directory is a locked data directory.
type directory struct {
	path string
	lock *flock.Flock

	identityMu sync.Mutex
	identity   Identity
}

func openDirectory(path string, nodeID int32) (*directory, error) {
	if _, err := os.Stat(filepath.Join(path, "meta.properties")); err == nil {
		return nil, fmt.Errorf("data directory %s holds Apache Kafka's own data, which Troupe does not read or change", path)
	}
	if _, err := os.Stat(filepath.Join(path, identityFile)); err != nil && nodeID == AnyNode {
		return nil, fmt.Errorf("%s is not a Troupe data directory", path)
	}
	absolute, err := filepath.Abs(path)
	if err := errors.Join(err, os.MkdirAll(path, privateDir)); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	d := &directory{path: absolute, lock: flock.New(filepath.Join(path, "lock"))}
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("data directory %s %w", path, ErrLocked)
	}
	if err := d.loadIdentity(nodeID); err != nil {
		return nil, fmt.Errorf("data directory %s: %w", path, errors.Join(err, d.unlock()))
	}
	return d, nil
}

func (d *directory) unlock() error { return d.lock.Unlock() }

func (d *directory) loadIdentity(nodeID int32) error {
	data, err := os.ReadFile(filepath.Join(d.path, identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(d.path, "catalog")); err == nil {
			return fmt.Errorf("it holds data, but %s is missing", identityFile)
		}
		return d.saveIdentity(Identity{Format: formatVersion, NodeID: nodeID, DirectoryID: newDirectoryID()})
	} else if err != nil {
		return err
	}
	switch err := json.Unmarshal(data, &d.identity); {
	case err != nil:
		return fmt.Errorf("%s: %w", identityFile, err)
	case d.identity.Format != formatVersion:
		return fmt.Errorf("it is in format %d, and this version of Troupe reads format %d", d.identity.Format, formatVersion)
	case nodeID == AnyNode:
	case d.identity.Backup:
		return errors.New("it is a backup: restore it first")
	case d.identity.NodeID != nodeID:
		return fmt.Errorf("it belongs to node %d, not node %d", d.identity.NodeID, nodeID)
	}
	return nil
}

func newDirectoryID() uint32 { return 1 + rand.Uint32N(math.MaxInt32) }

func (d *directory) saveIdentity(identity Identity) error {
	data, err := json.MarshalIndent(identity, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(d.path, identityFile)
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, privateFile)
	if err != nil {
		return err
	}
	_, err = draft.Write(append(data, '\n'))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	d.identity = identity
	return syncDir(d.path)
}

// Identity says whose data the directory holds.
func (d *directory) Identity() Identity {
	d.identityMu.Lock()
	defer d.identityMu.Unlock()
	return d.identity
}

// JoinCluster binds the directory to a cluster for good.
func (d *directory) JoinCluster(clusterID string) error {
	d.identityMu.Lock()
	defer d.identityMu.Unlock()
	identity := d.identity
	identity.ClusterID = clusterID
	return d.saveIdentity(identity)
}
