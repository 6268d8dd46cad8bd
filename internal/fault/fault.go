// Package fault pairs Kafka's error codes with messages that name the cause.
package fault

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

type detailed struct {
	kind   *kerr.Error
	detail string
}

func (e *detailed) Error() string { return e.detail }
func (e *detailed) Unwrap() error { return e.kind }

// New returns an error that clients see as kind, with the formatted message.
func New(kind *kerr.Error, format string, args ...any) error {
	return &detailed{kind, fmt.Sprintf(format, args...)}
}

// Code is the Kafka error code for err, and 0 for nil.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if kind, ok := errors.AsType[*kerr.Error](err); ok {
		return kind.Code
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return kerr.RequestTimedOut.Code
	}
	return kerr.UnknownServerError.Code
}

// Message is err's text in the nullable form that Kafka's replies use.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	return new(err.Error())
}
