package collector

import (
	"bytes"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// This file finds where rotation has put a file's lines.

// reopen finds the files that were being followed when the collector last ran,
// and returns the paths that they were written under.
func (t *tailer) reopen() (paths []string) {
	near, matches := make(listings), sync.OnceValue(t.matches)
	findAround := func(k *track, dir string) bool {
		return slices.ContainsFunc(near.around(dir), func(l *listing) bool { return t.findRenamed(k, l.files()) })
	}
	for _, k := range t.tracks {
		if k.Retired != 0 || !t.wants(k.Path) {
			continue
		}
		paths = append(paths, k.Path)
		if t.reopenAt(k, k.Path) {
			continue
		}
		for _, alias := range aliases(k.Path) {
			dir := filepath.Dir(alias)
			if findAround(k, dir) || t.findRenamed(k, matches()) || findAround(k, filepath.Dir(dir)) {
				break
			}
		}
	}
	for _, k := range t.tracks { // Only now, lest another track's file pass for a copy.
		if k.file == nil && k.Retired == 0 && t.wants(k.Path) && !t.findCopy(k, near) {
			t.logger.Warn("a file was deleted, truncated or moved far away; any lines that it had past this offset are lost", "path", k.Path, "offset", k.Offset)
			t.retire(k)
		}
	}
	return paths
}

// reopenAt resumes a track, if the file at a path is its own and is not truncated.
func (t *tailer) reopenAt(k *track, path string) bool {
	file, err := openLogFile(path)
	if err != nil {
		return false
	}
	// With nothing read and no time of birth, a stranger might have the inode.
	proven := k.Offset > 0 || k.Born != 0 || path == k.Path || isNamedAfter(path, k.Path)
	if !proven || file.id != k.fileID || t.following(file.info) != nil || !file.resume(k.position) {
		file.close()
		return false
	}
	t.attach(k, file)
	return true
}

func (t *tailer) findRenamed(k *track, files []listedFile) bool {
	return slices.ContainsFunc(files, func(f listedFile) bool {
		inode := listedInode(f.info)
		return (inode == 0 || inode == k.Inode) && f.info.Size() >= k.Offset && f.info.ModTime().UnixNano() >= k.Modified && t.reopenAt(k, f.path)
	})
}

// findCopy carries on in the copy that was made before a file was truncated.
func (t *tailer) findCopy(k *track, near listings) bool {
	const slack = 5 * time.Second // Lines may have been written, and read, after the copying.
	var files []listedFile
	for _, alias := range aliases(k.Path) {
		for _, l := range near.around(filepath.Dir(alias)) {
			files = append(files, l.kinOf(alias, isNamedAfter)...)
		}
	}
	files = slices.DeleteFunc(files, func(f listedFile) bool {
		return f.info.ModTime().Add(slack).UnixNano() < k.Modified || t.following(f.info) != nil
	})
	slices.SortFunc(files, func(a, b listedFile) int { return a.info.ModTime().Compare(b.info.ModTime()) })
	return slices.ContainsFunc(files, func(f listedFile) bool { return t.resumeInCopy(k, f.path) })
}

func (t *tailer) resumeInCopy(k *track, path string) bool {
	file, err := openLogFile(path)
	if err != nil {
		return false
	}
	size := file.info.Size()
	switch {
	case k.Offset == 0: // Only what waits for its end can tell.
		if k.file != nil && file.isCopyOfHead(k.file) {
			t.attach(k, file)
			return true
		}
	case file.resume(k.position):
		t.attach(k, file)
		return true
	case size > 0 && size < k.Offset: // It may lack only lines that are delivered.
		if found, err := file.seek(size); err == nil && k.beginsWith(file.head) {
			k.checkpoint, k.fingerprint = checkpoint{Offset: size}, found
			t.attach(k, file)
			return true
		}
	}
	file.close()
	return false
}

// beginsWith judges a sample of a file's start. One that is shorter than the
// fingerprint's can be judged only while the bytes that were read are at hand.
func (k *track) beginsWith(head []byte) bool {
	if k.file != nil {
		return bytes.HasPrefix(k.file.head, head)
	}
	return len(head) == sampleBytes && crc32.ChecksumIEEE(head) == k.Head
}

// isCopyInWaiting reports whether a file is a copy of one being followed. If that
// one is then truncated, its track carries on in the copy.
func (t *tailer) isCopyInWaiting(path string, file *logFile) bool {
	name := filepath.Base(path)
	return slices.ContainsFunc(t.tracks, func(k *track) bool {
		return k.file != nil && strings.HasPrefix(name, k.stem) && isNamedAfter(path, k.Path) && k.isAtItsPath() && (file.isPrefixOf(k.file) || k.file.check() != nil)
	})
}

func (k *track) isAtItsPath() bool {
	info, err := os.Stat(k.Path)
	return err == nil && os.SameFile(info, k.file.info)
}

// missedGenerations lists the files that were written under a path and rotated
// away since it was last read.
func (t *tailer) missedGenerations(path string, near listings) (missed []string) {
	var lastRead int64
	for _, k := range t.byPath[path] {
		lastRead = max(lastRead, k.Modified)
	}
	if lastRead == 0 {
		return nil
	}
	for _, alias := range aliases(path) {
		for _, f := range near.of(filepath.Dir(alias)).kinOf(alias, isGenerationOf) {
			if f.info.ModTime().UnixNano() > lastRead && t.following(f.info) == nil {
				missed = append(missed, f.path)
			}
		}
	}
	return missed
}

// wasCopiedUnseen reports whether a file that was empty when last read has since
// been written, copied and truncated. It must then be read after its copies.
func (t *tailer) wasCopiedUnseen(k *track, now listedFile, near listings) bool {
	return k.file.next == 0 && now.path == k.Path && now.info.ModTime().UnixNano() != k.Modified && len(t.missedGenerations(k.Path, near)) > 0
}
