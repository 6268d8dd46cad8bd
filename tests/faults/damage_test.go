//go:build linux

package faults

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// storedFile is a file of a data directory, and how much of it is written.
type storedFile struct {
	path string
	used int64
}

// files lists a stopped node's files under a directory that have a suffix.
func (n *node) files(dir, suffix string) (files []storedFile) {
	t := n.cluster.t
	err := filepath.WalkDir(filepath.Join(n.DataDir, dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, suffix) {
			if used := usedBytes(t, path); used > 0 {
				files = append(files, storedFile{path, used})
			}
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	return files
}

// usedBytes leaves out the zeros that fill most of a file still being written.
func usedBytes(t *testing.T, path string) (used int64) {
	f, err := os.Open(path)
	must(t, err)
	defer func() { _ = f.Close() }()
	for chunk, at := make([]byte, 1<<20), int64(0); ; at += int64(len(chunk)) {
		size, _ := io.ReadFull(f, chunk)
		if size = len(bytes.TrimRight(chunk[:size], "\x00")); size == 0 {
			return used
		}
		used = at + int64(size)
	}
}

// harm damages a file at a position.
type harm func(path string, at int64) error

func flipBit(path string, at int64) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	b := []byte{0}
	_, readErr := f.ReadAt(b, at)
	b[0] ^= 1 << (at % 8)
	_, err = f.WriteAt(b, at)
	return errors.Join(readErr, err, f.Sync(), f.Close())
}

// damageAny harms one file of a stopped node, most often a value log.
func (n *node) damageAny(random *rand.Rand, harm harm) (path string, at int64) {
	places := [][2]string{{"volumes", ".vlog"}, {"volumes", ".vlog"}, {"volumes", ".sst"}, {"volumes", ""}, {"catalog", ""}, {"controller", ""}}
	place := places[random.IntN(len(places))]
	files := n.files(place[0], place[1])
	if len(files) == 0 {
		return "", 0
	}
	file := files[random.IntN(len(files))]
	at = random.Int64N(file.used)
	must(n.cluster.t, harm(file.path, at))
	return strings.TrimPrefix(file.path, n.DataDir+"/"), at
}

// restartDamaged waits until the node has checked its volumes, so that damage
// never lies hidden while another node gets its own. If the node refuses to
// start, it does as the message says, and gives it an empty directory.
func (n *node) restartDamaged() (outcome string) {
	n.start()
	await(n.cluster.t, "the node to check its data", func(ctx context.Context) error {
		switch {
		case !n.Running() && n.said("move the directory aside"):
			n.up, outcome = false, "refused to start and was emptied"
			must(n.cluster.t, n.Wipe(ctx))
			n.start()
		case n.said("every volume has been checked"):
			outcome = "started"
		default:
			return errors.New(n.LogTail())
		}
		return nil
	})
	return outcome
}
