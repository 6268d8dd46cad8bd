// Package manage does what the command line and the console both do to a cluster,
// through Kafka's APIs alone.
package manage

import (
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Refusal is an error code together with the broker's own words, which say more.
type Refusal struct {
	Code    error
	Message string
}

func (r Refusal) Error() string { return r.Message }
func (r Refusal) Unwrap() error { return r.Code }

// Refused explains the error of a reply, if there is one, by its message.
func Refused(code error, message string) error {
	if code == nil || message == "" {
		return code
	}
	return Refusal{code, message}
}

// RefusedOnWire is Refused for the fields of a raw reply.
func RefusedOnWire(code int16, message *string) error {
	if message == nil {
		return kerr.ErrorForCode(code)
	}
	return Refused(kerr.ErrorForCode(code), *message)
}

// Alteration is the first failure of a change to settings.
func Alteration(responses kadm.AlterConfigsResponses, err error) error {
	for _, response := range responses {
		if response.Err != nil {
			return Refused(response.Err, response.ErrMessage)
		}
	}
	return err
}
