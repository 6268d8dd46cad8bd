package collector

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// newcomer is a file that has no track yet.
type newcomer struct {
	*logFile
	// name is its path, and origin the one that it was written under.
	name, origin string
}

// discover starts to follow the files that have entered the globs. It also looks
// for those that came and went unseen under their names, or under the given ones.
func (t *tailer) discover(paths []string) {
	for _, k := range t.tracks {
		k.inGlob = false
	}
	var found []newcomer
	near := make(listings)
	for _, match := range t.matches() {
		k := t.followingAt(match)
		if k != nil && t.wasCopiedUnseen(k, match, near) {
			t.retire(k)
			k = nil
		}
		if k != nil {
			k.inGlob = true
		} else if n, ok := t.admit(match.path, match.path, found); ok {
			found, paths = append(found, n), append(paths, match.path)
		}
	}
	clear(near) // A file may have been rotated just before its successor was opened.
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		for _, missed := range t.missedGenerations(path, near) {
			if n, ok := t.admit(missed, path, found); ok {
				found = append(found, n)
			}
		}
	}
	slices.SortFunc(found, func(a, b newcomer) int { // Oldest first, and app.log.2 before app.log.1.
		return cmp.Or(a.info.ModTime().Compare(b.info.ModTime()), cmp.Compare(unrotated(a.name), unrotated(b.name)),
			cmp.Compare(len(b.name), len(a.name)), cmp.Compare(b.name, a.name))
	})
	for _, n := range found {
		t.lastNumber++
		k := &track{number: t.lastNumber, inGlob: n.name == n.origin, position: position{Path: n.origin, Modified: n.info.ModTime().UnixNano()}}
		t.add(k)
		t.attach(k, n.logFile)
		t.logger.Info("following a file", "path", n.name)
	}
}

// matches leaves out compressed files, which are rotated logs that were read before.
func (t *tailer) matches() (files []listedFile) {
	for _, pattern := range t.patterns {
		names, _ := filepath.Glob(pattern) // It was checked.
		for _, name := range names {
			path, absErr := filepath.Abs(name)
			info, err := os.Stat(name)
			compressed := slices.Contains([]string{".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip"}, filepath.Ext(name))
			if absErr == nil && err == nil && info.Mode().IsRegular() && !compressed {
				files = append(files, listedFile{path, info})
			}
		}
	}
	return files
}

// warnOfEmptyGlobs points out what may be a slip of the keys.
func (t *tailer) warnOfEmptyGlobs() {
	for _, pattern := range t.patterns {
		if names, _ := filepath.Glob(pattern); len(names) == 0 { // It was checked.
			t.logger.Warn("no file matches a glob yet", "glob", pattern)
		}
	}
}

// wants reports whether a glob would match a file at the path.
func (t *tailer) wants(path string) bool {
	return slices.ContainsFunc(t.patterns, func(pattern string) bool {
		name := path
		if here, err := os.Getwd(); err == nil && !filepath.IsAbs(pattern) {
			name, _ = filepath.Rel(here, path) // If it fails, nothing matches.
		}
		matched, _ := filepath.Match(filepath.Clean(pattern), name)
		return matched
	})
}

// following returns the track that has a file open, if one does.
func (t *tailer) following(info os.FileInfo) *track {
	for _, k := range t.byInode[listedInode(info)] {
		if os.SameFile(k.file.info, info) {
			return k
		}
	}
	return nil
}

// followingAt tries the file's path first, since on Windows that is all the index there is.
func (t *tailer) followingAt(f listedFile) *track {
	for _, k := range t.byPath[f.path] {
		if k.file != nil && os.SameFile(k.file.info, f.info) {
			return k
		}
	}
	return t.following(f.info)
}

// admit opens a file, and returns it if it is new. One that was known before is
// given back to its track.
func (t *tailer) admit(path, origin string, found []newcomer) (_ newcomer, isNew bool) {
	file, err := openLogFile(path)
	if err != nil {
		if !t.unreadable[path] && !errors.Is(err, fs.ErrNotExist) {
			t.logger.Warn("cannot read a file, and will keep trying", "error", err)
			t.unreadable[path] = true
		}
		return newcomer{}, false
	}
	delete(t.unreadable, path)
	for _, k := range t.tracks {
		if k.file == nil && k.Offset > 0 && k.fileID == file.id && file.resume(k.position) {
			k.inGlob = path == origin
			t.attach(k, file)
			return newcomer{}, false
		}
	}
	_, err = file.seek(0)
	twice := slices.ContainsFunc(found, func(n newcomer) bool {
		return n.id == file.id && os.SameFile(n.info, file.info) || n.name == origin && file.isPrefixOf(n.logFile)
	})
	if err != nil || twice || t.following(file.info) != nil || t.isCopyInWaiting(path, file) {
		file.close()
		return newcomer{}, false
	}
	return newcomer{file, path, origin}, true
}
