package collector

import (
	"bytes"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// This file finds where rotation has put a file's lines.

// listedFile is a regular file in a directory.
type listedFile struct {
	path string
	info os.FileInfo
}

// list passes over whatever it cannot read.
func list(dir string) (files []listedFile, dirs []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.IsDir() {
			dirs = append(dirs, path)
		} else if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, listedFile{path, info})
		}
	}
	return files, dirs
}

// neighbourhood lists directories, each with those directly in it, and remembers them.
type neighbourhood map[string][]listedFile

func (n neighbourhood) around(dir string) []listedFile {
	if _, listed := n[dir]; !listed {
		files, dirs := list(dir)
		for _, inner := range dirs {
			more, _ := list(inner)
			files = append(files, more...)
		}
		n[dir] = files
	}
	return n[dir]
}

// A stamp is what rotation adds to a name: a separator, and a number or a date.
// It goes at the end, as in app.log.1, or before the extension, as in app-20260131.log.
const (
	separators = "._-"
	stampBytes = separators + "0123456789"
)

func isStamp(text string) bool {
	return strings.IndexAny(text, separators) == 0 && strings.Trim(text, separators) != "" && strings.Trim(text, stampBytes) == ""
}

func withoutStamp(name string) string {
	stem := strings.TrimRight(name, stampBytes)
	if separator := strings.IndexAny(name[len(stem):], separators); separator >= 0 {
		return name[:len(stem)+separator]
	}
	return name
}

// unrotated is the name that a file shares with all its generations.
func unrotated(path string) string {
	path = withoutStamp(path)
	extension := filepath.Ext(path)
	return withoutStamp(strings.TrimSuffix(path, extension)) + extension
}

// isGenerationOf reports whether a file's name is the original's with a stamp.
func isGenerationOf(path, original string) bool {
	name, original := filepath.Base(path), filepath.Base(original)
	return slices.ContainsFunc([]string{"", filepath.Ext(original)}, func(ending string) bool {
		rest, begins := strings.CutPrefix(name, strings.TrimSuffix(original, ending))
		stamp, ends := strings.CutSuffix(rest, ending)
		return begins && ends && isStamp(stamp)
	})
}

func isNamedAfter(path, original string) bool {
	rest, ok := strings.CutPrefix(filepath.Base(path), filepath.Base(original))
	return ok && rest != "" || isGenerationOf(path, original)
}

// aliases are a path and, if it is a link, its target, beside which rotation happens.
func aliases(path string) []string {
	if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
		return []string{path, target}
	}
	return []string{path}
}

// reopen finds the files that were being followed when the collector last ran,
// and returns the paths that they were written under.
func (t *tailer) reopen() (paths []string) {
	near := make(neighbourhood)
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
			if t.findRenamed(k, near.around(dir)) || t.findRenamed(k, t.matches()) || t.findRenamed(k, near.around(filepath.Dir(dir))) {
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
		return f.info.Size() >= k.Offset && f.info.ModTime().UnixNano() >= k.Modified && t.reopenAt(k, f.path)
	})
}

// findCopy carries on in the copy that was made before a file was truncated.
func (t *tailer) findCopy(k *track, near neighbourhood) bool {
	const slack = 5 * time.Second // Lines may have been written, and read, after the copying.
	var files []listedFile
	for _, alias := range aliases(k.Path) {
		for _, f := range near.around(filepath.Dir(alias)) {
			if isNamedAfter(f.path, alias) && f.info.ModTime().Add(slack).UnixNano() >= k.Modified && t.following(f.info) == nil {
				files = append(files, f)
			}
		}
	}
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
	return slices.ContainsFunc(t.tracks, func(k *track) bool {
		return k.file != nil && isNamedAfter(path, k.Path) && k.isAtItsPath() && (file.isPrefixOf(k.file) || k.file.check() != nil)
	})
}

func (k *track) isAtItsPath() bool {
	info, err := os.Stat(k.Path)
	return err == nil && os.SameFile(info, k.file.info)
}

// missedGenerations lists the files that were written under a path and rotated
// away since it was last read.
func (t *tailer) missedGenerations(path string) (missed []string) {
	var lastRead int64
	for _, k := range t.tracks {
		if k.Path == path {
			lastRead = max(lastRead, k.Modified)
		}
	}
	if lastRead == 0 {
		return nil
	}
	for _, alias := range aliases(path) {
		files, _ := list(filepath.Dir(alias))
		for _, f := range files {
			if isGenerationOf(f.path, alias) && f.info.ModTime().UnixNano() > lastRead && t.following(f.info) == nil {
				missed = append(missed, f.path)
			}
		}
	}
	return missed
}

// wasCopiedUnseen reports whether a file that was empty when last read has since
// been written, copied and truncated. It must then be read after its copies.
func (t *tailer) wasCopiedUnseen(k *track, now listedFile) bool {
	return k.file.next == 0 && now.path == k.Path && now.info.ModTime().UnixNano() != k.Modified && len(t.missedGenerations(k.Path)) > 0
}
