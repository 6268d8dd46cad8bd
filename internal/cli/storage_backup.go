package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/storage"
)

// backupSocket is where a running daemon takes requests for a backup. It is in
// the data directory, so only those who can read the data anyway can ask. The
// request is a path and the reply an error, or none, each a JSON string.
const backupSocket = "backup.sock"

func backupCommand(dir *string) *cobra.Command {
	return &cobra.Command{
		Use:     "backup TARGET",
		Short:   "Copy a node, running or not, as it is at one instant",
		Long:    "Copy a node, running or not, as it is at one instant, into a new directory.\nA running node does the writing, so TARGET must be writable by its user.",
		Example: "  troupe storage backup --data-dir ./troupe-data /backups/monday",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			target, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			err = withStore(cmd, *dir, func(store *storage.Store) error { return store.Backup(target) })
			if errors.Is(err, storage.ErrLocked) {
				err = requestBackup(cmd.Context(), *dir, target)
			}
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "Backed up to", target)
			}
			return err
		},
	}
}

func restoreCommand(dir *string) *cobra.Command {
	return &cobra.Command{
		Use:     "restore BACKUP",
		Short:   "Make a new data directory from a backup",
		Example: "  troupe storage restore --data-dir ./troupe-data /backups/monday",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkOwner(*dir); err != nil {
				return err
			} else if err := storage.Restore(args[0], *dir); err != nil {
				return err
			}
			return withStore(cmd, *dir, func(store *storage.Store) error {
				image, _, err := actors.StoredImage(store)
				if err != nil {
					return err
				}
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), "Restored node %d into %s\n", store.Identity().NodeID, *dir)
				if len(image.Brokers) <= 1 {
					return actors.RecoverQuorum(store)
				}
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "It rejoins its cluster when started. If the whole cluster is being restored, run recover-quorum on one node first.")
				return err
			})
		},
	}
}

func requestBackup(ctx context.Context, dir, target string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(dir, backupSocket))
	if err != nil {
		return fmt.Errorf("the running node takes no backup requests: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var failure string
	if err := errors.Join(json.NewEncoder(conn).Encode(target), json.NewDecoder(conn).Decode(&failure), conn.Close()); err != nil {
		return fmt.Errorf("the backup is incomplete: %w", err)
	} else if failure != "" {
		return errors.New(failure)
	}
	return nil
}

// serveBackups takes requests one at a time. Stop waits for the one under way.
func serveBackups(node *troupe.Node, logger *slog.Logger) (stop func()) {
	store := node.Actors().Store
	path := filepath.Join(store.Path(), backupSocket)
	_ = os.Remove(path) // A killed node leaves one behind. We hold the lock now.
	listener, err := new(net.ListenConfig).Listen(context.Background(), "unix", path)
	if err != nil {
		logger.Warn("this node cannot be backed up while it runs; a shorter path to the data directory may help", "error", err)
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err == nil {
				answerBackup(ctx, conn, store)
			}
		}
	})
	return func() {
		cancel()
		_ = listener.Close() // Nothing is lost with a listener.
		serving.Wait()
	}
}

func answerBackup(ctx context.Context, conn net.Conn, store *storage.Store) {
	hangUp := func() { _ = conn.Close() } // The caller learns of a failure from that.
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	var target, failure string
	if json.NewDecoder(conn).Decode(&target) != nil {
		return
	}
	if err := store.Backup(target); err != nil {
		failure = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(failure)
}
