package controller

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/fault"
)

// MaxUsers limits the users that have passwords.
const MaxUsers = 100_000

// AlterUser sets and removes a user's credentials. A user with none is gone.
type AlterUser struct {
	Name   string
	Set    auth.User   `json:",omitempty"`
	Remove []auth.Hash `json:",omitempty"`
}

func (e *Editor) alterUser(c *AlterUser) error {
	user := auth.User{}
	maps.Copy(user, e.Users[c.Name])
	if len(user) == 0 && len(c.Set) > 0 && len(e.Users) >= MaxUsers {
		return fault.New(kerr.PolicyViolation, "a cluster has at most %d users", MaxUsers)
	}
	for _, hash := range c.Remove {
		if _, ok := user[hash]; !ok {
			return fault.New(kerr.ResourceNotFound, "user %s has no %s password", c.Name, hash)
		}
		delete(user, hash)
	}
	maps.Copy(user, c.Set)
	e.Users = replaced(e.Users, c.Name, user)
	return nil
}

// replaced returns a copy of m with one value set, or removed if it is empty.
func replaced[K, F comparable, E any, V ~map[F]E](m map[K]V, key K, value V) map[K]V {
	next := make(map[K]V, len(m)+1)
	maps.Copy(next, m)
	if next[key] = value; len(value) == 0 {
		delete(next, key)
	}
	return next
}

// Appoint creates the cluster's first administrator. It takes effect once, so a
// node that starts with an old password does not bring it back.
type Appoint struct {
	Name string
	User auth.User
}

func (e *Editor) appoint(c *Appoint) {
	if e.Administrator == "" {
		e.Administrator, e.Users = c.Name, replaced(e.Users, c.Name, c.User)
	}
}
