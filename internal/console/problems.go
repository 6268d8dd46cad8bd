package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/internal/manage"
)

// problem is an error that is already in words for the visitor.
type problem struct {
	status int
	text   string
}

func (p *problem) Error() string { return p.text }

func invalid(format string, args ...any) error {
	return &problem{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func missing(format string, args ...any) error {
	return &problem{http.StatusNotFound, fmt.Sprintf(format, args...)}
}

// explain gives an error's status, and a sentence about it.
func explain(err error) (int, string) {
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		err = shards.Errs[0].Err
	}
	if p, ok := errors.AsType[*problem](err); ok {
		return p.status, p.text
	} else if refusal, ok := errors.AsType[manage.Refusal](err); ok {
		status, _ := explain(refusal.Code)
		return status, sentence(refusal.Message)
	}
	switch code, fromBroker := errors.AsType[*kerr.Error](err); {
	case errors.Is(err, troupe.ErrBadLogin):
		return http.StatusUnauthorized, "The user or the password is wrong."
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout, "The cluster did not answer in time. A node may have just gone down."
	case !fromBroker:
		return http.StatusBadGateway, sentence(err.Error())
	case strings.HasSuffix(code.Message, "_AUTHORIZATION_FAILED"):
		resource := strings.ToLower(strings.ReplaceAll(strings.TrimSuffix(code.Message, "_AUTHORIZATION_FAILED"), "_", " "))
		return http.StatusForbidden, "Your ACLs on the " + resource + " do not allow this."
	case code.Retriable:
		return http.StatusServiceUnavailable, code.Description
	default:
		return http.StatusBadRequest, code.Description
	}
}

func sentence(text string) string { return capitalized(strings.TrimSuffix(text, ".")) + "." }

// capitalized leaves alone a first word that is a setting's name.
func capitalized(text string) string {
	if word, _, _ := strings.Cut(text, " "); word == "" || text[0] < 'a' || text[0] > 'z' || strings.Contains(word, ".") {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
