//go:build unix

package cli

import (
	"fmt"
	"os"
	"syscall"
)

// keepFilesPrivate closes Badger's files to other users even if they are moved out
// of their private directories. The mask is the process's, so a library cannot set it.
func keepFilesPrivate() { syscall.Umask(0o077) }

// checkOwner keeps root from leaving, among another user's files, some that the
// node then cannot open. Anyone else is stopped by their permissions.
func checkOwner(dir string) error {
	if info, err := os.Stat(dir); err == nil && os.Geteuid() == 0 {
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 {
			return fmt.Errorf("%s belongs to user %d, who could not open what root writes there; run this with `sudo -u '#%[2]d'`", dir, owner)
		}
	}
	return nil
}
