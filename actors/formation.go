package actors

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/troupe-broker/troupe/actors/mesh"
	"github.com/troupe-broker/troupe/internal/sleep"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/storage"
)

// raftID is new for each data directory, so a wiped node cannot vote, or be
// counted, as the one it was. Its low half is the node's id.
func raftID(directory uint32, node int32) uint64 { return uint64(directory)<<32 | uint64(uint32(node)) }

func nodeOf(raftID uint64) int32 { return int32(uint32(raftID)) }

func ownRaftID(store *storage.Store) uint64 {
	identity := store.Identity()
	return raftID(identity.DirectoryID, identity.NodeID)
}

// findCluster opens the cluster port, if any, and returns the id of the cluster
// that the node already belongs to, finds running, or founds.
func (n *Node) findCluster(ctx context.Context) (string, error) {
	image, _, err := loadController(n.Store)
	if err != nil {
		return "", err
	}
	if c := n.Cluster; c != nil {
		seeds := slices.Clone(c.Join)
		for id, b := range image.Brokers {
			if id != n.ID && b.ClusterAddress != "" && !slices.Contains(seeds, b.ClusterAddress) {
				seeds = append(seeds, b.ClusterAddress)
			}
		}
		n.mesh, err = mesh.Start(mesh.Config{
			Node: n.ID, Listen: c.Listen, Advertise: c.Advertise, Seeds: seeds, Secret: c.Secret, Logger: n.Logger, Buffers: n.Buffers,
		})
		if err != nil {
			return "", err
		}
	} else if len(image.Brokers) > 1 {
		return "", fmt.Errorf("node %d is one of %d in its cluster, and needs a cluster address", n.ID, len(image.Brokers))
	}

	id := image.ClusterID
	if id == "" && n.Cluster != nil && (len(n.Cluster.Join) > 0 || n.Cluster.BootstrapExpect > 1) {
		if id, err = n.meetOthers(ctx); err != nil {
			return "", err
		}
	}
	if id == "" {
		var random controller.TopicID // Cluster ids have the same form.
		_, _ = rand.Read(random[:])   // It never fails.
		image.ClusterID, image.Index, id = random.String(), 1, random.String()
		if err := foundAlone(n.Store, image, 1); err != nil {
			return "", err
		}
	}
	if n.mesh != nil {
		n.mesh.Announce(mesh.Member{Node: n.ID, ClusterID: id})
	}
	return id, nil
}

// meetOthers waits for a running cluster and returns its id, or returns none
// once the expected number of new nodes have all chosen this one to found it.
func (n *Node) meetOthers(ctx context.Context) (string, error) {
	expected, chosen := n.Cluster.BootstrapExpect, noNode
	// Founding alone is safe only after others have had time to be heard.
	patience := time.Now().Add(2 * time.Second)
	for report := patience; sleep.For(ctx, 20*time.Millisecond) == nil; {
		members, votes := n.mesh.Members(), 0
		for _, m := range members {
			if m.ClusterID != "" {
				return m.ClusterID, nil
			} else if m.Founder != nil && *m.Founder == n.ID {
				votes++
			}
		}
		if expected > 0 && votes >= expected && (expected > 1 || time.Now().After(patience)) {
			return "", nil
		}
		if expected > 0 && len(members) >= expected && members[0].Node != chosen {
			chosen = members[0].Node
			n.mesh.Announce(mesh.Member{Node: n.ID, Founder: new(chosen)})
		}
		if time.Now().After(report) {
			n.Logger.Info("waiting for a cluster to join", "seeds", n.Cluster.Join, "nodes_seen", len(members), "bootstrap_expect", expected)
			report = time.Now().Add(10 * time.Second)
		}
	}
	return "", ctx.Err()
}

// foundAlone begins a controller log from an image, with this node as its only voter.
func foundAlone(store *storage.Store, image *controller.Image, term uint64) error {
	data, err := image.Encode()
	if err != nil {
		return err
	}
	return store.Raft().Restore(&raftpb.Snapshot{Data: data, Metadata: &raftpb.SnapshotMetadata{
		Index: new(image.Index), Term: new(term), ConfState: &raftpb.ConfState{Voters: []uint64{ownRaftID(store)}},
	}})
}

// loadController reads the controller's log, and returns the image and the
// members as of its snapshot.
func loadController(store *storage.Store) (*controller.Image, *raftpb.ConfState, error) {
	if err := store.Raft().Load(); err != nil {
		return nil, nil, err
	}
	snapshot, err := store.Raft().Snapshot()
	if err != nil {
		return nil, nil, err
	}
	if len(snapshot.GetData()) == 0 {
		if store.Identity().ClusterID != "" {
			return nil, nil, errors.New("the controller's log is missing from the data directory; restore it, or rejoin the cluster with an empty one")
		}
		return controller.NewImage(), new(raftpb.ConfState), nil
	}
	image, err := controller.DecodeImage(snapshot.GetData())
	if err != nil {
		return nil, nil, fmt.Errorf("controller snapshot: %w", err)
	}
	return image, snapshot.GetMetadata().GetConfState(), nil
}

// RecoverQuorum makes a stopped node the only voter of its cluster, with all the
// metadata that it has seen. It is for when a majority is gone for good.
func RecoverQuorum(store *storage.Store) error {
	image, term, err := StoredImage(store)
	if err != nil {
		return err
	} else if image.ClusterID == "" {
		return errors.New("the node has never been part of a cluster")
	}
	// Other survivors may have seen more. Leaping ahead makes them take this log.
	const leap = 1 << 20
	return foundAlone(store, image.Refound(image.Index+leap), term+leap)
}

// StoredImage is the metadata at the end of a stopped node's log, committed or
// not, and the last Raft term that the node saw.
func StoredImage(store *storage.Store) (_ *controller.Image, term uint64, err error) {
	image, _, err := loadController(store)
	if err != nil {
		return nil, 0, err
	}
	log, editor := store.Raft(), image.Edit()
	state, _, stateErr := log.InitialState()
	first, firstErr := log.FirstIndex()
	last, lastErr := log.LastIndex()
	if err := errors.Join(stateErr, firstErr, lastErr); err != nil {
		return nil, 0, err
	}
	for index := first; index <= last; index++ {
		entries, err := log.Entries(index, index+1, 0)
		if err != nil {
			return nil, 0, err
		}
		if _, _, err := applyEntry(editor, entries[0]); err != nil {
			return nil, 0, err
		}
	}
	return editor.Image, state.GetTerm(), nil
}
