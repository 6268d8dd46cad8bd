// Package auth says who a client is and what it may do: salted passwords, the
// SASL mechanisms that check them, and Kafka's access control lists.
package auth

import "strings"

const userPrefix = "User:"

// Anonymous is the principal of a client that has not said who it is.
const Anonymous = userPrefix + "ANONYMOUS"

// Identity is who is at the other end of a connection.
type Identity struct {
	// Principal is the name that ACLs use, such as User:alice.
	Principal string
	// Host is the client's IP address.
	Host string
	// Stored is set for a user with a password, whose connections end with it.
	Stored bool
	// Owner is set for the application that runs a node. Nothing restricts it.
	Owner bool
}

// UserPrincipal is the principal of a user's name or a certificate's subject.
func UserPrincipal(name string) string { return userPrefix + name }

// UserOf is a principal without its type.
func UserOf(principal string) string { return strings.TrimPrefix(principal, userPrefix) }

// User is the name that the client goes by.
func (id *Identity) User() string { return UserOf(id.Principal) }
