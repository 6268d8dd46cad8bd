package storage

import "golang.org/x/sys/windows"

func diskSpace(dir string) (total, free int64, err error) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, 0, err
	}
	var usable, size uint64
	err = windows.GetDiskFreeSpaceEx(path, &usable, &size, nil)
	return int64(size), int64(usable), err
}

// syncDir has nothing to do: NTFS journals changes to directories itself.
func syncDir(string) error { return nil }
