package frontend

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/fault"
)

const (
	// maxLoginFrameBytes limits what a client may send before it has logged in.
	maxLoginFrameBytes = 16 << 10
	// failedLoginDelay slows guessing down.
	failedLoginDelay = 100 * time.Millisecond
)

func (c *call) saslHandshake(request *kmsg.SASLHandshakeRequest) error {
	response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
	if c.admitted {
		response.ErrorCode = kerr.IllegalSaslState.Code
		return c.reply(response)
	}
	response.SupportedMechanisms = c.entrance.Mechanisms
	if c.login != nil {
		response.ErrorCode = kerr.IllegalSaslState.Code
		return c.refuseLogin(response, kerr.IllegalSaslState)
	} else if !slices.Contains(c.entrance.Mechanisms, request.Mechanism) {
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		return c.refuseLogin(response, kerr.UnsupportedSaslMechanism)
	}
	c.login = c.Verifier.Begin(request.Mechanism)
	if err := c.reply(response); err != nil || request.Version > 0 {
		return err
	}
	return c.loginUnwrapped()
}

// loginUnwrapped follows a handshake of version 0, after which the messages come
// bare, and a refusal is a closed connection.
func (c *call) loginUnwrapped() error {
	for !c.admitted {
		message, err := c.readToken()
		if err != nil {
			return err
		}
		reply, err := c.stepLogin(message)
		if err != nil {
			return c.refuseLogin(nil, err)
		} else if err := c.write(kbin.AppendBytes(nil, reply)); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) saslAuthenticate(request *kmsg.SASLAuthenticateRequest) error {
	response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
	var err error
	if c.admitted || c.login == nil {
		err = fault.New(kerr.IllegalSaslState, "no login is under way")
	} else {
		response.SASLAuthBytes, err = c.stepLogin(request.SASLAuthBytes)
	}
	if response.ErrorCode, response.ErrorMessage = fault.Code(err), fault.Message(err); err != nil && !c.admitted {
		return c.refuseLogin(response, err)
	}
	return c.reply(response)
}

func (c *call) stepLogin(message []byte) ([]byte, error) {
	ctx, cancel := context.WithDeadline(c.ctx, c.loginBy)
	defer cancel()
	reply, user, err := c.login.Step(ctx, string(message))
	if ctx.Err() != nil {
		return nil, fault.New(kerr.RequestTimedOut, "the login took too long")
	} else if err != nil {
		return nil, fault.New(kerr.SaslAuthenticationFailed, "Authentication failed: %v", err)
	}
	if user != "" {
		c.letIn(auth.Identity{Principal: auth.UserPrincipal(user), Host: c.identity.Host, Stored: true})
	}
	return []byte(reply), nil
}

// refuseLogin sends the response, if there is one, and has the connection closed.
// The log gets no user's name, which may be a password in the wrong field.
func (c *call) refuseLogin(response kmsg.Response, cause error) error {
	time.Sleep(failedLoginDelay)
	if response != nil {
		_ = c.reply(response) // The connection ends either way.
	}
	return c.logRefusal(cause)
}
