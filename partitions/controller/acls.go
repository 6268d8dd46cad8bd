package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/fault"
)

// MaxACLs limits a cluster's ACLs.
const MaxACLs = 100_000

// CreateACLs adds the ACLs that are not there already.
type CreateACLs struct{ ACLs []auth.ACL }

func (e *Editor) createACLs(c *CreateACLs) error {
	acls := auth.NewACLs(slices.Concat(e.ACLs.All(), c.ACLs))
	if len(acls.All()) > MaxACLs {
		return fault.New(kerr.PolicyViolation, "a cluster has at most %d ACLs", MaxACLs)
	}
	e.ACLs = acls
	return nil
}

// DeleteACLs removes the ACLs that match any of the filters.
type DeleteACLs struct{ Filters []auth.Filter }

func (e *Editor) deleteACLs(c *DeleteACLs) (result Result) {
	var kept []auth.ACL
	for _, acl := range e.ACLs.All() {
		if slices.ContainsFunc(c.Filters, func(f auth.Filter) bool { return f.Matches(acl) }) {
			result.ACLs = append(result.ACLs, acl)
		} else {
			kept = append(kept, acl)
		}
	}
	e.ACLs = auth.NewACLs(kept)
	return result
}
