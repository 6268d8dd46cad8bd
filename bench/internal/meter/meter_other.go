//go:build !linux

package meter

import (
	"errors"
	"time"
)

func cpuTime(int) (time.Duration, error) { return 0, errors.ErrUnsupported }

func anonymousMemory(int) (int64, error) { return 0, errors.ErrUnsupported }

func dirtiedBytes(int) (int64, error) { return 0, errors.ErrUnsupported }

func compilerTime(int) (time.Duration, error) { return 0, errors.ErrUnsupported }

func readBytes(int) (int64, error) { return 0, errors.ErrUnsupported }

// Evict is unsupported.
func Evict(string) error { return errors.ErrUnsupported }

// FreeBytes is unsupported.
func FreeBytes(string) (int64, error) { return 0, errors.ErrUnsupported }

// Flush is unsupported.
func Flush(string) error { return errors.ErrUnsupported }

// DeviceBytes is unsupported.
func DeviceBytes(string) (int64, error) { return 0, errors.ErrUnsupported }

// Hardware is unsupported.
func Hardware() (string, error) { return "", errors.ErrUnsupported }
