package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/fault"
)

// MaxACLs limits a cluster's ACLs.
const MaxACLs = 100_000

// CreateACLs adds the ACLs that are not there already.
type CreateACLs struct{ ACLs []auth.ACL }

func (e *Editor) createACLs(c *CreateACLs) error {
	acls := e.ACLs.With(c.ACLs)
	if len(acls.All()) > MaxACLs {
		return fault.New(kerr.PolicyViolation, "a cluster has at most %d ACLs", MaxACLs)
	}
	e.ACLs = acls
	return nil
}

// DeleteACLs removes the ACLs that match any of the filters.
type DeleteACLs struct{ Filters []auth.Filter }

func (e *Editor) deleteACLs(c *DeleteACLs) (result Result) {
	e.ACLs, result.ACLs = e.ACLs.Without(c.Filters)
	return result
}
