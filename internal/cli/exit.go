package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// The exit codes, which docs/cli.md promises.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitNotFound    = 4
	exitDenied      = 5
	exitUnhealthy   = 6
	exitInterrupted = 130
)

// exitError is an error that has chosen its exit code.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func exitErrorf(code int, format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), code}
}

func usageErrorf(format string, args ...any) error { return exitErrorf(exitUsage, format, args...) }

func exitCode(err error) int {
	if chosen, ok := errors.AsType[exitError](err); ok {
		return chosen.code
	}
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		switch {
		case strings.HasSuffix(refusal.Message, "_AUTHORIZATION_FAILED"):
			return exitDenied
		case strings.HasSuffix(refusal.Message, "_NOT_FOUND"), refusal == kerr.UnknownTopicOrPartition:
			return exitNotFound
		}
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return exitUnreachable
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	return exitFailed
}
