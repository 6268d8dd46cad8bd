package testbed

import (
	"os"
	"path/filepath"
)

// cacheDir makes and returns a directory that all of this user's Beds share.
func cacheDir(name string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "troupe-testbed", name)
	return dir, os.MkdirAll(dir, 0o700)
}
