package collector

import (
	"path/filepath"
	"slices"
	"strings"
)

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

// stemOf is how the name of every file that is named after a path begins.
func stemOf(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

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
