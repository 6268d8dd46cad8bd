//go:build !unix

package cli

// keepFilesPrivate leaves files to inherit the data directory's access list.
func keepFilesPrivate() {}

func checkOwner(string) error { return nil }
