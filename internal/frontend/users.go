package frontend

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

const maxSaltBytes = 1024

func (c *call) describeUsers(request *kmsg.DescribeUserSCRAMCredentialsRequest) kmsg.Response {
	users := c.node.Image().Users
	var names []string
	for _, user := range request.Users {
		names = append(names, user.Name)
	}
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(users))
	}
	names, twice := distinct(names, func(name string) string { return name })
	response := request.ResponseKind().(*kmsg.DescribeUserSCRAMCredentialsResponse)
	for _, name := range names {
		var err error
		if twice[name] {
			err = fault.New(kerr.DuplicateResource, "the request names user %.100s more than once", name)
		} else if users[name] == nil {
			err = fault.New(kerr.ResourceNotFound, "user %.100s does not exist", name)
		}
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name, ErrorCode: fault.Code(err), ErrorMessage: fault.Message(err)}
		for _, hash := range auth.Hashes() {
			if credential, ok := users[name][hash]; ok && err == nil {
				result.CredentialInfos = append(result.CredentialInfos,
					kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: int8(hash), Iterations: int32(credential.Iterations)})
			}
		}
		response.Results = append(response.Results, result)
	}
	return response
}

// alterUsers changes each user wholly or not at all. Unlike Kafka, it lets one
// request change both of a user's mechanisms, so that an old password never lingers.
func (c *call) alterUsers(request *kmsg.AlterUserSCRAMCredentialsRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.AlterUserSCRAMCredentialsResponse)
	var ch changes
	for _, change := range userChanges(request) {
		ch.add(controller.Command{AlterUser: &change.AlterUser}, change.err, func(result controller.Result) {
			response.Results = append(response.Results,
				kmsg.AlterUserSCRAMCredentialsResponseResult{User: change.Name, ErrorCode: fault.Code(result.Err), ErrorMessage: fault.Message(result.Err)})
		})
	}
	c.apply(&ch, false)
	return response
}

// userChange is what a request asks for one user, and what is wrong with that.
type userChange struct {
	controller.AlterUser
	err error
}

func userChanges(request *kmsg.AlterUserSCRAMCredentialsRequest) (changes []*userChange) {
	byName := make(map[string]*userChange)
	of := func(name string) *userChange {
		if byName[name] == nil {
			byName[name] = &userChange{AlterUser: controller.AlterUser{Name: name, Set: auth.User{}}}
			changes = append(changes, byName[name])
		}
		return byName[name]
	}
	for _, d := range request.Deletions {
		if change := of(d.Name); change.accepts(auth.Hash(d.Mechanism)) {
			change.Remove = append(change.Remove, auth.Hash(d.Mechanism))
		}
	}
	for _, u := range request.Upsertions {
		switch change, hash := of(u.Name), auth.Hash(u.Mechanism); {
		case !change.accepts(hash):
		case u.Iterations < auth.MinIterations || u.Iterations > auth.MaxIterations:
			change.err = fault.New(kerr.UnacceptableCredential, "the iterations must be from %d to %d", auth.MinIterations, auth.MaxIterations)
		case len(u.Salt) == 0 || len(u.Salt) > maxSaltBytes || len(u.SaltedPassword) != hash.Size():
			change.err = fault.New(kerr.UnacceptableCredential, "the salt must be 1 to %d bytes, and the salted password %d", maxSaltBytes, hash.Size())
		default:
			change.Set[hash] = hash.Credential(u.SaltedPassword, u.Salt, int(u.Iterations))
		}
	}
	return changes
}

// accepts reports whether the change can take a mechanism, and otherwise notes why not.
func (u *userChange) accepts(hash auth.Hash) bool {
	_, set := u.Set[hash]
	switch err := auth.CheckName("a user's name", u.Name); {
	case u.err != nil:
	case err != nil:
		u.err = fault.New(kerr.UnacceptableCredential, "%v", err)
	case !slices.Contains(auth.Hashes(), hash):
		u.err = fault.New(kerr.UnsupportedSaslMechanism, "SCRAM mechanism %d is unknown", hash)
	case set || slices.Contains(u.Remove, hash):
		u.err = fault.New(kerr.DuplicateResource, "the request changes the user's %s password twice", hash)
	}
	return u.err == nil
}
