package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/storage"
)

func storageCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{Use: "storage", Short: "Check, copy and repair a node's data directory"}
	cmd.PersistentFlags().StringVar(&dir, "data-dir", defaultDataDir, "the node's data `directory`")
	stopped := func(use, short, long string, run func(io.Writer, *storage.Store) error) *cobra.Command {
		return &cobra.Command{
			Use: use, Short: short, Long: short + ".\n\n" + long, Args: cobra.NoArgs, Example: "  troupe storage " + use + " --data-dir ./troupe-data",
			RunE: func(cmd *cobra.Command, _ []string) error {
				return withStore(cmd, dir, func(store *storage.Store) error { return run(cmd.OutOrStdout(), store) })
			},
		}
	}
	const recovers = "The node must be stopped. After a crash, this first recovers the directory as a start would."

	var topic string
	var batches bool
	dump := stopped("dump", "Print a stopped node's segments", recovers, func(out io.Writer, store *storage.Store) error {
		return dumpStore(out, store, topic, batches)
	})
	dump.Flags().StringVar(&topic, "topic", "", "print only this `topic`")
	dump.Flags().BoolVar(&batches, "batches", false, "print each batch too")

	cmd.AddCommand(dump, backupCommand(&dir), restoreCommand(&dir),
		stopped("verify", "Read every batch of a stopped node, and name any damage", recovers, verifyStore),
		stopped("recover-quorum", "Make a stopped node the only voter of its cluster",
			"This is for when a majority of the voters is gone for good. Run it on one survivor, with all of\n"+
				"them stopped. The lost nodes must never return with their old data directories.",
			func(out io.Writer, store *storage.Store) error {
				if err := actors.RecoverQuorum(store); err != nil {
					return err
				}
				_, err := fmt.Fprintf(out, "Node %d is now the only voter. Start it, then the other nodes.\n", store.Identity().NodeID)
				return err
			}))
	return cmd
}

func withStore(cmd *cobra.Command, dir string, use func(*storage.Store) error) error {
	if err := checkOwner(dir); err != nil {
		return err
	}
	keepFilesPrivate()
	logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
	store, err := storage.Open(storage.Options{Dir: dir, NodeID: storage.AnyNode, Logger: logger})
	if err != nil {
		return err
	}
	return errors.Join(use(store), store.Close())
}

// storedLog is a log with the name of its topic, or else the topic's id.
type storedLog struct {
	*storage.Log
	topic     string
	partition int32
}

func storedLogs(store *storage.Store) (logs []storedLog, err error) {
	image, _, err := actors.StoredImage(store)
	if err != nil {
		return nil, err
	}
	for _, id := range store.LogIDs() {
		name := fmt.Sprintf("%x", id.Topic)
		if t := image.Topics[id.Topic]; t != nil {
			name = t.Name
		}
		logs = append(logs, storedLog{store.Log(id), name, id.Partition})
	}
	slices.SortFunc(logs, func(a, b storedLog) int {
		return cmp.Or(strings.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition))
	})
	return logs, nil
}

// eachBatch goes on past damage, which it prints, and returns how much it met.
func (l storedLog) eachBatch(out io.Writer, from, end int64, visit func(batch.Batch)) (damaged int, err error) {
	for {
		err := l.Replay(from, end, func(b batch.Batch) bool {
			visit(b)
			return true
		})
		damage, ok := errors.AsType[*storage.DamageError](err)
		if !ok {
			return damaged, err
		}
		_, _ = fmt.Fprintf(out, "%s partition %d: %v\n", l.topic, l.partition, damage)
		damaged, from = damaged+1, damage.To
	}
}

func verifyStore(out io.Writer, store *storage.Store) error {
	logs, err := storedLogs(store)
	if err != nil {
		return err
	}
	var batches, size, damaged int
	for _, l := range logs {
		start, end := l.Bounds()
		found, err := l.eachBatch(out, start, end, func(b batch.Batch) { batches, size = batches+1, size+len(b) })
		if damaged += found; err != nil {
			return err
		}
	}
	_, _ = fmt.Fprintf(out, "Read %d batches, %d bytes, in %d partitions.\n", batches, size, len(logs))
	switch {
	case damaged > 0:
		return fmt.Errorf("found %d damaged ranges", damaged)
	case store.Loss().Damage && !store.Identity().Backup:
		_, err = fmt.Fprintln(out, "What is there is sound, but the ends of some logs may be missing, through damage or a restore.")
	default:
		_, err = fmt.Fprintln(out, "No damage.")
	}
	return err
}

func dumpStore(out io.Writer, store *storage.Store, topic string, batches bool) error {
	logs, err := storedLogs(store)
	if err != nil {
		return err
	}
	logs = slices.DeleteFunc(logs, func(l storedLog) bool { return topic != "" && l.topic != topic })
	if topic != "" && len(logs) == 0 {
		return fmt.Errorf("this node holds no records of a topic %q", topic)
	}
	for _, l := range logs {
		start, end := l.Bounds()
		_, _ = fmt.Fprintf(out, "%s partition %d: start %d, end %d\n", l.topic, l.partition, start, end)
		for _, s := range l.Segments() {
			_, _ = fmt.Fprintf(out, "  segment %d-%d in volume %d: %d batches, %d bytes, newest %s\n",
				s.Base, s.End-1, s.Volume, s.Batches, s.Bytes, time.UnixMilli(s.MaxTimestamp).UTC().Format(time.RFC3339))
			if batches {
				if _, err := l.eachBatch(out, max(start, s.Base), s.End, func(b batch.Batch) { _, _ = fmt.Fprintln(out, "    batch", b) }); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
