//go:build unix

package cli

import "syscall"

// keepFilesPrivate closes Badger's files to other users even if they are moved out
// of their private directories. The mask is the process's, so a library cannot set it.
func keepFilesPrivate() { syscall.Umask(0o077) }
