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
	put(&e.Users, &e.ownsUsers, c.Name, user)
	return nil
}

// put sets a value, or removes it if it is empty. It first copies a map that
// older images share, which an Editor does only once.
func put[K, F comparable, E any, V ~map[F]E](m *map[K]V, owned *bool, key K, value V) {
	if *m == nil {
		*m = make(map[K]V)
	} else if !*owned {
		*m = maps.Clone(*m)
	}
	if (*m)[key], *owned = value, true; len(value) == 0 {
		delete(*m, key)
	}
}

// Appoint creates the cluster's first administrator. It takes effect once, so a
// node that starts with an old password does not bring it back.
type Appoint struct {
	Name string
	User auth.User
}

func (e *Editor) appoint(c *Appoint) {
	if e.Administrator == "" {
		e.Administrator = c.Name
		put(&e.Users, &e.ownsUsers, c.Name, c.User)
	}
}
