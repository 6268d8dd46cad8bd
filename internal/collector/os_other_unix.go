//go:build unix && !linux

package collector

import "os"

func birthTime(*os.File) int64 { return 0 }
