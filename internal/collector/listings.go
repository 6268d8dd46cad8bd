package collector

import (
	"os"
	"path/filepath"
	"sort"
	"strings"
	"sync"
)

// listedFile is a regular file in a directory.
type listedFile struct {
	path string
	info os.FileInfo
}

// listings reads each directory once, however many files are looked for in it.
// It passes over whatever it cannot read.
type listings map[string]*listing

type listing struct {
	dir     string
	entries []os.DirEntry // In order of name.
	inner   []string      // The directories among them.
	files   func() []listedFile
}

func (l listings) of(dir string) *listing {
	if l[dir] == nil {
		found := &listing{dir: dir}
		found.entries, _ = os.ReadDir(dir)
		for _, entry := range found.entries {
			if entry.IsDir() {
				found.inner = append(found.inner, filepath.Join(dir, entry.Name()))
			}
		}
		found.files = sync.OnceValue(func() []listedFile { return found.beginning("", func(string) bool { return true }) })
		l[dir] = found
	}
	return l[dir]
}

// around lists a directory, and those directly in it.
func (l listings) around(dir string) []*listing {
	all := []*listing{l.of(dir)}
	for _, inner := range all[0].inner {
		all = append(all, l.of(inner))
	}
	return all
}

// kinOf returns the files whose names are related to the original's in some way.
func (l *listing) kinOf(original string, related func(name, original string) bool) []listedFile {
	return l.beginning(stemOf(original), func(name string) bool { return related(name, original) })
}

func (l *listing) beginning(prefix string, wanted func(name string) bool) (files []listedFile) {
	first := sort.Search(len(l.entries), func(i int) bool { return l.entries[i].Name() >= prefix })
	for _, entry := range l.entries[first:] {
		if !strings.HasPrefix(entry.Name(), prefix) {
			break
		} else if !wanted(entry.Name()) {
			continue
		} else if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, listedFile{filepath.Join(l.dir, entry.Name()), info})
		}
	}
	return files
}
